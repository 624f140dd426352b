//! Shares a kernel's tasks among rayon's threads.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam::utils::CachePadded;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::simd::Aligned;

/// Each thread starts on its own run of tasks, so that it meets the data it wrote in the layer before, and then
/// helps the others. A thread that the system has paused therefore holds up one task at most.
pub fn share(tasks: usize, work: &(dyn Fn(usize) + Sync)) {
    let threads = rayon::current_num_threads().min(tasks);
    if threads <= 1 {
        return (0..tasks).for_each(work);
    }
    let start = |run: usize| run * tasks / threads;
    let cursors: SmallVec<[_; 16]> = (0..threads).map(|run| CachePadded::new(AtomicUsize::new(start(run)))).collect();
    (0..threads).into_par_iter().for_each(|_| {
        let own = rayon::current_thread_index().unwrap_or(0);
        for run in (own..own + threads).map(|run| run % threads) {
            let claims = std::iter::repeat_with(|| cursors[run].fetch_add(1, Ordering::Relaxed));
            claims.take_while(|&task| task < start(run + 1)).for_each(work);
        }
    });
}

/// The `index`th piece of `0..total`, cut every `size`.
pub fn piece(index: usize, size: usize, total: usize) -> Range<usize> {
    index * size..total.min((index + 1) * size)
}

/// Shares `0..total` in pieces of `size`.
pub fn share_pieces(total: usize, size: usize, work: impl Fn(Range<usize>) + Sync) {
    share(total.div_ceil(size), &|index| work(piece(index, size, total)));
}

/// Lends this thread's working memory, holding leftovers. `work` must not share tasks itself.
pub fn with_scratch(len: usize, work: impl FnOnce(*mut f32)) {
    thread_local!(static SCRATCH: RefCell<Aligned> = RefCell::default());
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.grow_to(len);
        work(scratch.as_mut_ptr());
    });
}
