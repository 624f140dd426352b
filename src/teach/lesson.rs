//! All that can be learnt from a user's recordings, and the scenes that are made of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::batch::{Batch, largest_diameter_px};
use super::dice;
use super::find::{Finder, Shot};
use super::footage::Footage;
use super::scenes::Mixer;
use super::strays::mark_strays;
use crate::dataset::{Dataset, Format, Writer};
use crate::domain::{Class, Picture, Role, Size};
use crate::files;
use crate::vision::Letterbox;

const MOST_CLASSES: usize = 8;
/// Of each batch. A longer one is thinned.
const MOST_PICTURES: usize = 160;
const MOST_EMPTY_PICTURES: usize = 100;
const LEAST_EMPTY_PICTURES: usize = 5;
const LEAST_OBJECTS: usize = 40;
/// The network's sides are multiples of this.
const STRIDE_PX: usize = 32;
/// A training scene is only a piece of a picture, as the network learns as much from each object and far sooner.
const SCENE_PX: Size = Size::new(256, 192);
const SCENE_DIAMETERS: f32 = 5.0;
const MOST_INPUT: Size = Size::new(1280, 960);
const JPEG_QUALITY: u8 = 95;

pub struct Sources {
    pub empty: PathBuf,
    pub batches: Vec<(Class, PathBuf)>,
}

pub struct Lesson {
    /// The network's input.
    pub input: Size,
    /// The empty belt, as the network sees it.
    belts: Vec<Picture>,
    /// Pictures of the empty belt that had something on them, and were left out.
    pub unclean_belts: usize,
    pub(super) batches: Vec<Batch>,
    pub(super) seed: u64,
}

impl Sources {
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.batches.iter().map(|(_, folder)| folder).chain([&self.empty])
    }

    fn open(&self) -> Result<(Footage, Vec<Footage>)> {
        let has = |role| self.batches.iter().any(|(class, _)| class.role == role);
        ensure!(
            has(Role::Keep) && has(Role::Eject),
            "it takes a batch to keep and a batch to eject, such as potato and stone"
        );
        ensure!(
            self.batches.len() <= MOST_CLASSES,
            "there are {} classes, and the limit is {MOST_CLASSES}",
            self.batches.len()
        );
        let empty = Footage::open(&self.empty)?.thinned(MOST_EMPTY_PICTURES);
        ensure!(
            empty.pictures.len() >= LEAST_EMPTY_PICTURES,
            "{} has {} pictures of the empty belt, and it takes {LEAST_EMPTY_PICTURES}; record a whole turn of the running belt",
            self.empty.display(),
            empty.pictures.len()
        );
        let open = |(index, (class, folder)): (usize, &(Class, PathBuf))| {
            let (earlier, name) = (&self.batches[..index], folder.display());
            ensure!(
                earlier.iter().all(|(other, _)| other.name != class.name),
                "there are two batches of `{}`",
                class.name
            );
            let is_taken = files::is_one_of(folder, earlier.iter().map(|(_, other)| other).chain([&self.empty]));
            ensure!(!is_taken, "{name} is named twice; the empty belt and each class need a recording of their own");
            let batch = Footage::open(folder)?.thinned(MOST_PICTURES);
            ensure!(
                batch.size == empty.size,
                "the pictures of {name} are {}, but those of {} are {}; all must come from one camera",
                batch.size,
                self.empty.display(),
                empty.size
            );
            Ok(batch)
        };
        let batches = self.batches.iter().enumerate().map(open).collect::<Result<_>>()?;
        Ok((empty, batches))
    }
}

impl Lesson {
    /// `input_for` gives the network's input for the camera's size.
    pub fn gather(sources: &Sources, input_for: impl FnOnce(Size) -> Size, seed: u64) -> Result<Self> {
        let (empty, footage) = sources.open()?;
        let input = input_for(empty.size);
        ensure!(
            input.width.is_multiple_of(STRIDE_PX) && input.height.is_multiple_of(STRIDE_PX),
            "the input is {input}, and each side must be a multiple of {STRIDE_PX}"
        );
        ensure!(input.area() <= MOST_INPUT.area(), "the input is {input}, and the limit is the area of {MOST_INPUT}");
        let shortest_px = empty.size.width.min(empty.size.height) as f64 * Letterbox::scale_of(empty.size, input);
        ensure!(
            shortest_px >= 2.0 * STRIDE_PX as f64,
            "pictures of {} leave a side under 64 pixels in an input of {input}",
            empty.size
        );
        let shoot = |footage: &Footage| Shot::all(footage.read_fitted(input)?, input);
        let (belts, loaded) = (shoot(&empty)?, footage.iter().map(shoot).collect::<Result<Vec<_>>>()?);
        let finder = Finder::learn(&belts, &loaded, seed)?.context(
            "no object was found in any batch; check that the recordings show the crop, sharp and well lit, and that the empty one does not",
        )?;

        let is_clean = belts.par_iter().map(|belt| Ok(finder.find(belt)?.blobs.iter().all(|blob| !blob.is_clear)));
        let is_clean = is_clean.collect::<Result<Vec<_>>>()?;
        let clean = is_clean.iter().filter(|&&is_clean| is_clean).count();
        // What shows in most of them is part of the machine, and a model must learn to pass it by.
        let keeps_all = clean < LEAST_EMPTY_PICTURES.max(belts.len() / 2);
        let belts: Vec<_> = belts
            .into_iter()
            .zip(is_clean)
            .filter(|(_, is_clean)| keeps_all || *is_clean)
            .map(|(belt, _)| belt.picture)
            .collect();

        let cut = |(((class, _), footage), shots): ((&(Class, _), _), Vec<_>)| {
            Batch::cut(class.clone(), footage, &shots, &finder, seed)
        };
        let batches = sources.batches.iter().zip(footage).zip(loaded).map(cut).collect::<Result<_>>()?;
        let mut lesson = Self { input, unclean_belts: empty.pictures.len() - belts.len(), belts, batches, seed };
        if lesson.check().is_ok() {
            mark_strays(&mut lesson.batches, seed)?;
        }
        Ok(lesson)
    }

    /// Refuses a batch that is too small to teach from.
    pub fn check(&self) -> Result<()> {
        for batch in &self.batches {
            let (sound, found, held_out) = (batch.sound().count(), batch.specimens.len(), batch.held_out());
            if sound >= LEAST_OBJECTS && (1..sound).contains(&held_out) {
                continue;
            }
            let advice = match found {
                0 => "check that it is the right recording, and that the empty belt's has none of this class on it",
                _ if 2 * sound < found => {
                    "spread them in one layer, in the light and on the belt of the empty recording"
                }
                _ => "record a larger batch, or the same one several times over",
            };
            let (folder, class) = (batch.folder.display(), &batch.class.name);
            bail!(
                "{folder} has {sound} usable objects of `{class}`, of {found} found, and it takes {LEAST_OBJECTS}; {advice}"
            );
        }
        Ok(())
    }

    /// The size of a training scene. The objects in one have the size that they have in [`Self::input`].
    pub fn scene_size(&self) -> Size {
        let (belt, least_px) =
            (Size::of(&self.belts[0]), (SCENE_DIAMETERS * largest_diameter_px(&self.batches)) as usize);
        let side =
            |usual: usize, most: usize| usual.max(least_px).next_multiple_of(STRIDE_PX).min(most - most % STRIDE_PX);
        Size::new(side(SCENE_PX.width, belt.width), side(SCENE_PX.height, belt.height))
    }

    /// The last fifth of the empty belt is held out too.
    pub(super) fn mixer(&self, held_out: bool) -> Mixer<'_> {
        let (training, tuning) = self.belts.split_at(self.belts.len() * 4 / 5);
        let (belts, size) = if held_out { (tuning, Size::of(&tuning[0])) } else { (training, self.scene_size()) };
        Mixer::new(belts, &self.batches, held_out, size)
    }

    pub fn write_training_scenes(&self, folder: &Path, count: usize) -> Result<Dataset> {
        self.write_scenes(folder, "train", &self.mixer(false), count)
    }

    /// Whole pictures, of the held-out objects alone.
    pub fn write_tuning_scenes(&self, folder: &Path) -> Result<Dataset> {
        const ROOM_FOR_OBJECTS: f32 = 20_000.0;
        let mixer = self.mixer(true);
        self.write_scenes(folder, "val", &mixer, ((ROOM_FOR_OBJECTS / mixer.room()) as usize).clamp(40, 2000))
    }

    fn write_scenes(&self, folder: &Path, split: &str, mixer: &Mixer, count: usize) -> Result<Dataset> {
        let writer =
            Writer::create(folder, Format::Voc, self.batches.iter().map(|batch| batch.class.name.clone()).collect())?;
        (0..count).into_par_iter().try_for_each(|index| {
            let (picture, labels) = mixer.scene(&mut dice(self.seed, split, index as u64));
            writer.add_picture(&format!("{index:06}"), split, &picture, JPEG_QUALITY, &labels)
        })?;
        writer.finish()?;
        Dataset::open(folder)
    }
}
