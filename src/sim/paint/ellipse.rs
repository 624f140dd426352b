use crate::sim::dice::Dice;

/// An object's size and direction, in pixels or millimetres.
#[derive(Clone, Copy, Debug)]
pub struct Ellipse {
    pub long_radius: f32,
    pub short_radius: f32,
    /// The cosine and sine of the long axis.
    heading: [f32; 2],
}

impl Ellipse {
    /// Of the area of a circle with this diameter.
    pub fn random(dice: &mut Dice, diameter: f32) -> Self {
        let longest = if dice.chance(0.8) { 1.55 } else { 2.4 };
        let (stretch, (sin, cos)) = (dice.between(1.0, longest).sqrt(), dice.angle().sin_cos());
        Self { long_radius: diameter / 2.0 * stretch, short_radius: diameter / 2.0 / stretch, heading: [cos, sin] }
    }

    #[cfg(test)]
    pub fn circle(diameter: f32) -> Self {
        Self { long_radius: diameter / 2.0, short_radius: diameter / 2.0, heading: [1.0, 0.0] }
    }

    pub fn mean_radius(self) -> f32 {
        (self.long_radius * self.short_radius).sqrt()
    }

    /// How far the ellipse reaches along a unit direction.
    pub fn reach(self, [x, y]: [f32; 2]) -> f32 {
        let [cos, sin] = self.heading;
        (self.long_radius * (x * cos + y * sin)).hypot(self.short_radius * (y * cos - x * sin))
    }

    /// Where the line at `x` from the centre enters and leaves the ellipse, lowest `y` first.
    pub fn chord(self, x: f32) -> Option<[f32; 2]> {
        let ([cos, sin], width) = (self.heading, self.reach([1.0, 0.0]));
        let middle = x * cos * sin * (self.long_radius.powi(2) - self.short_radius.powi(2)) / width.powi(2);
        let half = self.long_radius * self.short_radius / width * (1.0 - (x / width).powi(2)).sqrt();
        (x.abs() < width).then_some([middle - half, middle + half])
    }

    pub fn facing(self, angle: f32) -> Self {
        Self { heading: [angle.cos(), angle.sin()], ..self }
    }

    pub fn scaled(self, factor: f32) -> Self {
        Self { long_radius: self.long_radius * factor, short_radius: self.short_radius * factor, ..self }
    }

    /// Of the same area, and `factor` times as long for its width, though never wider than long.
    pub fn stretched(self, factor: f32) -> Self {
        let stretch = factor.max(self.short_radius / self.long_radius).sqrt();
        Self { long_radius: self.long_radius * stretch, short_radius: self.short_radius / stretch, ..self }
    }

    /// The distance between two centres `offset` apart, as a share of that at which they would touch.
    pub fn separation(self, other: Self, [x, y]: [f32; 2]) -> f32 {
        let distance = x.hypot(y).max(1e-3);
        let direction = [x / distance, y / distance];
        distance / (self.reach(direction) + other.reach(direction)).max(1e-3)
    }

    /// Into the frame where the ellipse is the unit circle.
    pub(in crate::sim) fn to_unit(self, x: f32, y: f32) -> [f32; 2] {
        let [cos, sin] = self.heading;
        [(x * cos + y * sin) / self.long_radius, (y * cos - x * sin) / self.short_radius]
    }

    pub(in crate::sim) fn turned(self, x: f32, y: f32) -> [f32; 2] {
        let [cos, sin] = self.heading;
        [x * cos - y * sin, x * sin + y * cos]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chord_ends_on_the_outline() {
        let dice = &mut Dice::new(1, 0);
        for _ in 0..100 {
            let shape = Ellipse::random(dice, 60.0);
            let width = shape.reach([1.0, 0.0]);
            let x = dice.between(-0.99, 0.99) * width;
            for y in shape.chord(x).unwrap() {
                let [u, v] = shape.to_unit(x, y);
                assert!((u.hypot(v) - 1.0).abs() < 1e-3);
            }
            assert_eq!(shape.chord(1.01 * width), None);
        }
    }
}
