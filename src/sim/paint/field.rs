//! The fields that the simulated harvester can work in. Each has its own soil, crop, rocks, belt and light.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::colour::Colour;
use super::lens::Lens;
use super::light::Light;
use super::skin::{ROCKS, VARIETIES, Variety};
use super::soil::Soil;

/// All but loam lie outside what the starter model was trained on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Field {
    /// Yellow tubers in brown loam, with grey stones, under an even white light
    #[default]
    Loam,
    /// Long slate-blue tubers in black peat, with honey-coloured flints, under a cold lamp from one side
    Peat,
    /// Round, netted brown tubers in red clay, with ochre and liver-coloured ironstone, under a warm lamp
    Clay,
    /// Long grey-brown tubers in pale chalky soil, with cream and pink pebbles, under a greenish lamp
    Chalk,
}

pub(super) struct Scenery {
    pub soil: Soil,
    pub variety: Variety,
    pub rocks: Vec<Colour>,
    pub rubber: Colour,
    pub ribs: Colour,
    pub rods: Colour,
    pub light: Light,
    pub lens: Lens,
}

impl Field {
    /// How many times longer for their width its tubers are than usual.
    pub fn tuber_stretch(self) -> f32 {
        [1.0, 1.35, 0.9, 1.2][self as usize]
    }

    /// How far stray daylight moves the brightness, as a share.
    pub fn light_drift(self) -> f32 {
        if self == Self::Loam { 0.0 } else { 0.12 }
    }

    pub(super) fn scenery(self) -> Scenery {
        let lamp = |towards, contrast, shadow_darkness| Light { towards, contrast, shadow_darkness, ..Light::HOOD };
        match self {
            Self::Loam => Scenery {
                soil: Soil::loam(),
                variety: VARIETIES[0],
                rocks: ROCKS.into(),
                rubber: Colour::grey(0.14),
                ribs: Colour::grey(0.18),
                rods: Colour::grey(0.3),
                light: Light::HOOD,
                lens: Lens::TIDY,
            },
            Self::Peat => Scenery {
                soil: Soil::loam().dyed(Colour::rgb(66, 54, 46), 0.5, 0.8),
                variety: Variety::new(104, 100, 128, 0.2),
                rocks: vec![Colour::rgb(206, 168, 96), Colour::rgb(190, 140, 84), Colour::rgb(128, 118, 104)],
                rubber: Colour::rgb(150, 96, 40),
                ribs: Colour::rgb(176, 120, 56),
                rods: Colour::rgb(150, 92, 58),
                light: lamp([0.6, 0.2, 0.775], 0.7, 0.6),
                lens: Lens::tinted(Colour([0.95, 1.08, 1.3, 1.0])),
            },
            Self::Clay => Scenery {
                soil: Soil::loam().dyed(Colour::rgb(158, 78, 52), 0.3, 0.35),
                variety: Variety::new(128, 104, 74, 0.7),
                rocks: vec![Colour::rgb(204, 160, 76), Colour::rgb(126, 66, 70), Colour::rgb(196, 170, 130)],
                rubber: Colour::rgb(24, 120, 128),
                ribs: Colour::rgb(40, 140, 144),
                rods: Colour::rgb(60, 110, 150),
                light: lamp([-0.2, 0.55, 0.81], 0.6, 0.55),
                lens: Lens::tinted(Colour([1.15, 0.98, 0.72, 1.0])),
            },
            Self::Chalk => Scenery {
                soil: Soil::loam().dyed(Colour::rgb(200, 184, 136), 0.0, 0.4),
                variety: Variety::new(122, 104, 92, 0.5),
                rocks: vec![Colour::rgb(226, 206, 170), Colour::rgb(208, 150, 132), Colour::rgb(70, 72, 84)],
                rubber: Colour::rgb(96, 40, 110),
                ribs: Colour::rgb(120, 60, 130),
                rods: Colour::rgb(176, 176, 184),
                light: lamp([0.45, -0.45, 0.77], 0.55, 0.5),
                lens: Lens::tinted(Colour([0.86, 1.02, 0.88, 1.0])),
            },
        }
    }
}
