//! `develop-bench FORMAT SIZE FRAME PICTURE` develops the bytes in FRAME, writes them to PICTURE as bare RGB, and
//! prints the least milliseconds for that, as sent and with a tone. `peers/pixels.py` calls it.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Error, Result, bail};
use potato_sorter::drivers::camera::pixels::{Layout, RawFrame};
use potato_sorter::drivers::camera::steady::Tone;

#[global_allocator]
static AS_IN_THE_SORTER: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let Ok([_, format, size, frame, picture]) = <[String; 5]>::try_from(Vec::from_iter(env::args())) else {
        bail!("usage: develop-bench FORMAT SIZE FRAME PICTURE");
    };
    let layout = Layout::new(format.try_into().map_err(Error::msg)?, size.parse().map_err(Error::msg)?, 0);
    let raw = RawFrame::if_whole(layout, &fs::read(frame)?).context("the frame is not whole")?;
    fs::write(picture, raw.develop(Tone::AS_SENT)?.as_raw())?;
    for tone in [Tone::AS_SENT, Tone { gains: [1.4, 1.0, 1.7], is_linear: true }] {
        let (mut least, began) = (Duration::MAX, Instant::now());
        while began.elapsed() < Duration::from_millis(300) {
            let start = Instant::now();
            black_box(raw.develop(tone)?);
            least = least.min(start.elapsed());
        }
        println!("{}", 1000.0 * least.as_secs_f64());
    }
    Ok(())
}
