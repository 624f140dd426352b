//! The command line: one file for each command.

mod output;
mod replay;
mod simulate;

use anyhow::Result;
use clap::{Parser, Subcommand};

use output::Output;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Turn a recording into valve pulses, in virtual time
    Replay(replay::Replay),
    /// Paint labelled pictures, or compare controllers, in the simulator
    #[command(subcommand)]
    Simulate(simulate::Simulate),
}

/// Runs the command that the process's arguments name.
pub fn main() -> Result<()> {
    let cli = Cli::parse();
    let output = Output { json: cli.json };
    match cli.command {
        Command::Replay(command) => command.run(output),
        Command::Simulate(command) => command.run(output),
    }
}
