//! `cargo run --profile fuzz -p fuzz [INPUTS [SEED]]`. A broken rule panics, with the seed that repeats it.
//!
//! The quick property tests below are short runs of the same thing.

mod board;
mod dice;
mod frames;
mod permits;
mod wear;

use std::process::ExitCode;

use dice::Dice;

const USUAL_INPUTS: u64 = 10_000_000;
/// Each seed starts afresh, so a failure can be repeated from its own seed in a moment.
const INPUTS_PER_SEED: u64 = 2_000;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|text| text.parse()).collect();
    let (inputs, seed) = match numbers.as_deref() {
        Ok([]) => (USUAL_INPUTS, 0),
        Ok(&[inputs]) => (inputs, 0),
        Ok(&[inputs, seed]) => (inputs, seed),
        _ => {
            eprintln!("usage: fuzz [INPUTS [SEED]], both whole numbers");
            return ExitCode::FAILURE;
        }
    };
    if !cfg!(debug_assertions) {
        eprintln!("this build does not check for overflow; build it with `--profile fuzz`");
        return ExitCode::FAILURE;
    }
    println!("frame decoder: {:?}", run(inputs, seed, frames::episode));
    println!("valve board: {:?}", run(inputs, seed, board::episode));
    ExitCode::SUCCESS
}

fn run<Tally: Default>(inputs: u64, first_seed: u64, episode: fn(&mut Dice, u64, &mut Tally)) -> Tally {
    let mut tally = Tally::default();
    for number in 0..inputs.div_ceil(INPUTS_PER_SEED) {
        episode(&mut Dice::new(first_seed.wrapping_add(number)), INPUTS_PER_SEED, &mut tally);
    }
    tally
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_decoder_takes_sound_frames_and_no_others() {
        let tally = run(100_000, 0, frames::episode);
        assert!(tally.accepted.min(tally.damaged).min(tally.other_version) > 500, "{tally:?}");
    }

    #[test]
    fn no_input_makes_the_board_break_a_rule() {
        let tally = run(400_000, 0, board::episode);
        let rarest =
            [tally.pulses_while_armed, tally.pulses_while_disarmed, tally.limited, tally.late, tally.cut_short];
        assert!(rarest.iter().all(|&count| count > 100), "{tally:?}");
    }
}
