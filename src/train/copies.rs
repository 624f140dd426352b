//! The companion papers' augmentations. Each adds altered copies to its set; here they are made as they are needed.

use anyhow::Result;
use clap::ValueEnum;
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use serde::{Deserialize, Serialize};

use super::augment::Augmenter;
use super::colour::HsvShift;
use super::degrade::{add_noise, blur, brighten, change_contrast, speckle};
use super::warp::Affine;
use crate::dataset::Sample;
use crate::domain::Label;
use crate::net::Arch;

const SPECKLED_SHARE: f32 = 0.02;
const NOISE_LEVELS: f32 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Augmentation {
    /// Pictures just as they are, to check that a network can learn them
    None,
    /// Only the recipe's own mosaics, flips and colour
    Basic,
    /// RT-DETR's: zoom out, crop, flip and colour
    ZoomCrop,
    /// Agri-DETR's: turned, recoloured, blurred and speckled copies, mostly of pictures with rare classes
    ClassAware,
    /// LDH-RTDETR's: each copy has one of eight changes
    Ldh,
    /// SugarRow-YOLO's: each copy has one of five changes
    Sugarrow,
}

#[derive(Clone, Copy)]
enum Change {
    Salt,
    Noise,
    Brightness,
    Contrast,
    Saturation,
    Mirror,
    Upend,
    Stretch,
    Turn,
}

impl Augmentation {
    /// The one that an architecture's paper counts as a part of its system.
    pub(super) fn of(arch: Arch) -> Self {
        match arch {
            Arch::AgriDetr => Self::ClassAware,
            Arch::LdhRtdetr => Self::Ldh,
            _ => Self::Basic,
        }
    }

    /// The share of copies in the paper's set.
    pub(super) fn share(self) -> f64 {
        match self {
            Self::None | Self::Basic => 0.0,
            Self::ZoomCrop => 1.0,
            Self::ClassAware => 1.0 - 10_300.0 / 14_305.0,
            Self::Ldh => 0.5,
            Self::Sugarrow => 1.0 - 924.0 / 2321.0,
        }
    }
}

/// Draws a picture by the mean rarity of its objects' classes. A set with no object has no such draw.
pub(super) fn by_rarity(samples: &[&Sample]) -> Option<WeightedIndex<f64>> {
    let classes = || samples.iter().flat_map(|sample| &sample.labels).map(|label| label.class_id);
    let mut counts = vec![0.0_f64; classes().max()? + 1];
    classes().for_each(|class| counts[class] += 1.0);
    let rarity = |labels: &[Label]| labels.iter().map(|l| (counts[l.class_id] * labels.len() as f64).recip()).sum();
    WeightedIndex::new(samples.iter().map(|sample| -> f64 { rarity(&sample.labels) })).ok()
}

impl Augmenter<'_> {
    /// Paints an altered copy, in the place of `sample`.
    pub(super) fn copy(&self, sample: &Sample, rng: &mut impl RngExt, canvas: &mut [u8]) -> Result<Vec<Label>> {
        use Change::*;
        let changes = match self.recipe.augmentation {
            Augmentation::ZoomCrop => return self.zoomed(sample, rng, canvas),
            Augmentation::ClassAware => {
                return self.degraded(self.rare.map_or(sample, |rare| self.samples[rng.sample(rare)]), rng, canvas);
            }
            Augmentation::Ldh => &[Salt, Noise, Brightness, Contrast, Mirror, Upend, Saturation, Stretch][..],
            _ => &[Upend, Turn, Brightness, Saturation, Noise],
        };
        let (change, factor) = (changes[rng.random_range(0..changes.len())], rng.random_range(0.7..1.3));
        let motion = match change {
            Mirror => Affine::scale(-1.0, 1.0),
            Upend => Affine::scale(1.0, -1.0),
            Stretch => Affine::scale(factor, rng.random_range(0.7..1.3)),
            Turn => turn(rng),
            _ => Affine::STILL,
        };
        let labels = self.moved(sample, motion, canvas)?;
        match change {
            Salt => speckle(canvas, SPECKLED_SHARE, &[255], rng),
            Noise => add_noise(canvas, NOISE_LEVELS, rng),
            Brightness => brighten(canvas, factor),
            Contrast => change_contrast(canvas, factor),
            Saturation => self.recolour(HsvShift { saturation: (factor - 1.0) / 2.0, ..Default::default() }, canvas),
            Mirror | Upend | Stretch | Turn => {}
        }
        Ok(labels)
    }

    /// The paper's hue of ±20 is in OpenCV's half degrees.
    fn degraded(&self, sample: &Sample, rng: &mut impl RngExt, canvas: &mut [u8]) -> Result<Vec<Label>> {
        let is_turned = rng.random_bool(0.8);
        if is_turned {
            canvas.fill(0);
        }
        let labels = self.moved(sample, if is_turned { turn(rng) } else { Affine::STILL }, canvas)?;
        if rng.random_bool(0.8) {
            let [hue, saturation, value] = [40.0 / 60.0, 30.0 / 255.0, 20.0].map(|most| rng.random_range(-most..most));
            self.recolour(HsvShift { hue, saturation, value }, canvas);
        }
        if rng.random_bool(0.8) {
            blur(canvas, self.size.width, rng.random());
        }
        if rng.random_bool(0.5) {
            speckle(canvas, SPECKLED_SHARE, &[0, 255], rng);
        }
        Ok(labels)
    }

    /// Half the pictures shrink onto a black ground, up to four times; four in five are then cropped, down to 0.3.
    fn zoomed(&self, sample: &Sample, rng: &mut impl RngExt, canvas: &mut [u8]) -> Result<Vec<Label>> {
        let mut motion = Affine::scale(if rng.random() { -1.0 } else { 1.0 }, 1.0);
        for (chance, zooms_out) in [(0.5, true), (0.8, false)] {
            if rng.random_bool(chance) {
                let scale = f32::recip(rng.random_range(if zooms_out { 1.0..4.0 } else { 0.3..1.0 }));
                let [x, y] = [sample.size.width, sample.size.height]
                    .map(|side| rng.random_range(-0.5..0.5) * (1.0 - scale) * side as f32);
                motion = motion.then(Affine::scale(scale, scale)).then(Affine::shift(x, y));
            }
        }
        canvas.fill(0);
        let labels = self.moved(sample, motion, canvas)?;
        if rng.random() {
            brighten(canvas, rng.random_range(0.875..1.125));
            change_contrast(canvas, rng.random_range(0.5..1.5));
            let [hue, saturation] = [18.0 / 60.0, 0.15].map(|most| rng.random_range(-most..most));
            self.recolour(HsvShift { hue, saturation, value: 0.0 }, canvas);
        }
        Ok(labels)
    }
}

fn turn(rng: &mut impl RngExt) -> Affine {
    Affine::turn(rng.random_range(-30.0_f32..30.0).to_radians())
}
