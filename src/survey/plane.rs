//! Points and directions on the ground, and the search for near ones.

use std::num::NonZero;

use kiddo::{ImmutableKdTree, SquaredEuclidean};

pub type Point = nalgebra::Vector2<f64>;

/// Of `direction` and its opposite, the one that goes with `like`. A row has a direction, but no front or back.
pub fn facing(direction: Point, like: Point) -> Point {
    direction * direction.dot(&like).signum()
}

/// A quarter turn from `direction`: to the right in a picture, of a row that runs down it.
pub fn across(direction: Point) -> Point {
    Point::new(direction.y, -direction.x)
}

/// How far `offset` goes along a unit direction, and how far across it.
pub fn split(offset: Point, direction: Point) -> (f64, f64) {
    (offset.dot(&direction), offset.dot(&across(direction)))
}

/// The one direction that stands for several, each counting by its squared length.
pub fn common_direction(directions: impl IntoIterator<Item = Point>) -> Point {
    let doubled: Point = directions.into_iter().map(|d| Point::new(d.y * d.y - d.x * d.x, 2.0 * d.x * d.y)).sum();
    direction_at(doubled.y.atan2(doubled.x) / 2.0)
}

/// Angles start from straight down a picture, and turn towards its right.
pub fn direction_at(angle_rad: f64) -> Point {
    Point::new(angle_rad.sin(), angle_rad.cos())
}

pub fn angle_rad(direction: Point) -> f64 {
    direction.x.atan2(direction.y)
}

/// The upper one of two middle values.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// The corners of the box around some points.
pub fn bounds(points: &[Point]) -> (Point, Point) {
    let first = points.first().copied().unwrap_or_default();
    points.iter().fold((first, first), |(least, most), point| (least.inf(point), most.sup(point)))
}

pub struct PointIndex(ImmutableKdTree<f64, 2>);

impl PointIndex {
    pub fn new(points: impl IntoIterator<Item = Point>) -> Self {
        let points: Vec<[f64; 2]> = points.into_iter().map(Into::into).collect();
        Self(ImmutableKdTree::new_from_slice(&points).expect("a field has fewer points than a u32 counts"))
    }

    /// Up to `count` points' numbers and distances, nearest first.
    pub fn nearest(&self, to: Point, count: usize) -> impl Iterator<Item = (usize, f64)> + use<> {
        let found = NonZero::new(count.min(self.0.size()))
            .map(|count| self.0.query(&to.into()).nearest_n::<SquaredEuclidean<f64>>(count).execute());
        found.unwrap_or_default().into_iter().map(|near| (near.item as usize, near.distance.sqrt()))
    }

    pub fn within(&self, of: Point, distance: f64) -> impl Iterator<Item = usize> + use<> {
        let found = self.0.query(&of.into()).within::<SquaredEuclidean<f64>>(distance * distance).unsorted().execute();
        found.into_iter().map(|near| near.item as usize)
    }
}
