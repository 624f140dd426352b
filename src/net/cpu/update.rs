//! The optimisers' step and the moving average, in one pass over a tensor.

use pulp::Simd;

use super::simd::vectorised;
use super::workers::share_pieces;
use crate::net::kernels::{Rule, Slots, Update};

/// # Safety
/// As for [`crate::net::kernels::Kernels::update`].
pub unsafe fn apply<S: Simd>(simd: S, update: Update, slots: Slots) {
    let Update { rate, weight_decay, momentum, second_momentum, first_gain, second_gain, .. } = update;
    share_pieces(slots.len, 4 << 10, |range| {
        // SAFETY: the caller's promise; tasks take apart stretches of each array.
        let array = |address: usize, index: usize| unsafe {
            std::slice::from_raw_parts_mut((address as *mut f32).add(index * slots.len + range.start), range.len())
        };
        let (values, first, second) = (array(slots.values, 0), array(slots.state, 0), array(slots.state, 1));
        vectorised!(simd, {
            match update.rule {
                Rule::Hold => {}
                Rule::NesterovSgd => {
                    for ((value, velocity), gradient) in values.iter_mut().zip(first).zip(array(slots.gradient, 0)) {
                        let slope = *gradient + weight_decay * *value;
                        *velocity = momentum * *velocity + slope;
                        *value -= rate * (slope + momentum * *velocity);
                    }
                }
                Rule::AdamW => {
                    let moments = first.iter_mut().zip(second);
                    for ((value, (first, second)), slope) in
                        values.iter_mut().zip(moments).zip(array(slots.gradient, 0))
                    {
                        *first = momentum * *first + (1.0 - momentum) * *slope;
                        *second = second_momentum * *second + (1.0 - second_momentum) * *slope * *slope;
                        *value -= rate
                            * (weight_decay * *value + first_gain * *first / ((second_gain * *second).sqrt() + 1e-8));
                    }
                }
            }
            for (average, value) in array(slots.state, 2).iter_mut().zip(values) {
                *average += (1.0 - update.average_decay) * (*value - *average);
            }
        });
    });
}
