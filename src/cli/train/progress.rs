//! What a person sees while a model trains.

use std::io::{IsTerminal, stderr};
use std::ops::ControlFlow;

use anyhow::Result;
use crossbeam::channel::Receiver;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::train::{Progress, Recipe};

const BAR_LENGTH: u64 = 1000;

/// An observer for a run: a bar on a terminal, and a line for each epoch. An interrupt stops the run.
pub fn progress_display<'a>(
    recipe: &Recipe,
    interrupts: &'a Receiver<()>,
) -> Result<impl FnMut(Progress) -> ControlFlow<()> + use<'a>> {
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, {msg}")?;
    let bar = ProgressBar::new(BAR_LENGTH).with_style(style).with_finish(ProgressFinish::AndClear);
    // A budget may end the run before its last epoch.
    let of_epochs = if recipe.budget.is_some() { String::new() } else { format!("/{}", recipe.epochs) };
    let mut is_first = true;
    Ok(move |Progress { steps, done, left, losses, epoch, unscored }: Progress| {
        let (left, loss) = (HumanDuration(left), losses.total());
        bar.set_position((done * BAR_LENGTH as f64) as u64);
        bar.set_message(format!("{left} left, loss {loss:.3}"));
        if std::mem::take(&mut is_first) && steps > 1 {
            bar.suspend(|| eprintln!("Resumed after step {}.", steps - 1));
        }
        if let Some(epoch) = epoch {
            let val = epoch.val.map_or(String::new(), |val| format!(", val AP {:.3}, AP50 {:.3}", val.ap, val.ap50));
            let left = if stderr().is_terminal() || done == 1.0 { String::new() } else { format!(", {left} left") };
            bar.suspend(|| eprintln!("epoch {}{of_epochs}: loss {loss:.3}{val}{left}", epoch.number));
        }
        if let Some(error) = unscored {
            bar.suspend(|| eprintln!("This epoch was not scored: {error:#}"));
        }
        if interrupts.try_recv().is_ok() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}
