//! MJPEG frames. Most webcams leave the Huffman tables out, and the decoder then takes the standard ones.

use anyhow::Result;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::domain::Size;
use crate::files::jpeg_is_whole;

/// Reads only the header and the end.
pub fn is_whole(bytes: &[u8], size: Size) -> bool {
    let mut decoder = decoder(bytes);
    decoder.decode_headers().is_ok() && decoder.dimensions() == Some((size.width, size.height)) && jpeg_is_whole(bytes)
}

pub fn decode(bytes: &[u8], rgb: &mut [u8]) -> Result<()> {
    Ok(decoder(bytes).decode_into(rgb)?)
}

fn decoder(bytes: &[u8]) -> JpegDecoder<ZCursor<&[u8]>> {
    // A lenient decoder would paint over lost data, and the network would judge the paint.
    let options = DecoderOptions::default().set_strict_mode(true).jpeg_set_out_colorspace(ColorSpace::RGB);
    JpegDecoder::new_with_options(ZCursor::new(bytes), options)
}
