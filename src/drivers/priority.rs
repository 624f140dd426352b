//! Asks the kernel to keep other work, and paging, out of the live path's way.

use nix::sys::mman::{MlockAllFlags, mlockall};
use thread_priority::{
    NormalThreadSchedulePolicy, RealtimeThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy,
    set_thread_priority_and_policy, thread_native_id,
};

/// Below the kernel's interrupt threads, at 50, which deliver the serial bytes and the pictures.
const HIGHEST_PRIORITY: u8 = 40;

/// Gives the calling thread, and the threads that it then starts, real-time priority. False where that is not allowed.
pub fn raise_priority() -> bool {
    set_real_time_priority(HIGHEST_PRIORITY - 1)
}

/// As [`raise_priority`], but higher, so that a control loop that spins cannot keep a valve open.
pub fn raise_priority_for_pins() -> bool {
    set_real_time_priority(HIGHEST_PRIORITY)
}

fn set_real_time_priority(priority: u8) -> bool {
    let policy = ThreadSchedulePolicy::Realtime(RealtimeThreadSchedulePolicy::Fifo);
    priority.try_into().is_ok_and(|priority| {
        set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Crossplatform(priority), policy).is_ok()
    })
}

/// Gives the calling thread, and the threads that it then starts, the highest ordinary priority. False where not allowed.
///
/// This is for long computations, which at real-time priority could starve the whole system.
pub fn favour_thread() -> bool {
    let policy = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Other);
    set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Max, policy).is_ok()
}

/// Keeps what is mapped now in memory once it has been touched. False where that is not allowed.
pub fn lock_memory() -> bool {
    // Locking future mappings too would turn a later allocation past the limit into a crash.
    mlockall(MlockAllFlags::MCL_CURRENT | MlockAllFlags::from_bits_retain(nix::libc::MCL_ONFAULT)).is_ok()
}
