use image::{Rgba, RgbaImage};

use super::body::Painter;
use super::layer::Layer;
use super::light::Light;
use super::skin::ROCKS;
use super::soil::Soil;
use super::*;
use crate::domain::{PixelBox, Size};
use crate::sim::dice::Dice;

const SIZE: Size = Size::new(160, 128);

fn folder_of_discs(names: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let disc = RgbaImage::from_fn(40, 30, |x, y| {
        Rgba([200, 40, 200, if (x as f32 - 20.0).hypot(y as f32 - 15.0) < 14.0 { 255 } else { 0 }])
    });
    for name in names {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        disc.save(path).unwrap();
    }
    folder
}

#[test]
fn a_scene_depends_on_its_seed_and_index_alone() {
    let picture = |seed, index| random_scene(seed, index, SIZE, &CutOuts::default()).picture;
    assert_eq!(picture(1, 7), picture(1, 7));
    assert_ne!(picture(1, 7), picture(2, 7));
    assert_ne!(picture(1, 7), picture(1, 8));
}

#[test]
fn labels_lie_in_the_picture_and_size_does_not_tell_the_class() {
    let mut sides = [Vec::new(), Vec::new(), Vec::new()];
    for label in (0..60).flat_map(|index| random_scene(3, index, SIZE, &CutOuts::default()).labels) {
        assert_eq!(label.bounds, label.bounds.clipped(SIZE));
        sides[label.class_id].push(label.bounds.area().sqrt());
    }
    let [potato, clod, stone] = sides.map(|mut sides| {
        sides.sort_by(f32::total_cmp);
        sides[sides.len() / 2]
    });
    assert!((clod / potato - 1.0).abs() < 0.1 && (stone / potato - 1.0).abs() < 0.1, "{potato} {clod} {stone}");
}

#[test]
fn a_box_hugs_its_object_whether_drawn_or_photographed() {
    let folder = folder_of_discs(&["potato/a.png", "stone/a.png"]);
    let cut_outs = &CutOuts::load(folder.path(), &[]).unwrap();
    let dice = &mut Dice::new(5, 0);
    for kind in Kind::ALL.repeat(10) {
        let light = Light { shadow_darkness: 0.0, ..Light::random(dice) };
        let painter =
            Painter { soil: Soil::random(dice), light, variety: None, rocks: &ROCKS, cut_outs, photo_share: 0.5 };
        let (mut canvas, shape) = (Layer::clear(SIZE), Ellipse::random(dice, 50.0));
        let stated = painter.paint(dice, kind, shape).lay_on(&mut canvas, [80.0, 64.0]);
        let mut seen = PixelBox::around(80.0, 64.0, 0.0, 0.0);
        for (index, _) in canvas.pixels.iter().enumerate().filter(|(_, pixel)| pixel.opacity() > 0.4) {
            let (x, y) = ((index % SIZE.width) as f32, (index / SIZE.width) as f32);
            seen = PixelBox::new(seen.x0.min(x), seen.y0.min(y), seen.x1.max(x + 1.0), seen.y1.max(y + 1.0));
        }
        assert!(stated.iou(seen) > 0.9, "{kind:?}: {stated:?} against {seen:?}");
    }
}

#[test]
fn holding_out_drops_whole_photos_and_refuses_a_name_that_matches_none() {
    let folder = folder_of_discs(&["potato/p1-0.png", "potato/p1-1.png", "potato/p10-0.png", "stone/p1-0.png"]);
    let load = |name: &str| CutOuts::load(folder.path(), &[name.to_owned()]);
    let kept = load("potato/p1").unwrap();
    assert_eq!(Kind::ALL.map(|kind| kept.of(kind).len()), [1, 0, 1]);
    assert!(load("potato/p2").err().unwrap().to_string().contains("`potato/p2`"));
}
