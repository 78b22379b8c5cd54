//! The time and the peak memory of a whole process.

use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
    /// Whether the process was stopped before its end.
    pub is_stopped: bool,
}

/// Runs a command to its end. Its peak memory is the last high-water mark that Linux showed.
pub fn measure(command: &mut Command) -> Result<Cost> {
    measure_for(f64::INFINITY, command)
}

/// The same, but stops the process after so many seconds.
pub fn measure_for(patience: f64, command: &mut Command) -> Result<Cost> {
    let (name, start) = (command.get_program().display().to_string(), Instant::now());
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot start {name}"))?;
    let (messages, (ended, end)) = (child.stderr.take().expect("it is piped"), mpsc::channel());
    // The pipe closes when the process ends.
    thread::spawn(move || ended.send(io::read_to_string(messages)));
    let mut megabytes = f64::NAN;
    loop {
        megabytes = high_water_mark(child.id()).unwrap_or(megabytes);
        if let Ok(messages) = end.recv_timeout(Duration::from_millis(20)) {
            ensure!(child.wait()?.success(), "{name}: {}", messages?);
            return Ok(Cost {
                seconds: start.elapsed().as_secs_f64(),
                megabytes,
                is_stopped: false,
            });
        }
        let seconds = start.elapsed().as_secs_f64();
        if seconds > patience {
            child.kill()?;
            child.wait()?;
            return Ok(Cost { seconds, megabytes, is_stopped: true });
        }
    }
}

/// In megabytes.
fn high_water_mark(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}
