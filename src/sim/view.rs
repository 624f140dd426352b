//! The simulated camera's geometry. The simulator works upright, with the belt running down and nozzle 0 on the left.

use image::imageops::{flip_horizontal, rotate90, rotate180, rotate270};
use potato_sorter_calibration::{BeltMap, BeltPoint, Direction};

use crate::control::CameraSettings;
use crate::domain::{Picture, PixelBox, Size};

#[derive(Clone, Copy, Debug)]
pub struct View {
    /// Of the upright picture.
    pub size: Size,
    pub mm_per_px: f32,
    map: BeltMap,
}

impl View {
    pub fn new(camera: &CameraSettings) -> Self {
        let size = match camera.belt_runs {
            Direction::Down | Direction::Up => camera.size,
            Direction::Left | Direction::Right => Size::new(camera.size.height, camera.size.width),
        };
        Self { size, mm_per_px: camera.mm_per_px, map: camera.map() }
    }

    pub fn length_mm(self) -> f32 {
        self.size.height as f32 * self.mm_per_px
    }

    pub fn to_pixel(self, [across_mm, along_mm]: [f32; 2]) -> [f32; 2] {
        [(across_mm + self.map.margin_mm) / self.mm_per_px, along_mm / self.mm_per_px]
    }

    /// An upright picture as the camera is mounted.
    pub fn mounted(self, upright: Picture) -> Picture {
        let picture = if self.map.mirrored { flip_horizontal(&upright) } else { upright };
        match self.map.belt_runs {
            Direction::Down => picture,
            Direction::Left => rotate90(&picture),
            Direction::Up => rotate180(&picture),
            Direction::Right => rotate270(&picture),
        }
    }

    /// Likewise a box in it.
    pub fn mounted_box(self, upright: PixelBox) -> PixelBox {
        let [a, b] = [(upright.x0, upright.y0), (upright.x1, upright.y1)].map(|(x, y)| {
            self.map.to_pixel(BeltPoint {
                across_mm: x * self.mm_per_px - self.map.margin_mm,
                along_mm: y * self.mm_per_px,
            })
        });
        PixelBox::new(a.x.min(b.x), a.y.min(b.y), a.x.max(b.x), a.y.max(b.y))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pictures_turn_as_the_rig_s_map_says_in_every_mounting() {
        for belt_runs in [Direction::Down, Direction::Up, Direction::Left, Direction::Right] {
            for mirrored in [false, true] {
                let view =
                    View::new(&CameraSettings { size: Size::new(8, 6), belt_runs, mirrored, ..Default::default() });
                let mut upright = Picture::new(view.size.width as u32, view.size.height as u32);
                upright[(1, 2)].0 = [255; 3];
                let (x, y) = view.mounted_box(PixelBox::new(1.0, 2.0, 2.0, 3.0)).centre();
                assert_eq!(
                    view.mounted(upright)[(x as u32, y as u32)].0,
                    [255; 3],
                    "{belt_runs:?}, mirrored {mirrored}"
                );
            }
        }
    }
}
