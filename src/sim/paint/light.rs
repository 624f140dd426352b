use crate::sim::dice::Dice;

/// How a scene's lamps shade its objects.
#[derive(Clone, Copy)]
pub struct Light {
    /// A unit vector towards the lamp, in picture axes and upwards.
    pub towards: [f32; 3],
    /// From 0 for flat light to 1 for a lone lamp.
    pub contrast: f32,
    pub shadow_darkness: f32,
    /// The width of a shadow's edge, in the object's radii.
    pub shadow_softness: f32,
}

impl Light {
    pub const HOOD: Self =
        Self { towards: [-0.3, -0.3, 0.905], contrast: 0.45, shadow_darkness: 0.4, shadow_softness: 0.35 };

    pub fn random(dice: &mut Dice) -> Self {
        let ((sin, cos), tilt) = (dice.angle().sin_cos(), dice.sometimes(0.75, 0.9));
        Self {
            towards: [cos * tilt.sin(), sin * tilt.sin(), tilt.cos()],
            contrast: dice.between(0.0, 0.8),
            shadow_darkness: dice.sometimes(0.65, 0.75),
            shadow_softness: dice.scale(0.12, 0.6),
        }
    }

    /// The cosine between the lamp and a surface whose normal has these two picture components.
    pub fn facing(&self, x: f32, y: f32) -> f32 {
        let up = (1.0 - x * x - y * y).max(0.0).sqrt();
        (x * self.towards[0] + y * self.towards[1] + up * self.towards[2]).max(0.0)
    }

    /// Where a shadow lies from its object, in the object's radii.
    pub fn shadow_offset(&self) -> [f32; 2] {
        [0, 1].map(|axis| -0.45 * self.towards[axis])
    }
}
