//! One training picture: mosaic, affine warp, mix-up, flips and colour. Each source is resampled only once.

use anyhow::Result;
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand::seq::IndexedRandom;

use super::colour::HsvShift;
use super::warp::{Affine, draw};
use super::{Augmentation, Preset, Recipe};
use crate::dataset::Sample;
use crate::domain::{Label, Size};
use crate::files;
use crate::net::Arch;
use crate::vision::{Letterbox, PADDING};

const MAX_TURN_DEGREES: f32 = 10.0;
const MAX_SHEAR_DEGREES: f32 = 2.0;
/// A label that keeps less of its box than this, or a side under 2 pixels, is a sliver of nothing.
const LEAST_VISIBLE: f32 = 0.1;

#[derive(Clone, Copy)]
pub struct Augmenter<'a> {
    pub samples: &'a [&'a Sample],
    pub recipe: &'a Recipe,
    pub size: Size,
    /// For class-aware copies.
    pub rare: Option<&'a WeightedIndex<f64>>,
}

impl Augmenter<'_> {
    /// Fills `canvas` with RGB bytes, and gives its labels. Without `mosaic`, our recipe only flips and recolours.
    pub fn paint(&self, sample: &Sample, mosaic: bool, rng: &mut impl RngExt, canvas: &mut [u8]) -> Result<Vec<Label>> {
        canvas.fill(PADDING);
        let Recipe { preset, augmentation, .. } = *self.recipe;
        let copies = if mosaic || !preset.has_mosaic() { augmentation.share() } else { 0.0 };
        if copies > 0.0 && rng.random_bool(copies) {
            return self.copy(sample, rng, canvas);
        }
        if augmentation == Augmentation::None || !preset.has_mosaic() {
            return self.moved(sample, Affine::STILL, canvas);
        }
        let mut labels = Vec::new();
        if mosaic && (self.recipe.arch != Arch::YoloxNano || rng.random()) {
            self.mosaic(sample, rng, canvas, &mut labels)?;
            if self.recipe.mix_up {
                self.mix_up(rng, canvas, &mut labels)?;
            }
        } else {
            self.place(sample, rng, canvas, &mut labels, |_, _| Affine::STILL)?;
        }
        let share = self.colour_share();
        let mut sometimes = |most: f32| if rng.random() { rng.random_range(-most..most) } else { 0.0 };
        let shift = HsvShift {
            hue: sometimes(share / 6.0),
            saturation: sometimes(share * 30.0 / 255.0),
            value: sometimes(30.0),
        };
        shift.apply(canvas);
        Ok(labels)
    }

    /// For sorting, hue and saturation move a third as far: they tell a potato from its soil.
    fn colour_share(&self) -> f32 {
        if self.is_official() { 1.0 } else { 1.0 / 3.0 }
    }

    pub(super) fn recolour(&self, shift: HsvShift, canvas: &mut [u8]) {
        let share = self.colour_share();
        HsvShift { hue: share * shift.hue, saturation: share * shift.saturation, ..shift }.apply(canvas);
    }

    fn is_official(&self) -> bool {
        self.recipe.preset != Preset::Sorting
    }

    /// Four pictures that meet at a point, seen through one warp.
    fn mosaic(&self, first: &Sample, rng: &mut impl RngExt, canvas: &mut [u8], labels: &mut Vec<Label>) -> Result<()> {
        let scale: f32 =
            if self.recipe.arch.is_small() { rng.random_range(0.5..1.5) } else { rng.random_range(0.1..2.0) };
        let mut angle = |most: f32| rng.random_range(-most..most).to_radians();
        let turn = Affine::turn(angle(MAX_TURN_DEGREES));
        let shear =
            Affine { x: [1.0, angle(MAX_SHEAR_DEGREES).tan(), 0.0], y: [angle(MAX_SHEAR_DEGREES).tan(), 1.0, 0.0] };
        let warp = turn.then(Affine::scale(scale, scale)).then(shear);
        let mut shift = |least: f32, most: f32| {
            let [x, y] = [self.size.width, self.size.height].map(|side| rng.random_range(least..most) * side as f32);
            Affine::shift(x, y)
        };
        // The official warp is about a corner, so the meeting point is often out of view.
        let view = if self.is_official() {
            shift(0.5, 1.5).then(warp).then(shift(-0.1, 0.1))
        } else {
            warp.then(shift(0.0, 1.0))
        };
        for (n, (left, up)) in [(1.0, 1.0), (0.0, 1.0), (1.0, 0.0), (0.0, 0.0)].into_iter().enumerate() {
            let sample = if n == 0 { first } else { self.samples.choose(rng).unwrap_or(&first) };
            self.place(sample, rng, canvas, labels, |width, height| {
                Affine::shift(-left * width, -up * height).then(view)
            })?;
        }
        Ok(())
    }

    /// Any picture will do as the partner. The official code waits for one with labels, and so may wait for ever.
    fn mix_up(&self, rng: &mut impl RngExt, canvas: &mut [u8], labels: &mut Vec<Label>) -> Result<()> {
        let Some(partner) = self.samples.choose(rng) else { return Ok(()) };
        let (scale, x, y): (f32, f32, f32) = (rng.random_range(0.5..1.5), rng.random(), rng.random());
        let mut overlay = if self.is_official() { vec![0; canvas.len()] } else { canvas.to_vec() };
        self.place(partner, rng, &mut overlay, labels, |width, height| {
            let slack = Affine::shift(
                x * (self.size.width as f32 - scale * width),
                y * (self.size.height as f32 - scale * height),
            );
            Affine::scale(scale, scale).then(slack)
        })?;
        canvas.iter_mut().zip(overlay).for_each(|(level, other)| *level = level.midpoint(other));
        Ok(())
    }

    /// Flips a sample, and draws it where `arrange` puts a picture of its fitted size. A sorter's camera looks down,
    /// so both flips are natural.
    fn place(
        &self,
        sample: &Sample,
        rng: &mut impl RngExt,
        canvas: &mut [u8],
        labels: &mut Vec<Label>,
        arrange: impl FnOnce(f32, f32) -> Affine,
    ) -> Result<()> {
        let (mirror_x, mirror_y) =
            (f32::from(rng.random::<bool>()), f32::from(rng.random::<bool>() && !self.is_official()));
        self.draw(sample, canvas, labels, |[across, down], width, height| {
            let flipped = Affine::scale(across * (1.0 - 2.0 * mirror_x), down * (1.0 - 2.0 * mirror_y));
            flipped.then(Affine::shift(mirror_x * width, mirror_y * height)).then(arrange(width, height))
        })
    }

    /// Draws a sample where the sorter would have it, after a motion about its own centre.
    pub(super) fn moved(&self, sample: &Sample, motion: Affine, canvas: &mut [u8]) -> Result<Vec<Label>> {
        let mut labels = Vec::new();
        self.draw(sample, canvas, &mut labels, |[across, down], width, height| {
            let centred = Affine::shift(-width / across / 2.0, -height / down / 2.0);
            centred.then(motion).then(Affine::scale(across, down)).then(Affine::shift(width / 2.0, height / 2.0))
        })?;
        Ok(labels)
    }

    /// `placement` is given the scales that fit the picture to the input, and its width and height then.
    fn draw(
        &self,
        sample: &Sample,
        canvas: &mut [u8],
        labels: &mut Vec<Label>,
        placement: impl FnOnce([f32; 2], f32, f32) -> Affine,
    ) -> Result<()> {
        let picture = files::read_picture(&sample.picture)?;
        let source = Size::of(&picture);
        let fit = Letterbox::scales_of(source, self.size, self.recipe.arch.head().fit()).map(|scale| scale as f32);
        let placement = placement(fit, fit[0] * source.width as f32, fit[1] * source.height as f32);
        draw(&picture, placement, canvas, self.size.width);
        labels.extend(sample.labels.iter().filter(|label| label.bounds.clipped(source).area() > 0.0).filter_map(
            |label| {
                let turn = if self.is_official() { Affine::apply_to_box } else { Affine::apply_to_oval };
                let whole = turn(placement, label.bounds.clipped(source));
                let bounds = whole.clipped(self.size);
                let visible =
                    bounds.width().min(bounds.height()) >= 2.0 && bounds.area() >= LEAST_VISIBLE * whole.area();
                visible.then_some(Label { bounds, ..*label })
            },
        ));
        Ok(())
    }
}
