//! Shows the trained model each held-out object by itself.

use anyhow::Result;

use super::Lesson;
use super::batch::{Doubt, Mistake};
use super::cut_out::CutOut;
use crate::domain::Role;
use crate::net::Hardware;
use crate::vision::{Detector, DetectorOptions, Model};

const LEAST_SCORE: f32 = 0.3;
/// A held-out potato that scores this as an impurity is more likely a stray than a potato. No useful
/// threshold would keep it, and trying to would spoil the tuning.
const CONTESTED: f32 = 0.75;
/// One in so many may be contested. With more, the model is at fault.
const CONTESTED_ONE_IN: usize = 50;

impl Lesson {
    /// Notes the objects that it gives the other role in any view, and sets the contested ones aside.
    pub(super) fn examine(&mut self, model: &Model, hardware: &Hardware) -> Result<()> {
        let (size, confidence) = (Some(self.scene_size()), Some(LEAST_SCORE));
        let options = DetectorOptions { size, confidence, threads: Some(1), ..Default::default() };
        let (mut detector, mixer) = (Detector::on(hardware.clone(), model, &options)?, self.mixer(false));
        let mut mistakes = Vec::new();
        for (class, batch) in self.batches.iter().enumerate() {
            let mut mistake_in = |view: &CutOut| -> Result<Option<Mistake>> {
                let (picture, bounds) = mixer.portrait(view);
                let found = detector.detect(&picture)?.into_iter().find(|found| found.bounds.iou(bounds) > 0.5);
                let wrong = found.filter(|found| model.classes[found.class_id].role != batch.class.role);
                Ok(wrong.map(|found| Mistake { like: found.class_id, score: found.score }))
            };
            for (number, one) in batch.specimens.iter().enumerate() {
                if one.is_held_out && one.doubt.is_none() {
                    let all = one.views.iter().map(&mut mistake_in).collect::<Result<Vec<_>>>()?;
                    let wrong = all.into_iter().enumerate().filter_map(|(view, mistake)| Some((view, mistake?)));
                    let worst = wrong.max_by(|a, b| a.1.score.total_cmp(&b.1.score));
                    mistakes.extend(worst.map(|(view, mistake)| (class, number, mistake, view)));
                }
            }
        }
        mistakes.sort_by(|a, b| b.2.score.total_cmp(&a.2.score));
        let mut allowed: Vec<_> = self.batches.iter().map(|batch| batch.held_out() / CONTESTED_ONE_IN).collect();
        for (class, number, mistake, view) in mistakes {
            let batch = &mut self.batches[class];
            // The page shows the first.
            batch.specimens[number].views.swap(0, view);
            batch.specimens[number].mistake = Some(mistake);
            if batch.class.role == Role::Keep && mistake.score >= CONTESTED && allowed[class] > 0 {
                batch.specimens[number].doubt = Some(Doubt::Contested);
                allowed[class] -= 1;
            }
        }
        Ok(())
    }
}
