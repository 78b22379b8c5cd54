//! Progress bars and messages, on standard error.

use std::borrow::Cow;
use std::fmt::Display;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Standard error, shared between bars and messages. Bars show only on a terminal.
#[derive(Clone)]
pub struct Console {
    bars: MultiProgress,
    quiet: bool,
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        let target =
            if quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        Self { bars: MultiProgress::with_draw_target(target), quiet }
    }

    /// A bar of `steps` steps, or a counter when their number is unknown. It goes when dropped.
    pub fn bar(&self, task: impl Into<Cow<'static, str>>, steps: Option<u64>) -> ProgressBar {
        let template = match steps {
            Some(_) => "{prefix:.bold} {wide_bar} {human_pos}/{human_len} {eta} {msg}",
            None => "{prefix:.bold} {spinner} {human_pos} {msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = ProgressBar::with_draw_target(steps, ProgressDrawTarget::hidden());
        self.bars.add(bar.with_style(style).with_prefix(task).with_finish(ProgressFinish::AndClear))
    }

    /// Prints a line, unless `--quiet` was given.
    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            self.bars.suspend(|| eprintln!("{message}"));
        }
    }

    /// Reports an error that does not end the run.
    pub fn error(&self, error: &anyhow::Error) {
        self.bars.suspend(|| eprintln!("error: {error:#}"));
    }
}
