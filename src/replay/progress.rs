//! How far a long phase has come: a bar on a terminal, and elsewhere a line for each tenth.

use crate::runner::console::say;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress {
    bar: ProgressBar,
    total: u64,
}

impl Progress {
    pub fn new(phase: &'static str, total: usize) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left").expect("a fixed template");
        let bar = ProgressBar::new(total as u64).with_style(style).with_message(phase);
        Self { bar: bar.with_finish(ProgressFinish::AndClear), total: total as u64 }
    }

    pub fn advance(&self) {
        self.bar.inc(1);
        let (done, tenths) = (self.bar.position(), |done: u64| 10 * done / self.total);
        if self.bar.is_hidden() && tenths(done) > tenths(done - 1) {
            say(&format!("{}: {done} of {}", self.bar.message(), self.total));
        }
    }
}
