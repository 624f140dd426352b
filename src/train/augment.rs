//! One training picture: mosaic, affine warp, mix-up, flips and colour. Each source is resampled only once.

use anyhow::Result;
use rand::Rng;
use rand::seq::IndexedRandom;

use super::colour::HsvShift;
use super::warp::{Affine, draw};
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
    pub arch: Arch,
    pub size: Size,
}

impl Augmenter<'_> {
    /// Fills `canvas` with RGB bytes, and gives its labels. Without `mosaic`, it only flips and recolours.
    pub fn paint(&self, sample: &Sample, mosaic: bool, rng: &mut impl Rng, canvas: &mut [u8]) -> Result<Vec<Label>> {
        canvas.fill(PADDING);
        let mut labels = Vec::new();
        if mosaic && (self.arch != Arch::YoloxNano || rng.random()) {
            self.mosaic(sample, rng, canvas, &mut labels)?;
            if !self.arch.is_small() {
                self.mix_up(rng, canvas, &mut labels)?;
            }
        } else {
            self.place(sample, rng, canvas, &mut labels, |_, _| Affine::shift(0.0, 0.0))?;
        }
        let mut sometimes = |most: f32| if rng.random() { rng.random_range(-most..most) } else { 0.0 };
        // Hue and saturation move a third as far as in the official recipe: they tell a potato from its soil.
        HsvShift { hue: sometimes(1.0 / 18.0), saturation: sometimes(10.0 / 255.0), value: sometimes(30.0) }
            .apply(canvas);
        Ok(labels)
    }

    /// Four pictures that meet at a point, seen through one warp.
    fn mosaic(&self, first: &Sample, rng: &mut impl Rng, canvas: &mut [u8], labels: &mut Vec<Label>) -> Result<()> {
        let scale: f32 = if self.arch.is_small() { rng.random_range(0.5..1.5) } else { rng.random_range(0.1..2.0) };
        let mut angle = |most: f32| rng.random_range(-most..most).to_radians();
        let (sin, cos) = angle(MAX_TURN_DEGREES).sin_cos();
        let shear =
            Affine { x: [1.0, angle(MAX_SHEAR_DEGREES).tan(), 0.0], y: [angle(MAX_SHEAR_DEGREES).tan(), 1.0, 0.0] };
        let meeting =
            Affine::shift(rng.random::<f32>() * self.size.width as f32, rng.random::<f32>() * self.size.height as f32);
        let view = Affine { x: [scale * cos, scale * sin, 0.0], y: [-scale * sin, scale * cos, 0.0] }
            .then(shear)
            .then(meeting);
        for (n, (left, up)) in [(1.0, 1.0), (0.0, 1.0), (1.0, 0.0), (0.0, 0.0)].into_iter().enumerate() {
            let sample = if n == 0 { first } else { self.samples.choose(rng).unwrap_or(&first) };
            self.place(sample, rng, canvas, labels, |width, height| {
                Affine::shift(-left * width, -up * height).then(view)
            })?;
        }
        Ok(())
    }

    fn mix_up(&self, rng: &mut impl Rng, canvas: &mut [u8], labels: &mut Vec<Label>) -> Result<()> {
        let Some(partner) = self.samples.choose(rng) else { return Ok(()) };
        let (scale, x, y): (f32, f32, f32) = (rng.random_range(0.5..1.5), rng.random(), rng.random());
        let mut overlay = canvas.to_vec();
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

    /// Scales a sample to fit the input and flips it, then draws it where `arrange` puts a picture of that size.
    /// A sorter's camera looks down, so both flips are natural.
    fn place(
        &self,
        sample: &Sample,
        rng: &mut impl Rng,
        canvas: &mut [u8],
        labels: &mut Vec<Label>,
        arrange: impl FnOnce(f32, f32) -> Affine,
    ) -> Result<()> {
        let picture = files::read_picture(&sample.picture)?;
        let source = Size::of(&picture);
        let fit = Letterbox::scale_of(source, self.size) as f32;
        let (width, height) = (fit * source.width as f32, fit * source.height as f32);
        let (mirror_x, mirror_y) = (f32::from(rng.random::<bool>()), f32::from(rng.random::<bool>()));
        let flipped = Affine::scale(fit * (1.0 - 2.0 * mirror_x), fit * (1.0 - 2.0 * mirror_y));
        let placement = flipped.then(Affine::shift(mirror_x * width, mirror_y * height)).then(arrange(width, height));
        draw(&picture, placement, canvas, self.size.width);
        labels.extend(sample.labels.iter().filter(|label| label.bounds.clipped(source).area() > 0.0).filter_map(
            |label| {
                let whole = placement.apply_to_oval(label.bounds.clipped(source));
                let bounds = whole.clipped(self.size);
                let visible =
                    bounds.width().min(bounds.height()) >= 2.0 && bounds.area() >= LEAST_VISIBLE * whole.area();
                visible.then_some(Label { bounds, ..*label })
            },
        ));
        Ok(())
    }
}
