//! Contrastive denoising: a DETR's decoder is also asked to mend spoilt labels, and to reject those spoilt too far.
//!
//! Matching is unsteady early in a run. These queries need none, so the decoder learns from the first step.

use rand::RngExt;

use super::loss::detr::in_shares;
use crate::domain::{Label, PixelBox, Size};
use crate::net::{Denoising, NoisyLabel};

/// The chance that a query's class is drawn afresh.
const RELABELLED: f64 = 0.25;

/// As many groups as make about `wanted` near copies of the busiest picture's labels. A group has a near copy of each
/// label and then, from its middle, a far one.
pub fn noisy_queries(
    labels: &[Vec<Label>],
    input: Size,
    classes: usize,
    wanted: usize,
    rng: &mut impl RngExt,
) -> Denoising {
    let most = labels.iter().map(Vec::len).max().unwrap_or(0).min(wanted);
    let groups = wanted.checked_div(most).unwrap_or(0);
    let mut queries = Vec::new();
    for labels in labels {
        for least_shift in [0.0, 0.5].repeat(groups) {
            queries.extend((0..most).map(|n| Some(spoilt(labels.get(n)?, input, classes, least_shift, rng))));
        }
    }
    Denoising { groups, group_len: 2 * most, queries }
}

/// Each near copy's place among a picture's queries, with its label.
pub fn answers<'a>(denoising: &Denoising, labels: &'a [Label]) -> impl Iterator<Item = (usize, &'a Label)> + use<'a> {
    let Denoising { groups, group_len, .. } = *denoising;
    (0..groups).flat_map(move |group| (group * group_len..).zip(labels).take(group_len / 2))
}

/// Each edge moves either way by `least_shift` of the box's side, and by up to a half more.
fn spoilt(label: &Label, input: Size, classes: usize, least_shift: f32, rng: &mut impl RngExt) -> NoisyLabel {
    let truth = label.bounds;
    let mut span = |edges: [f32; 2], limit: usize| {
        let [a, b] = edges.map(|edge| {
            let shift = (least_shift + rng.random_range(0.0..0.5)) * (edges[1] - edges[0]);
            (edge + if rng.random() { shift } else { -shift }).clamp(0.0, limit as f32)
        });
        (a.min(b), a.max(b))
    };
    let ((x0, x1), (y0, y1)) = (span([truth.x0, truth.x1], input.width), span([truth.y0, truth.y1], input.height));
    let class_id = if rng.random_bool(RELABELLED) { rng.random_range(0..classes) } else { label.class_id };
    NoisyLabel { class_id, bounds: in_shares(PixelBox::new(x0, y0, x1, y1), input) }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    const INPUT: Size = Size::new(200, 100);

    fn made(counts: &[usize], wanted: usize) -> (Vec<Vec<Label>>, Denoising) {
        let label = |n: usize| Label {
            bounds: PixelBox::around(60.0 + n as f32, 50.0, 20.0, 10.0),
            class_id: n % 2,
            difficult: false,
        };
        let labels: Vec<_> = counts.iter().map(|&count| (0..count).map(label).collect()).collect();
        let denoising = noisy_queries(&labels, INPUT, 2, wanted, &mut rand_chacha::ChaCha8Rng::seed_from_u64(1));
        assert_eq!(denoising.queries.len(), counts.len() * denoising.per_picture());
        (labels, denoising)
    }

    #[test]
    fn the_queries_that_have_answers_are_the_near_copies_and_an_eighth_have_the_wrong_of_two_classes() {
        let (labels, denoising) = made(&[7, 0, 3], 1000);
        assert_eq!((denoising.groups, denoising.group_len), (142, 14));
        let mut wrong = 0;
        for (labels, queries) in labels.iter().zip(denoising.queries.chunks(denoising.per_picture())) {
            assert_eq!(queries.iter().flatten().count(), 2 * 142 * labels.len());
            for (place, label) in answers(&denoising, labels) {
                let [near, far] = [place, place + 7].map(|place| queries[place].unwrap());
                let top_shift =
                    |NoisyLabel { bounds: [_, y, _, height], .. }| (100.0 * (y - height / 2.0) - 45.0).abs();
                let [x, _, width, _] = near.bounds;
                assert!(top_shift(near) <= 5.0 && (200.0 * (x + width / 2.0) - label.bounds.x1).abs() <= 10.0);
                // Where both edges moved inwards they have changed places, and are near again.
                assert!(top_shift(far) >= 5.0 || far.bounds[3] <= 0.1);
                wrong += usize::from(near.class_id != label.class_id);
            }
        }
        assert!((140..215).contains(&wrong), "{wrong} of 1420");
    }

    #[test]
    fn there_are_none_for_empty_pictures_and_no_more_than_asked_for_crowded_ones() {
        assert_eq!([made(&[0, 0], 100), made(&[4], 0)].map(|(_, made)| made.per_picture()), [0, 0]);
        let (labels, crowded) = made(&[130, 2], 100);
        assert_eq!((crowded.per_picture(), answers(&crowded, &labels[0]).count()), (200, 100));
    }
}
