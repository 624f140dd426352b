//! Picks the pictures that a model would learn most from, were their labels corrected.

use anyhow::Result;
use serde::Serialize;

use super::follow::{Follower, Sighting};
use super::footage::Footage;
use crate::domain::{Class, Detection, Picture};

/// The least score of a box that counts here. It is low, as a box is easier to delete than to draw.
pub const LEAST_MINED_SCORE: f32 = 0.15;
/// A look is uncertain if its class leads the other role's, or nothing, by less than this.
const CLEAR_LEAD: f32 = 0.5;
/// A look must have this score to dispute another.
const CONFIDENT: f32 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    /// The model is unsure in this picture.
    Uncertain,
    /// It gives the object another class in another picture.
    Disputed,
}

pub struct Pick {
    /// Its number in the footage.
    pub picture: usize,
    /// With a reason where the picture was picked for that object.
    pub detections: Vec<(Detection, Option<Reason>)>,
}

struct Look {
    detection: Detection,
    /// None at the picture's edge, where doubt is only natural.
    object: Option<usize>,
}

/// At most `most` pictures, the most useful first. No object is the reason for two of them.
pub fn mine(
    footage: &Footage,
    classes: &[Class],
    most: usize,
    mut detect: impl FnMut(&Picture) -> Result<Vec<Detection>>,
) -> Result<Vec<Pick>> {
    let (mut follower, mut pictures) = (Follower::default(), Vec::new());
    for index in 0..footage.pictures.len() {
        let picture = footage.read(index)?;
        let detections = detect(&picture)?;
        let sightings: Vec<_> = detections.iter().map(|found| Sighting::whole(&picture, found.bounds)).collect();
        let mut objects = follower.follow(sightings.iter().flatten().copied().collect()).iter().copied();
        let look =
            |(detection, sighting): (_, Option<_>)| Look { detection, object: sighting.and_then(|_| objects.next()) };
        pictures.push(detections.into_iter().zip(sightings).map(look).collect::<Vec<_>>());
    }

    // For each object, the sum of its confident looks' scores in each class.
    let mut votes = vec![vec![0.0; classes.len()]; follower.objects];
    for Look { detection, object } in pictures.iter().flatten().filter(|look| look.detection.score >= CONFIDENT) {
        object.iter().for_each(|&object| votes[object][detection.class_id] += detection.score);
    }
    let doubts: Vec<Vec<_>> = (pictures.iter())
        .map(|looks| looks.iter().map(|look| doubt(&look.detection, &votes[look.object?], classes)).collect())
        .collect();
    let (mut is_shown, mut picks) = (vec![false; follower.objects], Vec::new());
    while picks.len() < most {
        let news = |picture: usize| {
            let looks = pictures[picture].iter().zip(&doubts[picture]);
            looks.map(|(look, doubt)| doubt.filter(|_| look.object.is_some_and(|object| !is_shown[object])))
        };
        let worths =
            (0..pictures.len()).map(|picture| (picture, news(picture).flatten().map(|(_, worth)| worth).sum::<f32>()));
        let Some((picture, _)) = worths.filter(|(_, worth)| *worth > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)) else {
            break;
        };
        let reasons = news(picture).map(|doubt| doubt.map(|(reason, _)| reason));
        let detections = pictures[picture].iter().map(|look| look.detection.clone()).zip(reasons).collect();
        pictures[picture].iter().filter_map(|look| look.object).for_each(|object| is_shown[object] = true);
        picks.push(Pick { picture, detections });
    }
    Ok(picks)
}

/// Why a look is worth correcting, and how much. A look that its object's others outvote is worth most.
fn doubt(look: &Detection, votes: &[f32], classes: &[Class]) -> Option<(Reason, f32)> {
    let is_rival = |class: usize| classes[class].role != classes[look.class_id].role;
    let rival_score = (look.class_scores.iter().enumerate())
        .filter(|(class, _)| is_rival(*class))
        .fold(0.0, |best, (_, &score)| score.max(best));
    let against = |class: usize| {
        votes[class] / (votes[class] + votes[look.class_id]).max(CONFIDENT) * if is_rival(class) { 4.0 } else { 0.5 }
    };
    let dispute = (0..classes.len()).filter(|&class| class != look.class_id).map(against).fold(0.0, f32::max);
    let uncertainty = 1.0 - (look.score - rival_score) / CLEAR_LEAD;
    let worst = if dispute > uncertainty { (Reason::Disputed, dispute) } else { (Reason::Uncertain, uncertainty) };
    (worst.1 > 0.0).then_some(worst)
}
