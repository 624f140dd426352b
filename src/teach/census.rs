//! How many objects each batch gave, and what a user should know of that.

use std::fmt;

use serde::Serialize;

use super::Lesson;
use super::batch::{Batch, Doubt};
use crate::domain::{Class, Role};
use crate::eval::TextTable;

/// With none of so many lost, the upper end of PMR's interval is just under 1%.
const TELLING_POTATOES: usize = 368;
const SMALL_OBJECT_PX: f32 = 16.0;

#[derive(Serialize)]
pub struct Census {
    batches: Vec<BatchCensus>,
    pub(super) cautions: Vec<String>,
}

#[derive(Serialize)]
struct BatchCensus {
    #[serde(flatten)]
    class: Class,
    pictures: usize,
    objects: usize,
    trained_on: usize,
    held_out: usize,
    doubtful: usize,
    strays: usize,
}

impl Lesson {
    pub fn census(&self) -> Census {
        let batches: Vec<_> = self.batches.iter().map(BatchCensus::of).collect();
        let mut cautions = Vec::new();
        for (batch, BatchCensus { class: Class { name, .. }, objects, doubtful, strays, .. }) in
            self.batches.iter().zip(&batches)
        {
            if 15 * strays > *objects {
                cautions.push(format!("Much of `{name}` looks like another class. Check that it is the right batch."));
            }
            if 4 * doubtful > *objects {
                cautions.push(format!(
                    "Over a quarter of `{name}` is doubtful. Spread it thinner, in the light of the empty belt."
                ));
            }
            let contested = batch.specimens.iter().filter(|one| one.doubt == Some(Doubt::Contested)).count();
            if contested > 0 {
                cautions.push(format!(
                    "The model is sure that {contested} of {} held-out `{name}` are impurities, so they count as \
                     strays. Look at them on the page: if they are crop, it loses that share besides its PMR.",
                    contested + batch.held_out()
                ));
            }
            if *objects > 0 && batch.diameter_px < SMALL_OBJECT_PX {
                cautions.push(format!(
                    "The network sees `{name}` only {:.0} pixels across. Give a larger --size.",
                    batch.diameter_px
                ));
            }
        }
        if self.unclean_belts > 0 {
            cautions.push(format!(
                "{} pictures of the empty belt had something on them, and were left out.",
                self.unclean_belts
            ));
        }
        let held_out: usize =
            batches.iter().filter(|batch| batch.class.role == Role::Keep).map(|batch| batch.held_out).sum();
        if held_out < TELLING_POTATOES {
            cautions.push(format!(
                "Only {held_out} objects to keep are held out, and it takes {TELLING_POTATOES} to show a loss under 1%. \
                 Watch the ejected heap at first."
            ));
        }
        Census { batches, cautions }
    }
}

impl BatchCensus {
    fn of(batch: &Batch) -> Self {
        let strays = batch
            .specimens
            .iter()
            .filter(|one| matches!(one.doubt, Some(Doubt::Stray { .. } | Doubt::Contested)))
            .count();
        let (objects, sound, held_out) = (batch.specimens.len(), batch.sound().count(), batch.held_out());
        let (class, pictures) = (batch.class.clone(), batch.pictures.len());
        Self {
            class,
            pictures,
            objects,
            trained_on: sound - held_out,
            held_out,
            doubtful: objects - sound - strays,
            strays,
        }
    }
}

impl Census {
    pub(super) fn table(&self) -> TextTable {
        let mut table =
            TextTable::new(["Class", "Role", "Pictures", "Objects", "To train", "Held out", "Doubtful", "Strays"]);
        for BatchCensus { class, pictures, objects, trained_on, held_out, doubtful, strays } in &self.batches {
            let role = if class.role == Role::Keep { "keep" } else { "eject" };
            let counts = [pictures, objects, trained_on, held_out, doubtful, strays].map(usize::to_string);
            table.row([class.name.clone(), role.to_owned()].into_iter().chain(counts));
        }
        table
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.table())?;
        self.cautions.iter().try_for_each(|caution| write!(f, "\n{caution}"))
    }
}
