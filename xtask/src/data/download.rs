//! One download, by curl.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The server answers that it has no such file.
#[derive(Debug)]
pub struct NotFound;

impl std::fmt::Display for NotFound {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("the server has no such file")
    }
}

/// The content at a URL.
pub fn download(url: &str) -> Result<Vec<u8>> {
    let file = tempfile::NamedTempFile::new()?;
    // A transfer that stalls for a minute counts as a timeout, and is tried again like one.
    let flags = "--silent --show-error --fail --location --globoff --retry 2 --speed-time 60";
    let output = (Command::new("curl").args(flags.split(' ')))
        .args(["--write-out", "%{http_code}", "--url", url, "--output"])
        .arg(file.path())
        .output()
        .context("cannot start curl")?;
    if output.stdout == b"404" {
        return Err(anyhow::Error::msg(NotFound).context(url.to_owned()));
    }
    ensure!(output.status.success(), "{url}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(fs::read(file.path())?)
}
