//! The real firmware image in Renode, in step with the bench through two named pipes.

use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use potato_sorter::files;
use tempfile::TempDir;

use super::{Device, Edge, Kind, Response, Stimulus};
use crate::Process;

const PATIENCE: Duration = Duration::from_secs(180);
const SCRIPT: &str = r#"
include $ORIGIN/bench.cs
mach create
machine LoadPlatformDescription $ORIGIN/board.repl
logLevel 3
# The chip takes half words here, and the HAL writes them.
sysbus EnableAllTranslations sysbus.watchdog
emulation SetGlobalQuantum "0.001"
emulation SetGlobalAdvanceImmediately true
macro reset
"""
    sysbus LoadELF $ORIGIN/firmware.elf
    cpu VectorTableOffset 0x08000000
"""
runMacro $reset
bench Connect "stimuli" "responses"
start
"#;

pub struct Renode {
    process: Process,
    stimuli: File,
    responses: BufReader<File>,
    image: String,
    folder: TempDir,
}

impl Renode {
    /// `renode` must be on the path.
    pub fn start(image: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let inside = |name: &str| folder.path().join(name);
        fs::write(inside("firmware.elf"), files::read_bytes(image, 64)?)?;
        fs::write(inside("bench.cs"), include_str!("../../../renode/bench.cs"))?;
        fs::write(inside("board.repl"), include_str!("../../../renode/board.repl"))?;
        let pipes = format!("\"{}\" \"{}\"", inside("stimuli").display(), inside("responses").display());
        fs::write(inside("run.resc"), SCRIPT.replace(r#""stimuli" "responses""#, &pipes))?;
        // Opened both ways, a pipe does not wait for its other end.
        let pipe = |name| -> Result<File> {
            mkfifo(&inside(name), Mode::S_IRWXU)?;
            Ok(File::options().read(true).write(true).open(inside(name))?)
        };
        let (stimuli, responses, log) = (pipe("stimuli")?, pipe("responses")?, File::create(inside("log"))?);
        let mut renode = Command::new("renode");
        renode.args(["--disable-gui", "--console", "--plain"]).arg(inside("run.resc"));
        renode.env("TMPDIR", folder.path()).stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log);
        let process = Process::start(&mut renode).context("install Renode 1.16, as docs/hil-tests.md tells")?;
        let (responses, image) = (BufReader::new(responses), image.display().to_string());
        let mut started = Self { process, stimuli, responses, image, folder };
        started.read_response()?;
        Ok(started)
    }

    fn await_response(&mut self) -> Result<()> {
        let log = || fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        for _ in 0..PATIENCE.as_secs() {
            if poll(&mut [PollFd::new(self.responses.get_ref().as_fd(), PollFlags::POLLIN)], 1000u16)? > 0 {
                return Ok(());
            }
            // A script that fails leaves Renode waiting at its prompt.
            if self.process.has_ended() || log().contains("There was an error") {
                break;
            }
        }
        bail!("Renode has stopped, and said:\n{}", log())
    }

    fn read_number(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.responses.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn read_response(&mut self) -> Result<Response> {
        self.await_response()?;
        let (time_us, counter) = (self.read_number()?, self.read_number()? as u32);
        let mut bytes = vec![0; self.read_number()? as usize];
        self.responses.read_exact(&mut bytes)?;
        let edges = (0..self.read_number()?)
            .map(|_| Ok(Edge { time_us: self.read_number()? as f64 / 1e3, pins: self.read_number()? }))
            .collect::<Result<_>>()?;
        Ok(Response { time_us, counter, bytes, edges })
    }
}

impl Device for Renode {
    fn kind(&self) -> Kind {
        Kind::Emulated
    }

    fn describe(&self) -> String {
        format!("{} in Renode", self.image)
    }

    fn step(&mut self, Stimulus { inputs, exposing, belt_step, mishap }: Stimulus, bytes: &[u8]) -> Result<Response> {
        // The levels of PC6 to PC9 and PB0, with the switches wired as docs/board.md says.
        let levels = [inputs.emergency_stop, inputs.air_low, !inputs.arm_button, !inputs.service_enable, exposing];
        let rest = [belt_step as u8, mishap.map_or(0, |mishap| mishap as u8), u8::try_from(bytes.len())?];
        self.stimuli.write_all(&[&levels.map(u8::from)[..], &rest, bytes].concat())?;
        self.read_response()
    }
}
