//! Where the camera is, from views of the board lying on the belt. The lens is refined with it.

use nalgebra::{Matrix3, Rotation2, Vector2, Vector3};

use super::bundle::{Errors, Unknowns};
use super::lens::{self, LensFit};
use crate::perspective::{Perspective, upright};
use crate::{BoardView, Chessboard, Direction, Optics};

/// Two tilts, the turn, the scale, and the line across the belt that the carried board keeps to. The lens follows.
const MOUNT_TERMS: usize = 5;

/// Views come in the order held, carried, taped. The origin is on the lens's axis, and nothing is mirrored.
pub struct MountFit<'a> {
    views: &'a [BoardView],
    board: Chessboard,
    pub belt_runs: Direction,
    /// A held view has its pose; a carried one its spin and its place along; a taped one its place across too.
    unknowns: Unknowns,
}

impl<'a> MountFit<'a> {
    pub fn new(lens: LensFit, views: &'a [BoardView], [held, carried]: [usize; 2], board: Chessboard) -> Self {
        let (optics, LensFit(Unknowns { shared: lens_terms, mut own })) = (lens.optics(), lens);
        let flat: Vec<_> = own[held..].iter().map(|own| lens::pose(own)).collect();
        let down = flat.iter().map(|(facing, _)| facing * Vector3::z()).sum::<Vector3<f64>>().normalize();
        let travel = flat[carried - 1].1 - flat[0].1;
        let along = (travel - down * travel.dot(&down)).normalize();
        let belt_runs = Direction::nearest(along.xy().into());
        let to_belt = Matrix3::from_columns(&[along.cross(&down), along, down]).transpose();
        let optics = optics.with_lean(to_belt * upright(belt_runs, false).transpose());
        let height_mm = flat[0].1.dot(&down) * board.square_mm() + board.thickness_mm;
        let mm_per_px = height_mm / down.z / optics.mean_focal_px();

        let (camera, mut line_mm) = (Perspective::new(optics, belt_runs, false, mm_per_px), 0.0);
        for (index, (view, own)) in views.iter().zip(&mut own).skip(held).enumerate() {
            let lying = view.affine(|pixel| camera.on_belt(pixel, board.thickness_mm));
            *own = vec![lying.m21.atan2(lying.m11), lying.m23];
            if index < carried { line_mm = lying.m13 } else { own.push(lying.m13) }
        }
        let mount = [optics.tilt_along_deg, optics.tilt_across_deg, optics.turn_deg, mm_per_px, line_mm];
        let mut unknowns = Unknowns { shared: [&mount[..], &lens_terms].concat(), own };
        unknowns.solve(&errors(views, board, belt_runs));
        Self { views, board, belt_runs, unknowns }
    }

    pub fn camera(&self) -> Perspective {
        camera(&self.unknowns.shared, self.belt_runs)
    }

    pub fn mm_per_px(&self) -> f64 {
        self.unknowns.shared[3]
    }

    /// For each view, how far each corner is from where the fit puts it.
    pub fn errors_px(&self) -> Vec<Vec<f64>> {
        let errors = errors(self.views, self.board, self.belt_runs);
        let of_view =
            |(view, own): (usize, &Vec<f64>)| lens::lengths(&errors(view, &self.unknowns.shared, own)).collect();
        self.unknowns.own.iter().enumerate().map(of_view).collect()
    }

    /// Cameras that explain the views almost as well: each is a standard deviation off in a way of its own.
    pub fn rivals(&self, rms_px: f64) -> Option<Vec<Perspective>> {
        let errors = errors(self.views, self.board, self.belt_runs);
        let deviations = self.unknowns.deviations(&errors, rms_px / 2f64.sqrt())?;
        Some(deviations.iter().map(|shared| camera(shared, self.belt_runs)).collect())
    }
}

fn camera(shared: &[f64], belt_runs: Direction) -> Perspective {
    let lens = lens::optics(&shared[MOUNT_TERMS..]);
    let optics = Optics { tilt_along_deg: shared[0], tilt_across_deg: shared[1], turn_deg: shared[2], ..lens };
    Perspective::new(optics, belt_runs, false, shared[3])
}

fn errors(views: &[BoardView], board: Chessboard, belt_runs: Direction) -> impl Errors {
    move |view: usize, shared: &[f64], own: &[f64]| {
        let (spin, along_mm, across_mm) = match *own {
            [spin, along_mm] => (spin, along_mm, shared[4]),
            [spin, along_mm, across_mm] => (spin, along_mm, across_mm),
            _ => return lens::held_misses(&views[view], &lens::optics(&shared[MOUNT_TERMS..]), own),
        };
        let (camera, to_mm) = (camera(shared, belt_runs), Rotation2::new(spin).into_inner() * board.square_mm());
        let centre = Vector2::new(across_mm, along_mm);
        lens::misses(&views[view], |squares| camera.in_picture(centre + to_mm * squares, board.thickness_mm))
    }
}
