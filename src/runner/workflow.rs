//! What a run leaves for the Actions job around it.

use super::console::{IS_IN_ACTIONS, say};
use super::git;
use super::outcome::Outcome;
use super::source_line::source_line;
use crate::github::posts::{error_commands, own_summary, results_summary, verdict_summary};
use crate::model::text::one_line;
use anyhow::Result;
use std::io::Write;

/// Writes the job's summary, its annotations and the step's outputs. Outside Actions it does nothing.
pub fn tell_workflow(outcome: &Outcome, is_gated: bool, has_server: bool) -> Result<()> {
    let mut summary: Vec<String> = outcome.verdicts().map(|(url, verdict)| verdict_summary(verdict, &url)).collect();
    summary.push(match outcome.own_conclusion() {
        Some(conclusion) => own_summary(
            &outcome.report,
            (&outcome.red_tests, &outcome.speeds),
            is_gated.then_some((conclusion, &outcome.manifest)),
        )?,
        None => results_summary(&outcome.report)?,
    });
    append("GITHUB_STEP_SUMMARY", &(summary.join("\n\n") + "\n"));
    let is_proposal = outcome.manifest.base.is_some();
    if is_gated && is_proposal && outcome.own_conclusion().is_some() && *IS_IN_ACTIONS {
        let root = git::root();
        for command in error_commands(&outcome.report, &outcome.red_tests, |detail| source_line(detail, root.as_ref()?))
        {
            writeln!(std::io::stderr(), "{command}")?;
        }
    }
    let conclusion = if has_server { outcome.conclusion() } else { outcome.own_conclusion() };
    let unsent = if outcome.stored.is_none() { outcome.bundle.as_ref() } else { None };
    let outputs = [
        ("url", outcome.stored.as_ref().map(|stored| stored.url.clone())),
        ("conclusion", conclusion.map(|conclusion| conclusion.to_string())),
        ("unsent", unsent.map(|path| path.display().to_string())),
    ];
    for (key, value) in outputs {
        value.iter().for_each(|value| append("GITHUB_OUTPUT", &format!("{key}={}", one_line(value))));
    }
    Ok(())
}

/// Adds a line to the file that Actions names in a variable.
fn append(variable: &str, text: &str) {
    let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) else { return };
    let file = std::fs::File::options().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "{text}")) {
        say(&format!("cannot write to {variable}: {error}"));
    }
}
