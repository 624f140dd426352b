//! What the looks at an object say that it is.

use super::CropSettings;
use crate::domain::{Class, Detection, Role};

/// Scores below this say nothing. It also bounds the say of one over-confident look.
const SCORE_FLOOR: f32 = 0.01;
/// With only a best class to go by, its score is read as a probability within these bounds.
const LONE_SCORE_RANGE: (f32, f32) = (0.52, 0.95);
/// Every object starts with this much evidence for keeping it, which tells when looks are few.
const BENEFIT_OF_DOUBT: f32 = 0.5;

/// The evidence that an object needs to be ejected, at sensitivities 0, 50 and 100.
const THRESHOLDS: [f32; 3] = [3.0, 0.0, -1.5];

pub fn threshold(sensitivity: f32) -> f32 {
    let [cautious, usual, eager] = THRESHOLDS;
    let (end, distance) = if sensitivity < 50.0 { (cautious, 50.0 - sensitivity) } else { (eager, sensitivity - 50.0) };
    usual + (end - usual) * distance / 50.0
}

/// The scores given to the classes of one role, and those scores times the classes' densities.
#[derive(Clone, Copy, Debug, Default)]
struct Vote {
    score: f32,
    density: f32,
}

impl Vote {
    fn add(&mut self, score: f32, density: f32) {
        self.score += score;
        self.density += density;
    }
}

/// What one look says.
#[derive(Clone, Copy, Debug)]
pub struct Opinion {
    /// Positive for an impurity.
    pub log_odds: f32,
    /// That something is there at all.
    pub confidence: f32,
    /// Indexed by role.
    votes: [Vote; 2],
}

/// The role and density of each of a model's classes.
pub struct ClassTable(Vec<(Role, f32)>);

impl ClassTable {
    pub fn new(classes: &[Class], crop: &CropSettings) -> Self {
        Self(classes.iter().map(|class| (class.role, crop.density_of(class))).collect())
    }

    pub fn knows(&self, detection: &Detection) -> bool {
        detection.class_id < self.0.len() && [0, self.0.len()].contains(&detection.class_scores.len())
    }

    pub fn opinion(&self, detection: &Detection) -> Opinion {
        let mut votes = [Vote::default(); 2];
        let mut vote = |class_id: usize, score: f32| {
            let ((role, density), score) = (self.0[class_id], score.clamp(0.0, 1.0));
            votes[role as usize].add(score, score * density);
        };
        let log_odds = if detection.class_scores.is_empty() {
            vote(detection.class_id, detection.score);
            let chance = detection.score.clamp(LONE_SCORE_RANGE.0, LONE_SCORE_RANGE.1);
            let sign = if self.0[detection.class_id].0 == Role::Eject { 1.0 } else { -1.0 };
            sign * (chance / (1.0 - chance)).ln()
        } else {
            detection.class_scores.iter().enumerate().for_each(|(class_id, &score)| vote(class_id, score));
            ((votes[Role::Eject as usize].score + SCORE_FLOOR) / (votes[Role::Keep as usize].score + SCORE_FLOOR)).ln()
        };
        Opinion { log_odds, confidence: (votes[0].score + votes[1].score).min(1.0), votes }
    }
}

/// The opinions of all looks. They are averaged, not summed: a network that is wrong about an object stays wrong.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    weight: f32,
    log_odds: f32,
    confidence: f32,
    votes: [Vote; 2],
}

impl Evidence {
    pub fn add(&mut self, opinion: &Opinion, weight: f32) {
        self.weight += weight;
        self.log_odds += weight * opinion.log_odds;
        self.confidence += weight * opinion.confidence;
        for (sum, vote) in self.votes.iter_mut().zip(opinion.votes) {
            sum.add(weight * vote.score, weight * vote.density);
        }
    }

    pub fn log_odds(&self) -> f32 {
        (self.log_odds - BENEFIT_OF_DOUBT) / self.weight
    }

    pub fn confidence(&self) -> f32 {
        self.confidence / self.weight
    }

    /// The object's density if it has this role; `None` if no look gave the role a score.
    pub fn density_g_ml(&self, role: Role) -> Option<f32> {
        let vote = self.votes[role as usize];
        (vote.score > 1e-6).then(|| vote.density / vote.score)
    }
}
