//! Runs tests of the CUDA kernels on the CPU, under AddressSanitizer.
//!
//! The shim is the `.cu` files, compiled by `g++` into a library that answers to the names and
//! calls of NVIDIA's driver and cuBLAS. A test starts itself again with that library in their
//! place, so no code under test knows of it. It needs Linux on x86-64.
//!
//! With `COEVO_TEST_GPU=1`, the same tests use the real driver instead, and fail without a GPU.

mod build;

use std::process::{Command, Output};
use std::{env, thread};

/// Set for a test that runs on the shim.
const INSIDE: &str = "COEVO_SHIM";

/// Whether the tests were asked to use a real GPU.
pub fn is_real() -> bool {
    env::var_os("COEVO_TEST_GPU").is_some()
}

/// Runs the body of a test where `Device::open(0)` finds a device.
///
/// # Panics
/// If the body does, or the shim finds a fault in a kernel or a launch.
pub fn on_device(body: impl FnOnce()) {
    if is_real() || env::var_os(INSIDE).is_some() {
        return body();
    }
    let output = run(&mut test(thread::current().name().expect("a test's thread has its name")));
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    eprint!("{errors}");
    assert!(output.status.success() && out.contains(" 1 passed"), "on the shim: {out}");
}

/// Runs another test of this program on the shim, without the `__syncthreads()` at a `place` such
/// as `sums.cuh:22`.
pub fn without_barrier(name: &str, place: &str) -> Output {
    run(test(name).env("COEVO_SHIM_SKIP", place))
}

/// Makes a command find the shim as its GPU, unless a real one was asked for.
pub fn with_device(command: &mut Command) -> &mut Command {
    if is_real() {
        return command;
    }
    let shim = build::shim();
    command.env(INSIDE, "1").env("LD_LIBRARY_PATH", &shim.folder);
    // The sanitizer does not know the stacks of the shim's threads, and so must not move frames.
    let options = "detect_leaks=0:detect_stack_use_after_return=0:quarantine_size_mb=32";
    command.env("LD_PRELOAD", &shim.sanitizer).env("ASAN_OPTIONS", options)
}

fn test(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().expect("the test program has a path"));
    with_device(&mut command).args([name, "--exact", "--include-ignored", "--nocapture"]);
    command
}

fn run(command: &mut Command) -> Output {
    command.output().expect("the test program starts again")
}
