//! The time and the peak memory of a whole process.

use std::fs;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// Runs a command to its end. Its peak memory is the last high-water mark that Linux showed.
pub fn measure(command: &mut Command) -> Result<Cost> {
    let (name, start) = (command.get_program().display().to_string(), Instant::now());
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let child = child.with_context(|| format!("cannot start {name}"))?;
    let (process, is_over) = (child.id(), AtomicBool::new(false));
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = f64::NAN;
            while !is_over.load(Ordering::Relaxed) {
                peak = high_water_mark(process).unwrap_or(peak);
                thread::sleep(Duration::from_millis(20));
            }
            peak
        });
        let (output, seconds) = (child.wait_with_output(), start.elapsed().as_secs_f64());
        is_over.store(true, Ordering::Relaxed);
        let output = output?;
        ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(Cost { seconds, megabytes: watcher.join().expect("the watcher does not panic") })
    })
}

/// In megabytes.
fn high_water_mark(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}
