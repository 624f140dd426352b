//! Ctrl-C, for commands that have something to put in order before they end.

use anyhow::{Context, Result};
use crossbeam::channel::{Receiver, bounded};

/// From now on SIGINT, SIGTERM and SIGHUP arrive here, and no longer end the process.
pub fn interrupts() -> Result<Receiver<()>> {
    let (interrupt, interrupts) = bounded(1);
    ctrlc::set_handler(move || _ = interrupt.try_send(())).context("cannot catch Ctrl-C")?;
    Ok(interrupts)
}
