use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use potato_sorter::domain::Picture;
use potato_sorter::drivers::camera::{Damaged, Ended};
use potato_sorter::files::write_picture;
use tempfile::tempdir;

use crate::{HandClock, assert_fails, next, open, rig};

fn save(folder: &Path, name: &str, grey: u8) {
    write_picture(&folder.join("belt").join(name), &Picture::from_pixel(640, 480, [grey; 3].into())).unwrap();
}

#[test]
fn pictures_come_in_natural_order_when_the_clock_says_and_then_end() {
    let (folder, clock) = (tempdir().unwrap(), Arc::new(HandClock::default()));
    for (name, grey) in [("shot 10.BMP", 30), ("shot 9.png", 20), ("shot 1.JPG", 10), ("._shot 1.jpg", 99)] {
        save(folder.path(), name, grey);
    }
    fs::write(folder.path().join("belt/notes.txt"), "wet soil").unwrap();
    let mut camera = open(&rig(folder.path(), "folder = 'belt'").unwrap(), clock.clone()).unwrap();
    for (due_us, grey) in [(5_000, 10), (23_182, 20), (41_364, 30)] {
        if grey > 10 {
            clock.set(due_us - 1);
            assert!(camera.next_frame(Duration::from_millis(30)).unwrap().is_none());
        }
        clock.set(due_us);
        let frame = next(&mut *camera);
        assert_eq!((frame.exposure_us, frame.develop().unwrap()[(7, 7)].0), (due_us, [grey; 3]));
    }
    for _ in 0..2 {
        assert!(camera.next_frame(Duration::ZERO).err().unwrap().is::<Ended>());
    }
}

#[test]
fn a_repeating_folder_keeps_its_beat_over_damaged_pictures() {
    let (folder, clock) = (tempdir().unwrap(), Arc::new(HandClock::default()));
    for name in ["0.png", "1.jpg", "2.png"] {
        save(folder.path(), name, 50);
    }
    let [cut, scratched] = ["belt/1.jpg", "belt/2.png"].map(|name| folder.path().join(name));
    fs::write(&cut, &fs::read(&cut).unwrap()[..900]).unwrap();
    let mut bytes = fs::read(&scratched).unwrap();
    bytes[200..260].fill(0xff);
    fs::write(&scratched, bytes).unwrap();
    let mut camera = open(&rig(folder.path(), "folder = 'belt'\nrepeat = true").unwrap(), clock.clone()).unwrap();
    assert_eq!(next(&mut *camera).exposure_us, 0);
    clock.set(1_000_000);
    let frames = [(); 4].map(|()| next(&mut *camera));
    assert_eq!(frames.each_ref().map(|frame| frame.exposure_us), [36_364, 54_545, 90_909, 109_090]);
    assert_eq!(
        frames.map(|frame| frame.develop().is_err_and(|error| error.is::<Damaged>())),
        [true, false, true, false]
    );
    assert_eq!(camera.describe().damaged_frames, 2);
}

#[test]
fn a_missing_or_empty_folder_and_a_picture_of_another_size_are_named() {
    let (folder, clock) = (tempdir().unwrap(), Arc::new(HandClock::default()));
    let config = rig(folder.path(), "folder = 'belt'").unwrap();
    assert_fails(open(&config, clock.clone()), "belt: No such file");
    fs::create_dir(folder.path().join("belt")).unwrap();
    assert_fails(open(&config, clock.clone()), "holds no JPEG, PNG or BMP file");

    let wrong_size = "2.png: its size is 64x48, but `camera.size` is 640x480";
    write_picture(&folder.path().join("belt/2.png"), &Picture::new(64, 48)).unwrap();
    assert_fails(open(&config, clock.clone()), wrong_size);
    save(folder.path(), "1.png", 0);
    let mut camera = open(&config, clock).unwrap();
    next(&mut *camera);
    assert_fails(camera.next_frame(Duration::ZERO), wrong_size);
}
