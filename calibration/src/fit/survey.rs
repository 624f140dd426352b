//! From views of the board and a tape measure to the pixel-to-belt map.

use nalgebra::Vector2;

use super::lens::LensFit;
use super::mount::MountFit;
use super::travel::board_centre;
use super::{PoorFit, demand, rms};
use crate::perspective::Perspective;
use crate::{BeltMap, BoardView, Chessboard, Optics, Pixel, StraightMap};

const WORST_RMS_MM: f64 = 0.4;
const WORST_VIEW_MM: f64 = 1.0;
/// The standard deviation of the map's error at its worst place, so that 1 mm is seldom passed.
const WORST_DOUBT_MM: f64 = 0.5;
const WORST_TAPE_MM: f64 = 4.0;
/// Beyond these, an upright box in the picture says too little about the object in it.
const WORST_TILT_DEG: f64 = 30.0;
const WORST_TURN_DEG: f64 = 12.0;
/// As a share of the picture's diagonal.
const FARTHEST_FROM_CORNERS: f32 = 0.15;
const CROP_HEIGHT_MM: f64 = 30.0;

/// The board lying on the belt, with the distances from its centre.
#[derive(Clone, Debug)]
pub struct Taped {
    pub view: BoardView,
    /// To the belt's edge on the side of nozzle 0.
    pub to_edge_mm: f64,
    pub to_end_mm: f64,
}

#[derive(Clone, Debug)]
pub struct Survey {
    pub picture_px: [f64; 2],
    pub board: Chessboard,
    pub belt_width_mm: f64,
    /// At a slant, all over the picture. Parts of the board will do.
    pub held: Vec<BoardView>,
    /// Whole, and moved downstream by the belt from each to the next.
    pub carried: Vec<BoardView>,
    /// Whole, and one near each edge.
    pub taped: [Taped; 2],
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub map: BeltMap,
    pub end_mm: f64,
    /// Each corner that was used, and how far it is from where the fit puts it.
    pub corners: Vec<(Pixel, f64)>,
    pub rms_px: f64,
    /// The standard deviation of the map's error where that is greatest, from the scatter of the corners alone.
    pub doubt_mm: f64,
    /// By how much the two taped places disagree with the map.
    pub tape_mm: f64,
}

impl Survey {
    const FEWEST_HELD: usize = 6;
    pub const SLANT_DEG: f64 = 15.0;
    /// Of the picture's shorter side.
    const LEAST_TRAVEL: f64 = 0.2;

    pub fn fit(&self) -> Result<Mapping, PoorFit> {
        self.check_views()?;
        let taped = self.taped.iter().map(|taped| &taped.view);
        let mut views: Vec<_> = self.held.iter().chain(&self.carried).chain(taped).cloned().collect();
        let unsolvable = || PoorFit("the views fit no camera; hold the board at more places and slants".into());
        let lens = LensFit::new(&mut views, self.picture_px).ok_or_else(unsolvable)?;
        let mount = MountFit::new(lens, &views, [self.held.len(), self.carried.len()], self.board);
        let errors_px = mount.errors_px();
        let rms_px = self.check_residuals(&errors_px, mount.mm_per_px())?;
        let (map, end_mm, tape_mm) = self.tie(&mount)?;

        self.check_cover(&map, &views)?;
        let rivals = mount.rivals(rms_px).filter(|_| map.is_sound()).ok_or_else(unsolvable)?;
        let (doubt_mm, Pixel { x, y }) = self.doubt(&map, &mount.camera(), &rivals);
        demand!(
            doubt_mm <= WORST_DOUBT_MM,
            "the map is uncertain by {doubt_mm:.1} mm near pixel {x:.0}, {y:.0}, and {WORST_DOUBT_MM} mm is allowed; \
             hold the board there too, out to the picture's edge, slant it more, or use the larger board"
        );
        let corners = views.iter().flat_map(BoardView::pixels).zip(errors_px.into_iter().flatten()).collect();
        Ok(Mapping { map, end_mm, corners, rms_px, doubt_mm, tape_mm })
    }

    /// Whether the belt has carried the board far enough to show its direction.
    pub fn is_carried_far_enough(carried: &[BoardView], [width_px, height_px]: [f64; 2]) -> bool {
        let [first, .., last] = carried else { return false };
        f64::from(first.middle().distance_px(last.middle())) >= Self::LEAST_TRAVEL * width_px.min(height_px)
    }

    /// Only slanted views show the focal length.
    pub fn check_slants(held: &[BoardView]) -> Result<(), PoorFit> {
        let slanted = held.iter().filter(|view| view.tilt_deg() >= Self::SLANT_DEG).count();
        demand!(
            slanted >= Self::FEWEST_HELD,
            "the board is at a slant in only {slanted} views, and {} are needed; hold it at about 30°, leaning a \
             different way each time",
            Self::FEWEST_HELD
        );
        Ok(())
    }

    fn check_views(&self) -> Result<(), PoorFit> {
        Self::check_slants(&self.held)?;
        demand!(
            self.carried.iter().chain(self.taped.iter().map(|taped| &taped.view)).all(|view| view.is_whole),
            "the whole board must show while it lies on the belt"
        );
        demand!(
            Self::is_carried_far_enough(&self.carried, self.picture_px),
            "the belt must carry the board over at least a fifth of the picture, to show which way it runs"
        );
        Ok(())
    }

    fn check_residuals(&self, errors_px: &[Vec<f64>], mm_per_px: f64) -> Result<f64, PoorFit> {
        let views = errors_px.iter().map(|errors| rms(errors.iter().copied()) * mm_per_px).enumerate();
        let (worst, worst_mm) = views.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let (held, carried) = (self.held.len(), self.carried.len());
        let (kind, number, advice) = if worst < held {
            ("held", worst, "glue the sheet to a stiffer plate, hold it still, and check the focus")
        } else if worst < held + carried {
            ("carried", worst - held, "the board must lie flat, and only the belt may move it")
        } else {
            ("taped", worst - held - carried, "the board must lie flat on the belt")
        };
        let rms_px = rms(errors_px.iter().flatten().copied());
        demand!(
            rms_px * mm_per_px <= WORST_RMS_MM && worst_mm <= WORST_VIEW_MM,
            "the corners miss the fit by {:.2} mm, and by {worst_mm:.2} mm in {kind} view {}; {WORST_RMS_MM} and \
             {WORST_VIEW_MM} mm are allowed. To mend it, {advice}",
            rms_px * mm_per_px,
            number + 1
        );
        Ok(rms_px)
    }

    /// The map and the belt's end, with the disagreement between the two taped places.
    fn tie(&self, mount: &MountFit) -> Result<(BeltMap, f64, f64), PoorFit> {
        let (camera, [first, second]) = (mount.camera(), &self.taped);
        let Optics { tilt_along_deg, tilt_across_deg, turn_deg, .. } = camera.optics;
        let tilt_deg = tilt_along_deg.hypot(tilt_across_deg);
        demand!(
            tilt_deg <= WORST_TILT_DEG && turn_deg.abs() <= WORST_TURN_DEG,
            "the camera is tilted by {tilt_deg:.0}° and turned by {:.0}° from the belt's direction; mount it within \
             {WORST_TILT_DEG}° and {WORST_TURN_DEG}°",
            turn_deg.abs()
        );
        let across = |taped: &Taped| camera.on_belt(taped.view.middle().vector(), 0.0).x;
        let taped_apart_mm = second.to_edge_mm - first.to_edge_mm;
        demand!(
            taped_apart_mm.abs() >= 0.15 * self.belt_width_mm,
            "the two taped places are only {:.0} mm apart across the belt; lay the board near one edge and then near \
             the other, and measure both times from the edge on the side of nozzle 0",
            taped_apart_mm.abs()
        );
        let mirrored = (across(second) - across(first)) * taped_apart_mm < 0.0;
        let side = if mirrored { -1.0 } else { 1.0 };
        let optics = Optics { tilt_across_deg: side * tilt_across_deg, turn_deg: side * turn_deg, ..camera.optics };
        let [width_px, height_px] = self.picture_px.map(|side| side as f32);
        let (mm_per_px, belt_runs) = (mount.mm_per_px() as f32, mount.belt_runs);
        let straight = StraightMap { width_px, height_px, mm_per_px, belt_runs, mirrored, margin_mm: 0.0 };

        let from_side = BeltMap::new(straight, Some(optics));
        let [a, b] = [first, second].map(|taped| {
            board_centre(&taped.view, &from_side, &self.board).0.vector()
                + Vector2::new(-taped.to_edge_mm, taped.to_end_mm)
        });
        let (apart, [margin_mm, end_mm]) = ((a - b).abs(), ((a + b) / 2.0).into());
        demand!(
            apart.x <= WORST_TAPE_MM,
            "the two distances to the belt's edge disagree with the pictures by {:.1} mm, and {WORST_TAPE_MM} mm is \
             allowed; measure both from the edge on the side of nozzle 0, and check the length of the board's bar",
            apart.x
        );
        demand!(
            apart.y <= WORST_TAPE_MM,
            "the two distances to the belt's end disagree with the pictures by {:.1} mm, and {WORST_TAPE_MM} mm is \
             allowed; measure along the belt to above the end roller's axle, and run the belt only forward",
            apart.y
        );
        Ok((BeltMap::new(StraightMap { margin_mm: margin_mm as f32, ..straight }, Some(optics)), end_mm, apart.max()))
    }

    /// Far from every corner, the lens is a guess, however well the corners fit.
    fn check_cover(&self, map: &BeltMap, views: &[BoardView]) -> Result<(), PoorFit> {
        let reach_px = FARTHEST_FROM_CORNERS * self.picture_px[0].hypot(self.picture_px[1]) as f32;
        let is_bare =
            |at: &Pixel| views.iter().flat_map(BoardView::pixels).all(|seen| seen.distance_px(*at) > reach_px);
        self.belt_pixels(map).find(is_bare).map_or(Ok(()), |Pixel { x, y }| {
            Err(PoorFit(format!("no view has the board near pixel {x:.0}, {y:.0}; hold the board there too")))
        })
    }

    fn belt_pixels(&self, map: &BeltMap) -> impl Iterator<Item = Pixel> {
        map.lattice(24).filter(|pixel| (0.0..=self.belt_width_mm).contains(&map.to_belt(*pixel).across_mm.into()))
    }

    /// The greatest over the belt, and where it is. The tape pins the map at its two places.
    fn doubt(&self, map: &BeltMap, camera: &Perspective, rivals: &[Perspective]) -> (f64, Pixel) {
        let pins = self.taped.each_ref().map(|taped| taped.view.middle().vector());
        let place = |camera: &Perspective, pixel: Pixel| {
            let pinned: Vector2<f64> = pins.iter().map(|&pin| camera.on_belt(pin, self.board.thickness_mm)).sum();
            camera.on_belt(pixel.vector(), CROP_HEIGHT_MM) - pinned / 2.0
        };
        let doubt = |pixel| {
            let shifts = rivals.iter().map(|rival| (place(rival, pixel) - place(camera, pixel)).norm_squared());
            (shifts.sum::<f64>().sqrt(), pixel)
        };
        self.belt_pixels(map).map(doubt).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }
}
