//! What a model was trained on.

use serde::{Deserialize, Serialize};

/// Enough to tell what share of any other set the model has seen, however large its own was.
const FINGERPRINTS_KEPT: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provenance {
    pub dataset: String,
    pub pictures: usize,
    pub epochs: usize,
    /// The model that training started from.
    pub init: Option<String>,
    #[serde(default)]
    pub seen: SeenPictures,
}

/// The lowest checksums of the pictures, in order. They survive renaming, converting and splitting a set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SeenPictures(Vec<u32>);

impl SeenPictures {
    pub fn of(fingerprints: impl Iterator<Item = u64>) -> Self {
        let mut checksums: Vec<_> = fingerprints.map(|fingerprint| fingerprint as u32).collect();
        checksums.sort_unstable();
        checksums.dedup();
        checksums.truncate(FINGERPRINTS_KEPT);
        Self(checksums)
    }

    /// Estimated from those of the pictures whose checksums are low enough to have been kept.
    pub fn share_of(&self, fingerprints: impl Iterator<Item = u64>) -> f32 {
        let highest = self.0.get(FINGERPRINTS_KEPT - 1).copied().unwrap_or(u32::MAX);
        let telling: Vec<_> = fingerprints.map(|print| print as u32).filter(|&checksum| checksum <= highest).collect();
        telling.iter().filter(|checksum| self.0.contains(checksum)).count() as f32 / telling.len().max(1) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_of_seen_pictures_is_told_from_a_few_of_a_large_set() {
        let pictures = |numbers: std::ops::Range<u32>| numbers.map(|n| u64::from(crc32fast::hash(&n.to_le_bytes())));
        let seen = SeenPictures::of(pictures(0..10_000));
        assert_eq!([seen.share_of(pictures(0..2000)), seen.share_of(pictures(10_000..12_000))], [1.0, 0.0]);
        assert!((0.35..0.65).contains(&seen.share_of(pictures(8000..12_000))));
    }
}
