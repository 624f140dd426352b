//! The camera's thread.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use crossbeam::channel::{Receiver, TryRecvError, bounded};

use crate::drivers::{Camera, Frame, raise_priority};

/// A frame that waits longer than this many others is too old to be worth a look.
const WAITING_FRAMES: usize = 2;
const PATIENCE: Duration = Duration::from_millis(50);

/// Passes frames and errors on until `stop` is closed. The thread is not waited for, as a camera may hang.
pub fn start(mut camera: Box<dyn Camera>, stop: Receiver<()>) -> Result<Receiver<Result<Frame>>> {
    let (captured, frames) = bounded(WAITING_FRAMES);
    thread::Builder::new().name("camera".into()).spawn(move || {
        raise_priority();
        while stop.try_recv() != Err(TryRecvError::Disconnected) {
            let Some(frame) = camera.next_frame(PATIENCE).transpose() else { continue };
            let has_failed = frame.is_err();
            captured.try_send(frame).ok();
            if has_failed {
                thread::sleep(PATIENCE);
            }
        }
    })?;
    Ok(frames)
}
