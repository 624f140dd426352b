//! Holds back the end of the process, by a signal or by `exit`, until the outputs are off.
//!
//! A signal that the program catches is left to it: it then closes the link in good order.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::sleep;
use std::time::Duration;

use nix::libc;
use nix::sys::signal::Signal::{self, SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, raise, sigaction};

const SIGNALS: [Signal; 9] = [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGTSTP];
const LOOK_EVERY: Duration = Duration::from_millis(1);
/// A thread that takes longer is stuck, and the cut-off has acted by then.
const LOOKS: usize = 200;

static ASKED: AtomicBool = AtomicBool::new(false);
static ON_DUTY: AtomicUsize = AtomicUsize::new(0);

/// Held by a thread for as long as it may have an output on.
pub struct Duty(());

impl Duty {
    pub fn begin() -> nix::Result<Self> {
        static INSTALLED: OnceLock<nix::Result<()>> = OnceLock::new();
        (*INSTALLED.get_or_init(install))?;
        ON_DUTY.fetch_add(1, SeqCst);
        Ok(Self(()))
    }

    /// Call with the outputs off. It returns only if the process goes on, as after Ctrl-Z and `fg`.
    pub fn rest_while_halted(&self) {
        ON_DUTY.fetch_sub(1, SeqCst);
        while is_asked() {
            sleep(LOOK_EVERY);
        }
        ON_DUTY.fetch_add(1, SeqCst);
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        ON_DUTY.fetch_sub(1, SeqCst);
    }
}

pub fn is_asked() -> bool {
    ASKED.load(SeqCst)
}

pub fn await_rest() {
    (0..LOOKS).take_while(|_| ON_DUTY.load(SeqCst) > 0).for_each(|_| sleep(LOOK_EVERY));
}

/// The thread that turns the outputs off cannot be the one that waits for that.
pub fn leave_signals_to_other_threads() -> nix::Result<()> {
    SigSet::from_iter(SIGNALS).thread_block()
}

fn install() -> nix::Result<()> {
    // SAFETY: `halt` is a plain function that lives as long as the process.
    unsafe { libc::atexit(halt) };
    for signal in SIGNALS {
        let before = catch_once(signal)?;
        if !matches!(before.handler(), SigHandler::SigDfl) {
            // SAFETY: this puts back what was there.
            unsafe { sigaction(signal, &before) }?;
        }
    }
    Ok(())
}

fn catch_once(signal: Signal) -> nix::Result<SigAction> {
    let flags = SaFlags::SA_RESETHAND | SaFlags::SA_NODEFER | SaFlags::SA_RESTART;
    // SAFETY: the handler uses only atomics, `nanosleep`, `raise` and `sigaction`, which a handler may.
    unsafe { sigaction(signal, &SigAction::new(SigHandler::Handler(halt_then_obey), flags, SigSet::empty())) }
}

extern "C" fn halt() {
    ASKED.store(true, SeqCst);
    await_rest();
}

extern "C" fn halt_then_obey(signal: c_int) {
    halt();
    Signal::try_from(signal).and_then(|signal| raise(signal).and(catch_once(signal))).ok();
    ASKED.store(false, SeqCst);
}
