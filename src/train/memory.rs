//! The machine's memory, and this process's.

use anyhow::{Context, Result, ensure};

use crate::domain::Size;
use crate::net::Graph;

/// Refuses a batch that cannot fit, which the system would answer by killing some process.
pub(super) fn check_batch_fits(graph: &Graph, size: Size, batch: usize) -> Result<()> {
    // The backward pass needs each layer's output and the sums before it.
    let needed_mib = (2 * size_of::<f32>() * graph.activation_count(size) * batch) as f64 / f64::from(1 << 20);
    let total_mib = mib("/proc/meminfo", "MemTotal:")?;
    ensure!(
        needed_mib < total_mib,
        "a batch of {batch} at {size} needs over {needed_mib:.0} MiB of memory, and this machine has {total_mib:.0}; \
         lower --batch or --size"
    );
    Ok(())
}

/// Not from `getrusage`, which counts the memory of the process that started this one.
pub fn peak_memory_mib() -> Result<f64> {
    mib("/proc/self/status", "VmHWM:")
}

fn mib(file: &str, key: &str) -> Result<f64> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
    let kib = text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<f64>().ok());
    Ok(kib.with_context(|| format!("{file} has no {key}"))? / 1024.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::Arch;

    #[test]
    fn a_batch_of_terabytes_is_refused_and_a_usual_one_is_not() {
        let refusal = check_batch_fits(&Arch::YoloxX.graph(3), Size::new(4096, 4096), 1024).unwrap_err();
        assert!(refusal.to_string().contains("lower --batch"));
        check_batch_fits(&Arch::YoloxNano.graph(3), Size::new(512, 384), 8).unwrap();
    }
}
