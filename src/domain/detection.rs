use smallvec::SmallVec;

use super::{PixelBox, Size};

/// Objectness times class probability, for each of the model's classes.
pub type ClassScores = SmallVec<[f32; 4]>;

/// One object that a detector found in one picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Detection {
    /// May reach past the picture's edge.
    pub bounds: PixelBox,
    /// The best class, as an index into the model's classes.
    pub class_id: usize,
    pub score: f32,
    /// Empty where the source gives only its best class, as recorded detections do.
    pub class_scores: ClassScores,
}

/// One object that is known to be in a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    pub bounds: PixelBox,
    pub class_id: usize,
    /// VOC's flag for an object that is barely visible.
    pub difficult: bool,
}

impl Label {
    /// Of an object that may reach past the picture's edge. None where next to nothing of it is in the picture.
    pub fn seen(whole: PixelBox, class_id: usize, picture: Size) -> Option<Self> {
        let [x0, y0, x1, y1] = whole.clipped(picture).corners().map(f32::round);
        let bounds = PixelBox::new(x0, y0, x1, y1);
        let (narrowest, share) = (bounds.width().min(bounds.height()), bounds.area() / whole.area());
        (narrowest >= 3.0 && share > 0.05).then_some(Self {
            bounds,
            class_id,
            difficult: share < 0.3 || narrowest < 6.0,
        })
    }
}
