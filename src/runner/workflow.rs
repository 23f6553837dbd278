//! What a run leaves for the Actions job around it.

use super::console::say;
use super::outcome::Outcome;
use crate::github::posts::{own_summary, report_summary, verdict_summary};
use crate::model::text::one_line;
use anyhow::Result;
use std::io::Write;

impl Outcome {
    /// Writes the job's summary and the step's outputs. Outside Actions it does nothing.
    pub fn tell_workflow(&self, is_gated: bool) -> Result<()> {
        let mut summary: Vec<String> = self.verdicts().map(|(url, verdict)| verdict_summary(verdict, &url)).collect();
        summary.push(match self.own_conclusion() {
            Some(conclusion) => own_summary(&self.report, &self.red_tests, is_gated.then_some(conclusion))?,
            None => report_summary(&self.report)?,
        });
        append("GITHUB_STEP_SUMMARY", &(summary.join("\n\n") + "\n"));
        let unsent = self.bundle.as_ref().filter(|_| self.stored.is_none());
        let outputs = [
            ("url", self.stored.as_ref().map(|stored| stored.url.clone())),
            ("conclusion", self.conclusion().map(|conclusion| conclusion.to_string())),
            ("unsent", unsent.map(|path| path.display().to_string())),
        ];
        for (key, value) in outputs {
            value.iter().for_each(|value| append("GITHUB_OUTPUT", &format!("{key}={}", one_line(value))));
        }
        Ok(())
    }
}

/// Adds a line to the file that Actions names in a variable.
fn append(variable: &str, text: &str) {
    let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) else { return };
    let file = std::fs::File::options().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "{text}")) {
        say(&format!("cannot write to {variable}: {error}"));
    }
}
