//! Reading and replacing users' files, with errors that name them.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use crate::domain::Picture;

const MAX_PICTURE_SIDE_PX: u32 = 16_384;

/// Reads a whole file, refusing one of more than `max_mib` MiB.
pub fn read_bytes(path: &Path, max_mib: u64) -> Result<Vec<u8>> {
    let read = || {
        let (file, limit) = (File::open(path)?, max_mib << 20);
        let stated = file.metadata()?.len();
        let mut bytes = Vec::with_capacity(stated.min(limit) as usize);
        // A pipe or device states no length, so the read is bounded too.
        let fits = stated <= limit && file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit;
        ensure!(fits, "it is larger than the limit of {max_mib} MiB");
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads UTF-8 text, or UTF-16 that has a byte-order mark.
pub fn read_text(path: &Path, max_mib: u64) -> Result<String> {
    let bytes = read_bytes(path, max_mib)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text; save it as UTF-8", path.display());
    Ok(text.into_owned())
}

/// Reads a picture, recognised by its content and turned upright by its EXIF tag.
pub fn read_picture(path: &Path) -> Result<Picture> {
    Ok(read_image(path)?.into_rgb8())
}

/// As [`read_picture`], with the file's own channels.
pub fn read_image(path: &Path) -> Result<DynamicImage> {
    let decode = || -> Result<DynamicImage> {
        let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
        let (width, height) = decoder.dimensions();
        let sides = 1..=MAX_PICTURE_SIDE_PX;
        ensure!(
            sides.contains(&width) && sides.contains(&height),
            "it is {width}x{height}, and a side must be 1 to {MAX_PICTURE_SIDE_PX} pixels"
        );
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok(image)
    };
    decode().with_context(|| format!("cannot read the picture {}", path.display()))
}

/// Writes a picture in the format that its extension names.
pub fn write_picture(path: &Path, picture: &Picture) -> Result<()> {
    replace(path, |file| Ok(picture.write_to(file, ImageFormat::from_path(path)?)?))
}

/// Replaces a file atomically: a reader, or a power cut, finds the old content or the whole new one.
pub fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let attempt = || -> Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        let mut writer = BufWriter::new(draft.as_file());
        write(&mut writer)?;
        writer.flush()?;
        drop(writer);
        draft.as_file().sync_all()?;
        draft.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
