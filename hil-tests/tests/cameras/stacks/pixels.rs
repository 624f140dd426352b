//! `hil-tests/peers/pixels.py` also compares each format with OpenCV.

use jpeg_encoder::{ColorType, Encoder};
use potato_sorter::domain::{Picture, Size};
use potato_sorter::drivers::camera::pixels::{Layout, RawFrame};
use potato_sorter::drivers::camera::steady::Tone;
use potato_sorter::drivers::camera::{Damaged, PixelFormat};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const SIZE: Size = Size::new(96, 64);

fn jpeg(restart_interval: u16) -> Vec<u8> {
    let (mut bytes, mut random) = (Vec::new(), StdRng::seed_from_u64(3));
    let picture = Picture::from_fn(96, 64, |x, y| [2 * x as u8, 3 * y as u8, random.random()].into());
    let mut encoder = Encoder::new(&mut bytes, 85);
    encoder.set_restart_interval(restart_interval);
    encoder.encode(&picture, 96, 64, ColorType::Rgb).unwrap();
    bytes
}

fn mjpeg(bytes: &[u8]) -> Option<RawFrame> {
    RawFrame::if_whole(Layout::new(PixelFormat::Mjpeg, SIZE, 0), bytes)
}

#[test]
fn one_colour_stays_that_colour_to_the_edges_in_each_bayer_order() {
    for name in ["rggb", "grbg", "gbrg", "bggr"] {
        for size in [Size::new(2, 2), Size::new(3, 5), Size::new(131, 7)] {
            let stride = size.width + 5;
            let mosaic: Vec<u8> = (0..stride * size.height)
                .map(|at| match name.as_bytes()[at / stride % 2 * 2 + at % stride % 2] {
                    _ if at % stride >= size.width => 255,
                    b'r' => 23,
                    b'g' => 46,
                    _ => 200,
                })
                .collect();
            let layout = Layout::new(name.to_owned().try_into().unwrap(), size, stride);
            let raw = RawFrame::if_whole(layout, &mosaic).unwrap();
            assert!(raw.develop(Tone::AS_SENT).unwrap().pixels().all(|pixel| pixel.0 == [23, 46, 200]), "{name}");
            // 46 of 255 is 18% of the light, which is 118 in sRGB.
            let toned = raw.develop(Tone { gains: [2.0, 1.0, 0.23], is_linear: true }).unwrap();
            toned.pixels().for_each(|pixel| assert_near(pixel.0, [118; 3], 0, name));
        }
    }
}

#[test]
fn padding_changes_nothing_and_a_frame_that_is_one_byte_short_is_refused() {
    let mut random = StdRng::seed_from_u64(4);
    for name in FORMATS {
        for size in [Size::new(2, 2), Size::new(67, 5), Size::new(130, 6)] {
            let format: PixelFormat = name.to_owned().try_into().unwrap();
            let packed = Layout::new(format, size, 0);
            let padded = Layout::new(format, size, packed.planes[0].stride + 12);
            let (mut tight, mut loose) = (Vec::new(), Vec::new());
            for (index, (plane, wide)) in
                packed.planes.iter().zip(padded.planes).enumerate().filter(|(_, (plane, _))| plane.stride > 0)
            {
                for _ in 0..if index == 0 { size.height } else { size.height.div_ceil(2) } {
                    let row: Vec<u8> = (0..wide.stride).map(|_| random.random()).collect();
                    tight.extend(&row[..plane.stride]);
                    loose.extend(row);
                }
            }
            let develop =
                |layout, bytes: &[u8]| RawFrame::if_whole(layout, bytes).unwrap().develop(Tone::AS_SENT).unwrap();
            assert!(develop(packed, &tight) == develop(padded, &loose), "{name} at {size}");
            assert!(RawFrame::if_whole(padded, &loose[1..]).is_none(), "{name} at {size}");
        }
    }
}

#[test]
fn a_webcams_liberties_with_jpeg_change_nothing() {
    let proper = jpeg(4);
    let (mut bare, mut rest) = (proper[..2].to_vec(), &proper[2..]);
    while rest[1] != 0xda {
        let (segment, after) = rest.split_at(2 + usize::from(u16::from_be_bytes([rest[2], rest[3]])));
        bare.extend(if segment[1] == 0xc4 { &[] } else { segment });
        rest = after;
    }
    let (header_len, mut stuffed) = (bare.len(), bare.clone());
    bare.extend(rest);
    assert!(bare.len() + 400 < proper.len());
    for (at, &byte) in rest.iter().enumerate() {
        if byte == 0xff && matches!(rest[at + 1], 0xd0..=0xd7 | 0xd9) {
            stuffed.extend([0; 3]);
        }
        stuffed.push(byte);
    }
    assert!(stuffed.len() > header_len + rest.len() + 3);
    let trailing = [&bare[..], &[0; 900]].concat();
    let expected = mjpeg(&proper).unwrap().develop(Tone::AS_SENT).unwrap();
    for (liberty, bytes) in [("no tables", bare), ("zeros at the end", trailing), ("zeros before markers", stuffed)] {
        assert!(mjpeg(&bytes).expect(liberty).develop(Tone::AS_SENT).expect(liberty) == expected, "{liberty}");
    }
}

#[test]
fn a_jpeg_that_is_cut_or_has_lost_a_packet_gives_no_picture() {
    for whole in [jpeg(0), jpeg(4)] {
        assert!((0..whole.len()).all(|len| mjpeg(&whole[..len]).is_none()));
        assert!(RawFrame::if_whole(Layout::new(PixelFormat::Mjpeg, Size::new(64, 96), 0), &whole).is_none());
        for start in (700..whole.len() - 600).step_by(13) {
            let holed = mjpeg(&[&whole[..start], &whole[start + 512..]].concat());
            let is_caught =
                holed.is_none_or(|raw| raw.develop(Tone::AS_SENT).is_err_and(|error| error.is::<Damaged>()));
            assert!(is_caught, "a hole at {start} went unnoticed");
        }
    }
}
