//! What a picture's name tells of where it came from.

/// What still cameras put before a running number.
const CAMERA_PREFIXES: [&str; 11] = ["", "img", "image", "dsc", "dscf", "dscn", "p", "pic", "picture", "photo", "pxl"];

#[derive(Debug, PartialEq)]
pub struct Origin {
    /// The name before Roboflow made copies of it.
    pub original: Option<String>,
    /// The name less its last number, with that number.
    pub series: Option<(String, f64)>,
}

impl Origin {
    pub fn of(name: &str) -> Self {
        let name = name.to_lowercase();
        // `belt_mp4-12.jpg` becomes `belt_mp4-12_jpg.rf.HASH.jpg`.
        let original = name.split_once(".rf.").map(|(head, _)| {
            ["_jpg", "_jpeg", "_png", "_bmp", "_webp"]
                .iter()
                .find_map(|ending| head.strip_suffix(ending))
                .unwrap_or(head)
        });
        let plain = original.unwrap_or(&name).trim_end_matches([')', '-']);
        let stem = plain.trim_end_matches(|letter: char| letter.is_ascii_digit());
        // A frame may be named by its time, as in `belt.mp4#t=12.5`.
        let is_time = |head: &&str| head.trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with('=');
        let stem =
            stem.strip_suffix('.').filter(is_time).map_or(stem, |head| head.trim_end_matches(|letter| letter != '='));
        let prefix = stem.trim_end_matches(|letter: char| !letter.is_alphanumeric());
        let series = plain[stem.len()..].parse().ok().map(|number| (prefix.to_owned(), number));
        Self { original: original.map(str::to_owned), series }
    }

    /// A bare number, or one from a still camera, does not show that pictures belong together.
    pub fn video(&self) -> Option<&str> {
        let (prefix, _) = self.series.as_ref()?;
        Some(prefix.as_str()).filter(|prefix| !CAMERA_PREFIXES.contains(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_video_is_known_by_its_frames_names() {
        for (name, video) in [
            ("50-20_199", Some("50-20")),
            ("Field 2/000017", Some("field 2")),
            ("frame_000123", Some("frame")),
            ("belt (12)", Some("belt")),
            ("belt.mp4#t=12.5", Some("belt.mp4#t")),
            ("IMG_4411_MOV-0031_jpg.rf.0f672ba9c9aec804996ad6757a32c093", Some("img_4411_mov")),
            ("IMG_4411_jpg.rf.0f672ba9c9aec804996ad6757a32c093", None),
            ("000017", None),
            ("stones", None),
        ] {
            assert_eq!(Origin::of(name).video(), video, "{name}");
        }
        assert_eq!(Origin::of("IMG_4411_JPG.rf.0f67").original.as_deref(), Some("img_4411"));
    }
}
