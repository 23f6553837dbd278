//! What becomes of a finished run: its upload, its summary and its exit code.

use crate::cli::options::{Destination, print_json};
use crate::cli::terminal;
use crate::github::posts::{report_summary, verdict_summary};
use crate::judge::published::PublishedVerdict;
use crate::model::text::one_line;
use crate::model::{Conclusion, Manifest, Report};
use crate::runner::client::{Error, Stored};
use crate::runner::execute::Ending;
use anyhow::Result;
use std::io::Write;
use std::path::PathBuf;

pub fn say(text: &str) {
    anstream::eprintln!("kernelwatch: {}", one_line(text));
}

pub struct Outcome {
    report: Report,
    ending: Ending,
    /// `None` once it is uploaded and removed.
    bundle: Option<PathBuf>,
    stored: Option<Stored>,
    /// One for each stored run, or none at all.
    verdicts: Vec<PublishedVerdict>,
    /// The server is up and will not take the run, which waiting does not mend.
    refused: bool,
}

impl Outcome {
    pub fn new(mut report: Report, manifest: &Manifest, ending: Ending, bundle: PathBuf) -> Self {
        report.notes.extend(manifest.notes.iter().cloned());
        report.notes.extend(manifest.sickness.iter().map(|why| format!("The health check failed afterwards: {why}")));
        Self { report, ending, bundle: Some(bundle), stored: None, verdicts: Vec::new(), refused: false }
    }

    pub async fn send(&mut self, destination: &Destination, manifest: &Manifest, keep: bool) {
        let (Some(_), Some(repo), Some(bundle)) = (&destination.server, &manifest.repo, &self.bundle) else { return };
        // A fork's job has no token, and leaves its bundle as an artifact.
        let Ok(client) = destination.client().inspect_err(|error| say(&format!("not uploaded: {error:#}"))) else {
            return;
        };
        let stored = match client.upload(repo, bundle).await {
            Ok(stored) => self.stored.insert(stored),
            Err(error) => {
                self.refused = !matches!(error, Error::Unavailable(..));
                return say(&format!("not uploaded: {error}"));
            }
        };
        if !keep && std::fs::remove_file(bundle).is_ok() {
            self.bundle = None;
        }
        let asked = futures_util::future::try_join_all(stored.runs.iter().map(|run| client.verdict(*run)));
        self.verdicts = asked.await.inspect_err(|error| say(&format!("no verdict: {error}"))).unwrap_or_default();
    }

    pub fn tell(&self, json: bool) -> Result<()> {
        say(&self.report.counts().to_string());
        terminal::remarks(&mut anstream::stderr(), &self.report.problems, &self.report.notes)?;
        let mut summary = Vec::new();
        match (&self.stored, &self.bundle) {
            (Some(stored), _) if self.verdicts.is_empty() => {
                say(&format!("stored as run {}: {}", stored.run, stored.url))
            }
            (Some(stored), _) => {
                for (url, verdict) in stored.urls().zip(&self.verdicts) {
                    anstream::eprintln!(
                        "kernelwatch: {}: {}  {}",
                        terminal::conclusion(verdict.conclusion),
                        verdict.counts,
                        one_line(&url)
                    );
                    summary.push(verdict_summary(verdict, &url));
                }
            }
            (None, bundle) => bundle.iter().map(|path| path.display()).for_each(|path| {
                say(&format!("the bundle is {path}; `kernelwatch upload {path}` sends it"));
            }),
        }
        summary.push(report_summary(&self.report)?);
        append("GITHUB_STEP_SUMMARY", &(summary.join("\n\n") + "\n"));

        let (run, url) = self.stored.as_ref().map(|stored| (stored.run, &stored.url)).unzip();
        let unsent = self.bundle.as_ref().filter(|_| run.is_none()).map(|path| path.display().to_string());
        let conclusion = self.verdicts.iter().map(|verdict| verdict.conclusion).max();
        for (key, value) in
            [("url", url.cloned()), ("conclusion", conclusion.map(|it| it.to_string())), ("unsent", unsent)]
        {
            value.iter().for_each(|value| append("GITHUB_OUTPUT", &format!("{key}={}", one_line(value))));
        }
        if !json {
            return Ok(());
        }
        print_json(&serde_json::json!({
            "run": run,
            "url": url,
            "runs": self.stored.as_ref().map_or(&[][..], |stored| &stored.runs),
            "conclusion": conclusion,
            "bundle": self.bundle.as_ref().map(|path| path.to_string_lossy()),
            "complete": self.report.is_complete(),
            "problems": self.report.problems,
        }))
    }

    pub fn exit_code(&self, gate: bool) -> u8 {
        match self.ending.code() {
            _ if gate && !self.verdicts.is_empty() => u8::from(!self.verdicts.iter().all(lets_through)),
            _ if gate && !self.report.is_complete() => 1,
            0 if self.refused => 2,
            code => code,
        }
    }
}

/// A shard that finishes first is not held up by those that are still running; the check waits for them.
fn lets_through(verdict: &PublishedVerdict) -> bool {
    let early = matches!(&verdict.problems[..], [only] if only.starts_with("missing shard"));
    let settled = verdict.incidents.is_empty() && !verdict.changes.iter().any(|change| change.awaits_retest);
    verdict.conclusion == Conclusion::Success || (verdict.conclusion == Conclusion::Incomplete && early && settled)
}

/// Adds a line to the file that Actions names in a variable.
fn append(variable: &str, text: &str) {
    let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) else { return };
    let file = std::fs::File::options().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "{text}")) {
        say(&format!("cannot write to {variable}: {error}"));
    }
}
