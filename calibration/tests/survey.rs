//! The whole fit, from pictures of the board rendered through known cameras.

use image::{GrayImage, Luma, imageops};
use potato_sorter_calibration::fit::{Survey, Taped};
use potato_sorter_calibration::{
    BeltMap, BeltPoint, BoardPose, BoardRenderer, BoardView, Chessboard, Direction, Optics, Paper, Pixel, StraightMap,
};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const END_MM: f32 = 1200.0;

struct Bench {
    truth: BeltMap,
    board: Chessboard,
    width_mm: f32,
    renderer: BoardRenderer,
    blur_px: f32,
    gamma: f32,
    dice: SmallRng,
}

impl Bench {
    /// Successive seeds go through every mounting.
    fn new(seed: u64) -> Self {
        let mut dice = SmallRng::seed_from_u64(seed);
        let mut within = |reach: f64| dice.random_range(-reach..reach);
        let zoom = if seed % 5 == 4 { 2.0 } else { 1.0 };
        let (focal_px, barrel) = (zoom * (800.0 + within(250.0)), -0.12 + within(0.18));
        let optics = Optics {
            focal_px: [focal_px; 2],
            centre_px: [zoom * 320.0 + within(12.0), zoom * 240.0 + within(12.0)],
            radial: [barrel, -0.4 * barrel, within(0.02)],
            tangential: [within(0.002), within(0.002)],
            tilt_along_deg: within(15.0),
            tilt_across_deg: within(8.0),
            turn_deg: within(4.0),
        };
        let straight = StraightMap {
            width_px: zoom as f32 * 640.0,
            height_px: zoom as f32 * 480.0,
            mm_per_px: 1.4 / zoom as f32,
            belt_runs: Direction::ALL[seed as usize % 4],
            mirrored: seed % 8 >= 4,
            margin_mm: 48.0,
        };
        let (truth, paper) = (BeltMap::new(straight, Some(optics)), Paper::ALL[usize::from(seed.is_multiple_of(3))]);
        let board = Chessboard { bar_mm: 0.98 * f64::from(paper.bar_mm()), thickness_mm: 6.0 };
        let (renderer, blur_px) = (BoardRenderer::new(&truth).unwrap(), (zoom * (0.9 + within(0.4))) as f32);
        let gamma = if seed % 3 == 2 { 1.0 } else { 0.45 };
        Self { truth, board, width_mm: truth.view_across_mm().1 - 48.0, renderer, blur_px, gamma, dice }
    }

    /// Over rods, lit unevenly, blurred, through a tone curve, and with noise of about 3 grey levels.
    fn view(&mut self, pose: BoardPose) -> Option<BoardView> {
        let StraightMap { width_px, height_px, .. } = *self.truth.straight();
        let mut picture = GrayImage::from_fn(width_px as u32, height_px as u32, |_, y| Luma([30 + (y % 26 * 3) as u8]));
        self.renderer.draw(&mut picture, &self.board, pose);
        let mut picture = imageops::blur(&picture, self.blur_px);
        for (x, _, grey) in picture.enumerate_pixels_mut() {
            let lit = f32::from(grey[0]) * (1.0 - 0.3 * x as f32 / width_px);
            grey[0] = (255.0 * (lit / 230.0).powf(self.gamma) + self.dice.random_range(-4.7..5.7)) as u8;
        }
        BoardView::find(&picture)
    }

    fn lying(&mut self, along_mm: f32, across_mm: f32, spin_deg: f32) -> BoardView {
        let centre = BeltPoint { along_mm, across_mm };
        self.view(BoardPose { centre, height_mm: 6.0, spin_deg, tilt_deg: [0.0; 2] }).unwrap()
    }

    /// The held boards cover this share of the picture.
    fn survey(&mut self, reach: f32) -> Survey {
        let StraightMap { width_px, height_px, .. } = *self.truth.straight();
        let mut held = Vec::new();
        for place in 0..16 {
            let [x, y] = [place % 4, place / 4].map(|step| 0.5 + reach * (step as f32 - 1.5) / 4.0);
            let (height_mm, lean) = (self.dice.random_range(100.0..200.0), place as f32 * 2.4);
            let centre = self.truth.to_belt_at(Pixel { x: x * width_px, y: y * height_px }, height_mm);
            let (spin_deg, tilt_deg) = (self.dice.random_range(0.0..360.0), [28.0 * lean.cos(), 28.0 * lean.sin()]);
            held.extend(self.view(BoardPose { centre, height_mm, spin_deg, tilt_deg }));
        }
        let (middle_mm, width_mm) = (self.truth.view_length_mm() / 2.0, self.width_mm);
        let run_mm = middle_mm - 0.3 * self.board.bar_mm as f32 - 75.0;
        let carried = [-1.0, 0.1, 1.0].map(|step| self.lying(middle_mm + step * run_mm, width_mm / 2.0, 4.0));
        let taped = [(middle_mm - 20.0, 130.0), (middle_mm + 30.0, width_mm - 130.0)].map(|(along_mm, across_mm)| {
            let view = self.lying(along_mm, across_mm, 87.0);
            Taped { view, to_edge_mm: across_mm.into(), to_end_mm: (END_MM - along_mm).into() }
        });
        let (picture_px, carried) = ([width_px.into(), height_px.into()], carried.into());
        Survey { picture_px, board: self.board, belt_width_mm: width_mm.into(), held, carried, taped }
    }
}

#[test]
fn the_map_is_within_a_millimetre_all_over_the_belt_in_every_mounting() {
    let seeds = std::env::var("SURVEY_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut bench = Bench::new(seed);
        let found = bench.survey(1.0).fit().unwrap_or_else(|refusal| panic!("seed {seed}: {refusal}"));
        let mut worst_mm = 0f32;
        for (pixel, height_mm) in found.map.lattice(32).flat_map(|pixel| [(pixel, 0.0), (pixel, 50.0)]) {
            let (truth, mut place) = (bench.truth.to_belt_at(pixel, height_mm), found.map.to_belt_at(pixel, height_mm));
            place.along_mm += END_MM - found.end_mm as f32;
            if (0.0..=bench.width_mm).contains(&truth.across_mm) {
                worst_mm = worst_mm.max(place.distance_mm(truth));
            }
        }
        println!("seed {seed}: {worst_mm:.2} mm at worst, doubt {:.2} mm, {:.3} px", found.doubt_mm, found.rms_px);
        assert!(worst_mm < 1.0, "seed {seed}: {worst_mm} mm");
    }
}

#[test]
fn each_mistake_is_refused_with_its_cure() {
    let mut bench = Bench::new(1);
    let good = bench.survey(1.0);
    let refusal = |spoil: &mut dyn FnMut(&mut Survey)| {
        let mut survey = good.clone();
        spoil(&mut survey);
        survey.fit().err().map_or("accepted".into(), |refusal| refusal.0)
    };
    let (pushed_aside, timid) = (bench.lying(330.0, bench.width_mm / 2.0 + 8.0, 4.0), bench.survey(0.1).held);
    let cases = [
        (refusal(&mut |survey| survey.held = vec![survey.carried[0].clone(); 10]), "at a slant in only 0"),
        (refusal(&mut |survey| survey.held = timid.clone()), "hold the board there too"),
        (refusal(&mut |survey| survey.carried.truncate(1)), "at least a fifth"),
        (refusal(&mut |survey| survey.carried[1] = pushed_aside.clone()), "in carried view 2"),
        (refusal(&mut |survey| survey.carried.reverse()), "run the belt only forward"),
        (refusal(&mut |survey| survey.board.bar_mm = 252.0), "the board's bar"),
        (refusal(&mut |survey| survey.taped[1].to_edge_mm = 130.0), "only 0 mm apart"),
        (refusal(&mut |survey| survey.taped[0].to_end_mm += 10.0), "to the belt's end"),
    ];
    for (refusal, cure) in cases {
        assert!(refusal.contains(cure), "{cure}: {refusal}");
    }
}
