//! What the tests of the command line share.

#![allow(dead_code, reason = "each test file uses some of these")]

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

/// The repository.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in a workspace")
}

/// A path under `../shared/data`, which must exist. Tests that call this are `#[ignore]`d.
pub fn shared(path: &str) -> PathBuf {
    let path = workspace().join("../shared/data").join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// A path under the repository's `testdata`.
pub fn testdata(path: &str) -> PathBuf {
    workspace().join("testdata").join(path)
}

/// The arguments of a command, from any mix of strings and paths.
#[macro_export]
macro_rules! args {
    ($($word:expr),* $(,)?) => { [$(std::ffi::OsString::from(&$word)),*] };
}

/// An empty folder in which the binary runs. It is removed when dropped.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and any folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// The text of a file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names in a folder, hidden ones too, sorted. Empty if it does not exist.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The names in a protein's folder, without the figures and the viewers' files.
    pub fn results(&self, folder: &str) -> Vec<String> {
        let views = coevo::output::summary::Summary::read(&self.path(folder)).unwrap().views;
        let mut names = self.list(folder);
        names.retain(|name| name == "report.html" || !views.contains_key(name));
        names
    }

    /// The binary with these arguments, for a test that sets its input or environment.
    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coevo"));
        command.args(args).current_dir(self.0.path()).env("COEVO_CACHE", self.path(".cache"));
        command
    }

    /// Runs the binary to its end.
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
        self.command(args).output().unwrap()
    }

    /// Runs a command that must succeed, and returns its standard output.
    pub fn succeed(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must succeed, and parses its standard output as JSON.
    pub fn json(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> serde_json::Value {
        serde_json::from_str(&self.succeed(args)).unwrap()
    }

    /// Runs a command that must fail without a panic, and returns its standard error.
    pub fn fail(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        let output = self.run(args);
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!output.status.success() && !messages.contains("panicked"), "{messages}");
        messages
    }
}
