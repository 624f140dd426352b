//! Finds the points in a rectangle without visiting the rest.

use potato_sorter_calibration::BeltPoint;

const ROW_MM: f32 = 40.0;

/// Points sorted into rows along the belt, and across the belt within each row.
#[derive(Default)]
pub struct Nearby {
    /// Row, place across the belt, and the point's index.
    entries: Vec<(i32, f32, usize)>,
}

fn row_of(along_mm: f32) -> i32 {
    (along_mm / ROW_MM) as i32
}

impl Nearby {
    pub fn refill(&mut self, points: impl Iterator<Item = BeltPoint>) {
        self.entries.clear();
        self.entries.extend(points.enumerate().map(|(index, point)| (row_of(point.along_mm), point.across_mm, index)));
        self.entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    }

    /// Gives the index of every point within the distances, and of some that lie a little farther along.
    pub fn around(&self, centre: BeltPoint, along_mm: f32, across_mm: f32) -> impl Iterator<Item = usize> {
        let (near_mm, far_mm) = (centre.across_mm - across_mm, centre.across_mm + across_mm);
        (row_of(centre.along_mm - along_mm)..=row_of(centre.along_mm + along_mm)).flat_map(move |row| {
            let first = self.entries.partition_point(|entry| (entry.0, entry.1) < (row, near_mm));
            self.entries[first..]
                .iter()
                .take_while(move |entry| entry.0 == row && entry.1 <= far_mm)
                .map(|entry| entry.2)
        })
    }
}
