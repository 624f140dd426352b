//! `field-day [HOURS]`: a simulated day on a rod web, which must need no arming but the first.

use anyhow::{Context, Result, anyhow};
use hil_tests::{day, field};

fn main() -> Result<()> {
    let hours: f32 = std::env::args().nth(1).map_or(Ok(10.0), |text| text.parse()).context("give a number of hours")?;
    let day = day::harvest(&field::small_rig(), true, 2, 3600.0 * hours.clamp(0.05, 24.0));
    println!("{day}");
    day.check().map_err(|failure| anyhow!(failure))
}
