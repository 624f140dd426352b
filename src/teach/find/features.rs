//! What each cell of a picture looks like, in numbers that a small classifier can use.

use std::array;
use std::sync::LazyLock;

use super::plane::{CELL_PX, Plane};
use crate::domain::{Picture, Size};

/// On a logarithmic scale a change of light is a shift. The offset keeps the noise of black from counting.
static LOG_LEVELS: LazyLock<[f32; 256]> = LazyLock::new(|| array::from_fn(|level| (level as f32 + 8.0).ln()));

/// Lightness, redness and blueness, then the grain across and down.
pub struct Channels(pub [Plane; 5]);

impl Channels {
    pub fn of(picture: &Picture) -> Self {
        let (pixels, logs) = (Size::of(picture), &*LOG_LEVELS);
        let cells = Size::new(pixels.width / CELL_PX, pixels.height / CELL_PX);
        let mut planes: [_; 5] = array::from_fn(|_| Plane { size: cells, values: Vec::with_capacity(cells.area()) });
        for (x, y) in (0..cells.height).flat_map(|y| (0..cells.width).map(move |x| (x, y))) {
            let corners = [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(right, down)| {
                picture[((CELL_PX * x + right) as u32, (CELL_PX * y + down) as u32)].0.map(|level| logs[level as usize])
            });
            let [red, green, blue] =
                array::from_fn(|channel| corners.iter().map(|corner| corner[channel]).sum::<f32>() / 4.0);
            let [a, b, c, d] = corners.map(|corner| corner.iter().sum::<f32>() / 3.0);
            let grain = [(a - b).abs() + (c - d).abs(), (a - c).abs() + (b - d).abs()].map(f32::sqrt);
            let values = [(red + green + blue) / 3.0, red - green, blue - green, grain[0], grain[1]];
            planes.iter_mut().zip(values).for_each(|(plane, value)| plane.values.push(value));
        }
        Self(planes)
    }

    pub fn size(&self) -> Size {
        self.0[0].size
    }

    /// The first is the lightness.
    pub fn features(self) -> Vec<Plane> {
        let (size, soft) = (self.size(), self.0.each_ref().map(|channel| channel.blurred(1)));
        let mut features = soft.to_vec();
        features.extend([Plane::from_fn(size, |x, _| x as f32), Plane::from_fn(size, |_, y| y as f32)]);
        // Rods and ribs run across the belt, and its frame along it, so most of a row or of a column shows what
        // would lie here if no object did.
        for colour in &self.0[..3] {
            let (rows, columns) = (colour.row_medians(), colour.transposed().row_medians());
            features.push(Plane::from_fn(size, |x, y| colour.at(x, y) - rows[y]));
            features.push(Plane::from_fn(size, |x, y| colour.at(x, y) - columns[x]));
        }
        for channel in &soft {
            features.extend([2, 5, 11].map(|radius| channel.blurred(radius).minus(channel)));
        }
        for (colour, step) in
            soft[..3].iter().flat_map(|colour| [[2, 0], [-2, 0], [0, 2], [0, -2]].map(|step| (colour, step)))
        {
            features.push(Plane::from_fn(size, |x, y| colour.beside(x, y, step) - colour.at(x, y)));
        }
        features.extend(self.0.iter().zip(&soft).map(|(channel, soft)| channel.minus(soft)));
        features
    }
}
