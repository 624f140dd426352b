//! Whole processes on the simulated chip, and what their pins do when they end.

use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command as Process, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{env, fs};

use hil_tests::eventually;
use nix::libc::{SYS_pidfd_getfd, SYS_pidfd_open, syscall};
use nix::sys::signal::Signal::{self, SIGABRT, SIGKILL, SIGQUIT, SIGTERM, SIGTSTP};
use nix::unistd::Pid;
use potato_sorter::config::Config;
use potato_sorter::domain::Size;
use potato_sorter::files::write_picture;
use potato_sorter::sim::{Harvester, Machine, Studio};
use potato_sorter::vision::Model;
use potato_sorter_firmware_proto::{Command, Pulse};

use crate::chip::{ARM, BUZZER, Chip, EMERGENCY_STOP, HEARTBEAT, LAMP, SERVICE, VALVES};
use crate::{ALL_OUTPUTS, Host, NEEDS, ms, wiring};

/// A quarter of the reference rig's view each way, as an emulated processor is slow.
const SMALL_RIG: &str = "version = 1
    camera = { size = '160x160', mm_per_px = 1.4, belt_runs = 'down', margin_mm = 12, fps = 20 }
    belt = { width_mm = 200, end_mm = 300, ticks_per_mm = 4, max_speed_mm_s = 420 }
    simulator = { belt_speed_mm_s = 400, speed_wander_pct = 0, objects_per_m2 = 60, impurity_pct = 60 }
    sorting = { look_every_mm = 50 }
    [ejector]
    nozzles = 8
    first_nozzle_mm = 12.5
    pitch_mm = 25
    flight_ms = 60
    fall_speed_mm_s = 590
    force_n = 6
    open_delay_ms = 6
    close_delay_ms = 4
";
const SMALL_RIG_TICK: Duration = Duration::from_micros(625);

/// `gpio-sim` resets a line when it is let go, and many real chips do not. Sharing the lines keeps them as they are left.
fn share_lines(child: &Child) -> Vec<OwnedFd> {
    let owned = |fd: i64| {
        assert!(fd >= 0, "{}", std::io::Error::last_os_error());
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        unsafe { OwnedFd::from_raw_fd(fd as i32) }
    };
    // SAFETY: this call, and the one below, take only numbers.
    let process = unsafe { syscall(SYS_pidfd_open, child.id(), 0) };
    let _closed_afterwards = owned(process);
    let descriptors = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
    let lines =
        descriptors.filter(|fd| fs::read_link(fd.path()).is_ok_and(|to| to == Path::new("anon_inode:gpio-line")));
    let numbers = lines.map(|fd| fd.file_name().to_str().unwrap().parse::<i32>().unwrap());
    // SAFETY: as above.
    numbers.map(|number| owned(unsafe { syscall(SYS_pidfd_getfd, process, number, 0) })).collect()
}

fn send(child: &Child, signal: Signal) -> Instant {
    let sent = Instant::now();
    nix::sys::signal::kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    sent
}

/// The child's part, in the test below: a program that catches no signal, and holds valve 2 open.
fn hold_a_valve_open(section: &str) -> ! {
    let host = Host::connect(&wiring(section), &NEEDS);
    loop {
        host.send(Command::TestFire(Pulse { nozzle: 2, wait_us: 0, open_us: 150_000 }));
        host.beat_for(ms(300));
    }
}

#[test]
#[ignore = "needs gpio-sim"]
fn a_signal_turns_the_outputs_off_and_a_kill_stops_the_heartbeat_pin() {
    if let Ok(section) = env::var("HOLD_A_VALVE_OF") {
        hold_a_valve_open(&section);
    }
    for signal in [SIGTERM, SIGQUIT, SIGABRT, SIGTSTP, SIGKILL] {
        let chip = Chip::new();
        let mut child = Process::new(env::current_exe().unwrap());
        child.args(["--ignored", "a_signal_turns"]).env("HOLD_A_VALVE_OF", chip.section()).stdout(Stdio::null());
        let mut child = std::os::unix::process::CommandExt::process_group(&mut child, 0).spawn().unwrap();
        eventually("the heartbeat", || chip.is_high(HEARTBEAT).then_some(()));
        let (_lines, _belt) = (share_lines(&child), chip.run_belt(ms(1), ALL_OUTPUTS));
        chip.set(SERVICE, false);
        chip.close_safety_contacts();
        eventually("the valve", || chip.is_high(2).then_some(()));

        let sent = send(&child, signal);
        sleep(ms(200));
        assert!(chip.last_change(HEARTBEAT, sent) < ms(5), "{signal}");
        if signal == SIGKILL {
            assert!(chip.is_high(2), "only the cut-off can end this pulse, so the test should see it stay");
        } else {
            assert_eq!(chip.high_outputs(), [0; 0], "{signal}");
            assert!(chip.last_change(2, sent) < ms(5), "{signal}");
        }
        if signal == SIGTSTP {
            assert_eq!(child.try_wait().unwrap(), None);
            send(&child, SIGKILL);
        }
        assert_eq!(child.wait().unwrap().signal(), Some(if signal == SIGTSTP { SIGKILL } else { signal } as i32));
    }
}

fn make_footage_and_model(folder: &Path) {
    let config = Config::parse(SMALL_RIG).unwrap();
    let machine = Machine::new(&config.control(), &config.simulator).unwrap();
    let (mut harvester, mut studio) =
        (Harvester::new(&machine, &config.simulator), Studio::new(&machine, &config.simulator));
    fs::create_dir(folder.join("pictures")).unwrap();
    for time_us in (0..5_000_000).step_by(10_000) {
        harvester.advance_to(time_us);
        while let Some(snapshot) = harvester.poll_snapshot() {
            write_picture(&folder.join(format!("pictures/{time_us}.bmp")), &studio.photograph(&snapshot)).unwrap();
        }
    }
    let starter = Model::starter().unwrap();
    let side = starter.input_size.width / 4;
    Model { input_size: Size { width: side, height: side }, ..starter }.save(&folder.join("model")).unwrap();
}

#[test]
#[ignore = "needs gpio-sim"]
fn the_sorter_itself_ejects_when_armed_and_leaves_its_pins_safe() {
    let folder = tempfile::tempdir().unwrap();
    make_footage_and_model(folder.path());
    for signal in [SIGTERM, SIGKILL] {
        let chip = Chip::new();
        let config = format!("{SMALL_RIG}[capture]\nfolder = 'pictures'\n[gpio]\n{}", chip.section());
        fs::write(folder.path().join("rig.toml"), config).unwrap();
        let mut sorter = Process::new(hil_tests::built_sorter());
        sorter
            .args(["run", "--json", "--data", "data", "--config", "rig.toml", "--model", "model"])
            .current_dir(&folder);
        let sorter = sorter.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the heartbeat", || chip.is_high(HEARTBEAT).then_some(()));
        let (_lines, _belt) = (share_lines(&sorter), chip.run_belt(SMALL_RIG_TICK, ALL_OUTPUTS));
        let switchings = || chip.changes(|line| line < VALVES).len();
        let arm_and_await_air = || {
            chip.close_safety_contacts();
            sleep(ms(150));
            chip.set(ARM, false);
            sleep(ms(40));
            chip.set(ARM, true);
            let before = switchings();
            eventually("a pulse", || (switchings() > before).then_some(()));
            assert!(chip.is_high(LAMP) && !chip.is_high(BUZZER));
        };
        arm_and_await_air();
        if signal == SIGTERM {
            chip.set(EMERGENCY_STOP, true);
            sleep(ms(3));
            let at_the_stop = switchings();
            assert!(chip.high_outputs().iter().all(|&line| line >= VALVES));
            sleep(ms(200));
            chip.close_safety_contacts();
            sleep(ms(800));
            assert_eq!(switchings(), at_the_stop, "it ejected before it was armed again");
            arm_and_await_air();
        }

        let sent = send(&sorter, signal);
        let output = sorter.wait_with_output().unwrap();
        sleep(ms(100));
        let (said, took) = (String::from_utf8_lossy(&output.stderr), chip.last_change(HEARTBEAT, sent));
        print!("{said}");
        if signal == SIGKILL {
            assert!(took < ms(5));
        } else {
            let once_armed = said.split_once("Sorting.").unwrap().1;
            assert!(output.status.success() && once_armed.contains("the emergency stop is pressed"));
            assert_eq!(chip.high_outputs(), [0; 0]);
            let summary: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
            assert!(summary["shots_fired"].as_u64() >= Some(2) && summary["valves_closed"] == true, "{summary}");
        }
    }
}
