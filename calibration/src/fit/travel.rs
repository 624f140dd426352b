//! The encoder's scale and the camera's latency, from the board as the belt carries it.

use super::{PoorFit, demand, rms};
use crate::{BeltMap, BeltPoint, BoardView, Chessboard, Pixel};

const LATENCIES_MS: (f64, f64) = (-100.0, 1000.0);
const WORST_RMS_MM: f64 = 3.0;
const WORST_DOUBT_MS: f64 = 3.0;
const LEAST_SPEED_SPREAD_MM_MS: f64 = 0.02;

/// Where a whole board lies on the belt, and its size by the map as a share of its true size.
pub fn board_centre(view: &BoardView, map: &BeltMap, board: &Chessboard) -> (BeltPoint, f64) {
    let lying = view.affine(|pixel| map.to_belt_at(Pixel::at(pixel), board.thickness_mm as f32).vector());
    (BeltPoint::at(lying.column(2).xy()), lying.determinant().abs().sqrt() / board.square_mm())
}

/// The least-squares line through some points.
#[derive(Clone, Debug)]
pub struct Line {
    pub slope: f64,
    /// The slope's standard deviation.
    pub doubt: f64,
    /// For each point, how far it lies above the line.
    pub errors: Vec<f64>,
}

impl Line {
    /// `None` for fewer than three points, or if they all have one x.
    pub fn through(points: &[[f64; 2]]) -> Option<Self> {
        let count = points.len() as f64;
        let [mean_x, mean_y] = [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / count);
        let centred = || points.iter().map(|[x, y]| (x - mean_x, y - mean_y));
        let spread: f64 = centred().map(|(x, _)| x * x).sum();
        let slope = centred().map(|(x, y)| x * y).sum::<f64>() / spread;
        let errors: Vec<_> = centred().map(|(x, y)| y - slope * x).collect();
        let doubt = rms(errors.iter().copied()) * (count / (count - 2.0) / spread).sqrt();
        (points.len() >= 3 && spread > 0.0).then_some(Self { slope, doubt, errors })
    }

    pub fn rms(&self) -> f64 {
        rms(self.errors.iter().copied())
    }
}

/// The encoder's count through time, without its wraps.
#[derive(Clone, Debug, Default)]
pub struct Counts(Vec<(u64, i64)>);

impl Counts {
    /// In order of time.
    pub fn note(&mut self, time_us: u64, ticks: u32) {
        let last = self.latest().map_or(ticks.into(), |(_, last)| last);
        self.0.push((time_us, last + i64::from(ticks.wrapping_sub(last as u32) as i32)));
    }

    pub fn latest(&self) -> Option<(u64, i64)> {
        self.0.last().copied()
    }

    /// Before the first reading and after the last, the belt is taken to stand.
    pub fn at(&self, time_us: f64) -> f64 {
        let next = self.0.partition_point(|&(read_us, _)| read_us as f64 <= time_us);
        match (next.checked_sub(1).map(|before| self.0[before]), self.0.get(next).copied()) {
            (Some((from_us, from)), Some((to_us, to))) => {
                from as f64 + (to - from) as f64 * (time_us - from_us as f64) / (to_us - from_us) as f64
            }
            (before, after) => before.or(after).map_or(0.0, |(_, ticks)| ticks as f64),
        }
    }

    /// Over the latest tenth of a second.
    pub fn ticks_per_s(&self) -> f64 {
        self.latest().map_or(0.0, |(time_us, ticks)| (ticks as f64 - self.at(time_us as f64 - 1e5)) * 10.0)
    }
}

/// By how much a camera's timestamps are later than its exposures.
#[derive(Clone, Debug)]
pub struct Latency {
    pub ms: f64,
    pub doubt_ms: f64,
    pub rms_mm: f64,
}

impl Latency {
    /// Each sighting is a timestamp, and the board's place along the belt. A steady belt would hide the latency, so
    /// they must span a change of speed. The encoder knows a standing belt's place to `step_mm`.
    pub fn fit(sightings: &[(u64, f64)], counts: &Counts, ticks_per_mm: f64, step_mm: f64) -> Result<Self, PoorFit> {
        demand!(sightings.len() >= 6, "the moving board was seen only {} times; run the belt slower", sightings.len());
        let rms_at = |ms: f64| rms(Self::errors_mm(sightings, counts, ticks_per_mm, ms));
        let best_of = |from: f64, to: f64, step: f64| {
            let tried = (0..=((to - from) / step) as usize).map(|index| from + step * index as f64);
            tried.map(|ms| (rms_at(ms), ms)).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
        };
        let (_, rough_ms) = best_of(LATENCIES_MS.0, LATENCIES_MS.1, 1.0);
        let (rms_mm, ms) = best_of(rough_ms - 1.0, rough_ms + 1.0, 0.02);
        let allowed_mm = WORST_RMS_MM + step_mm / 2.0;
        demand!(
            rms_mm <= allowed_mm,
            "the board's travel differs from the encoder's by {rms_mm:.1} mm at any latency, and {allowed_mm:.1} mm is \
             allowed; tape the board down, start the belt gently, and calibrate `belt` first"
        );
        let mm_per_ms = |&(stamp_us, _): &(u64, f64)| {
            let [before, after] = [-25.0, 25.0].map(|offset_ms| counts.at(stamp_us as f64 + 1e3 * (offset_ms - ms)));
            (after - before) / ticks_per_mm / 50.0
        };
        let speeds: Vec<_> = sightings.iter().map(mm_per_ms).collect();
        let mean = speeds.iter().sum::<f64>() / speeds.len() as f64;
        let spread = rms(speeds.iter().map(|speed| speed - mean));
        let scatter_ms = rms_mm / spread / (speeds.len() as f64).sqrt();
        demand!(
            spread >= LEAST_SPEED_SPREAD_MM_MS && scatter_ms <= WORST_DOUBT_MS,
            "the belt's speed changed too little to show the latency; let the board stand in the picture first, and \
             then run the belt faster"
        );
        let doubt_ms = scatter_ms.hypot(step_mm / 12f64.sqrt() / rms(speeds));
        Ok(Self { ms, doubt_ms, rms_mm })
    }

    /// For each sighting, how far the board is ahead of where the encoder puts it.
    pub fn errors_mm(sightings: &[(u64, f64)], counts: &Counts, ticks_per_mm: f64, latency_ms: f64) -> Vec<f64> {
        let ahead = |&(stamp_us, mm): &(u64, f64)| mm - counts.at(stamp_us as f64 - 1e3 * latency_ms) / ticks_per_mm;
        let mean = sightings.iter().map(ahead).sum::<f64>() / sightings.len() as f64;
        sightings.iter().map(|sighting| ahead(sighting) - mean).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(latency_ms: f64, place_mm: fn(f64) -> f64, ticks_per_mm: f64) -> Result<Latency, PoorFit> {
        let mut counts = Counts::default();
        for us in (0..3_000_000).step_by(2000) {
            counts.note(us, ((4.0 * place_mm(us as f64 / 1e6)) as u32).wrapping_sub(500));
        }
        let sighting = |us: u64| ((us as f64 + 1e3 * latency_ms) as u64, 70.0 + place_mm(us as f64 / 1e6));
        Latency::fit(
            &(1_400_000..2_100_000).step_by(18_000).map(sighting).collect::<Vec<_>>(),
            &counts,
            ticks_per_mm,
            0.25,
        )
    }

    #[test]
    fn a_starting_belt_shows_the_latency_across_a_wrap_and_a_steady_or_misscaled_one_is_refused() {
        let starting = |s: f64| 1000.0 * (s - 1.5).clamp(0.0, 0.4).powi(2) + 800.0 * (s - 1.9).max(0.0);
        for latency_ms in [-8.0, 0.0, 23.4, 180.0] {
            let found = fit(latency_ms, starting, 4.0).unwrap();
            assert!((found.ms - latency_ms).abs() < 0.3, "{found:?}");
        }
        assert!(fit(20.0, |s| 500.0 * s, 4.0).unwrap_err().0.contains("changed too little"));
        assert!(fit(20.0, starting, -4.0).unwrap_err().0.contains("at any latency"));
    }
}
