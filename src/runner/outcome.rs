//! What becomes of a finished run: its upload, its verdict and its exit code.

use super::client::{Client, Error, Stored};
use super::console::say;
use super::execute::Ending;
use crate::model::Status;
use crate::model::{Conclusion, Manifest, Report};
use crate::report::published::PublishedVerdict;
use std::collections::HashSet;
use std::path::PathBuf;

pub struct Outcome {
    pub report: Report,
    pub manifest: Manifest,
    pub ending: Ending,
    /// `None` once it is uploaded and removed.
    pub bundle: Option<PathBuf>,
    pub stored: Option<Stored>,
    /// With no verdict, the red tests that are known not to be the run's fault. `None` if nothing is known.
    pub excused: Option<Vec<String>>,
    /// One for each stored run, or none at all.
    verdicts: Vec<PublishedVerdict>,
    /// The server is up and will not take the run, which waiting does not mend.
    refused: bool,
}

impl Outcome {
    pub fn new(mut report: Report, manifest: Manifest, ending: Ending, bundle: PathBuf) -> Self {
        report.notes.extend(manifest.notes.iter().cloned());
        report
            .notes
            .extend(manifest.health_failure.iter().map(|why| format!("The health check failed afterwards: {why}")));
        Self {
            report,
            manifest,
            ending,
            bundle: Some(bundle),
            stored: None,
            excused: None,
            verdicts: Vec::new(),
            refused: false,
        }
    }

    /// Uploads the bundle and asks for the verdicts. With `keep`, the bundle stays on disk.
    pub async fn send(&mut self, client: &Client, keep: bool) {
        let (Some(repo), Some(bundle)) = (&self.manifest.repo, &self.bundle) else { return };
        self.stored = match client.upload(repo, bundle).await {
            Ok(stored) => Some(stored),
            Err(error) => {
                self.refused = !matches!(error, Error::Unavailable(..));
                return say(&format!("not uploaded: {error}"));
            }
        };
        if !keep && std::fs::remove_file(bundle).is_ok() {
            self.bundle = None;
        }
        self.fetch_verdicts(client).await;
    }

    /// Asks for the verdicts as they stand now.
    pub async fn fetch_verdicts(&mut self, client: &Client) {
        let runs = self.stored.iter().flat_map(|stored| &stored.runs);
        let asked = futures_util::future::try_join_all(runs.map(|run| client.verdict(*run)));
        self.verdicts = asked.await.inspect_err(|error| say(&format!("no verdict: {error}"))).unwrap_or_default();
    }

    /// Each stored run's page and verdict.
    pub fn verdicts(&self) -> impl Iterator<Item = (String, &PublishedVerdict)> {
        self.stored.iter().flat_map(Stored::urls).zip(&self.verdicts)
    }

    /// The worst of the verdicts' conclusions.
    pub fn conclusion(&self) -> Option<Conclusion> {
        self.verdicts.iter().map(|verdict| verdict.conclusion).max()
    }

    /// The red tests that are not `excused`.
    pub fn unexcused(&self) -> Option<Vec<String>> {
        let excused = HashSet::<&String>::from_iter(self.excused.as_ref()?);
        let red = self
            .report
            .devices
            .values()
            .flat_map(|cases| (0..cases.len()).filter(|row| cases.status(*row).is_red()).map(|row| cases.id(row)));
        Some(red.filter(|test| !excused.contains(test)).collect())
    }

    /// The command's own, or with `gate` the verdict's.
    pub fn exit_code(&self, gate: bool) -> u8 {
        match self.ending.code() {
            _ if gate && !self.verdicts.is_empty() => u8::from(!self.verdicts.iter().all(lets_through)),
            _ if gate && !self.report.is_complete() => 1,
            _ if gate && self.excused.is_some() => {
                let has_pass = self.report.counts().matching(Status::is_passing) > 0;
                u8::from(!has_pass || self.unexcused().is_some_and(|tests| !tests.is_empty()))
            }
            0 if self.refused => 2,
            code => code,
        }
    }
}

/// A shard that finishes first is not held up by those that are still running; the check waits for them.
fn lets_through(verdict: &PublishedVerdict) -> bool {
    let settled = verdict.incidents.is_empty() && !verdict.changes.iter().any(|change| change.awaits_retest);
    verdict.conclusion == Conclusion::Success
        || (verdict.conclusion == Conclusion::Incomplete && verdict.awaits_shards && settled)
}
