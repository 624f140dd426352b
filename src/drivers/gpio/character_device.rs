//! Pins on any Linux board, through `/dev/gpiochipN`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gpiocdev::line::{Bias, EdgeDetection, EdgeKind};
use gpiocdev::request::Builder;
use gpiocdev::{Chip, Request};

use super::pins::{Edge, Line, Pins};
use super::{GpioSettings, Level};

/// The most that the kernel keeps for one request.
pub const QUEUED_EDGES: usize = 1024;

pub struct CharacterDevice {
    pub label: String,
    /// Outputs and switches. One request holds too few lines for a full bank of valves.
    lines: BTreeMap<Line, Request>,
    /// One request, so that the kernel numbers the edges of all its lines in one series.
    watched: Request,
    events: Vec<u64>,
}

impl CharacterDevice {
    pub fn open(settings: &GpioSettings) -> Result<Self> {
        let chip = find_chip(&settings.chip)?;
        ensure_free(&chip, settings)?;
        let request = || {
            let mut request = Request::builder();
            request.on_chip(chip.path()).with_consumer("potato-sorter");
            request
        };
        let mut lines = BTreeMap::new();
        let mut take = |line, request: &mut Builder| {
            lines.insert(line, request.request().with_context(|| format!("cannot take pin {line}"))?);
            anyhow::Ok(())
        };
        for (line, active) in settings.outputs() {
            // Direction and level are set in one step, so the pin is never an output at the wrong level.
            take(line, request().with_line(line).as_output(active.is_high_when(false).into()))?;
        }
        for line in settings.switches() {
            take(line, request().with_line(line).as_input().with_bias(Bias::PullUp))?;
        }

        let mut watched = request();
        let encoder_edges = match settings.encoder_pins[..] {
            [_sprocket] => EdgeDetection::FallingEdge,
            _ => EdgeDetection::BothEdges,
        };
        watched.with_lines(&settings.encoder_pins).with_bias(Bias::PullUp).with_edge_detection(encoder_edges);
        if let Some(line) = settings.exposure {
            let (idle, start) = match settings.exposure_active {
                Level::High => (Bias::PullDown, EdgeDetection::RisingEdge),
                Level::Low => (Bias::PullUp, EdgeDetection::FallingEdge),
            };
            watched.with_line(line).with_bias(idle).with_edge_detection(start);
        }
        let watched = (watched.with_kernel_event_buffer_size(QUEUED_EDGES as u32).request())
            .context("cannot watch `gpio.encoder_pins` and `gpio.exposure`, which need pins with interrupts")?;
        let events = vec![0; QUEUED_EDGES * watched.edge_event_u64_size()];
        Ok(Self { label: chip.info()?.label, lines, watched, events })
    }
}

/// By path, name or label. Only a label stays the same from one kernel to the next.
fn find_chip(wanted: &str) -> Result<Chip> {
    const ADVICE: &str = "check that it exists and that this user may write to it, as members of the `gpio` group may";
    let open = |path: &Path| Chip::from_path(path).with_context(|| format!("cannot open {}; {ADVICE}", path.display()));
    if wanted.contains('/') {
        return open(Path::new(wanted));
    }
    let mut known = Vec::new();
    for path in gpiocdev::chip::chips()? {
        let chip = open(&path)?;
        let info = chip.info()?;
        if [&info.name, &info.label].iter().any(|name| name.eq_ignore_ascii_case(wanted.trim())) {
            return Ok(chip);
        }
        known.push(format!("`{}` ({})", info.label, info.name));
    }
    ensure!(!known.is_empty(), "this computer has no GPIO chip");
    bail!("there is no such chip; set `gpio.chip` to one of {}", known.join(", "))
}

/// Comes before any pin is touched, and names all that cannot be had.
fn ensure_free(chip: &Chip, settings: &GpioSettings) -> Result<()> {
    let count = chip.info()?.num_lines;
    let mut problems = Vec::new();
    for (key, line) in settings.lines() {
        if line >= count {
            problems.push(format!("`gpio.{key}` names pin {line}, but they are numbered 0 to {}", count - 1));
        } else if let Some(info) = Some(chip.line_info(line)?).filter(|info| info.used) {
            let holder = if info.consumer.is_empty() { "the kernel".into() } else { format!("`{}`", info.consumer) };
            problems.push(format!("pin {line} of `gpio.{key}` is held by {holder}; stop that, or use another pin"));
        }
    }
    ensure!(problems.is_empty(), problems.join("\n  "));
    Ok(())
}

impl Pins for CharacterDevice {
    fn write(&mut self, line: Line, high: bool) -> Result<()> {
        Ok(self.lines[&line].set_lone_value(high.into())?)
    }

    fn is_high(&mut self, line: Line) -> Result<bool> {
        Ok(self.lines.get(&line).unwrap_or(&self.watched).value(line)?.into())
    }

    fn take_edges(&mut self, edges: &mut Vec<Edge>) -> Result<()> {
        if !self.watched.has_edge_event()? {
            return Ok(());
        }
        let words = self.watched.read_edge_events_into_slice(&mut self.events)?;
        for event in self.events[..words].chunks_exact(self.watched.edge_event_u64_size()) {
            let event = self.watched.edge_event_from_slice(event)?;
            let (rising, time_us) = (event.kind == EdgeKind::Rising, event.timestamp_ns / 1000);
            edges.push(Edge { line: event.offset, rising, time_us, number: event.seqno });
        }
        Ok(())
    }
}
