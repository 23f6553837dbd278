//! What becomes of a finished run: its upload, its verdict and its exit code.

use super::client::{Client, Error, Stored};
use super::console::say;
use super::execute::Ending;
use crate::model::{Conclusion, Manifest, Report};
use crate::report::gate::{self, RedTest, TriedSpeed};
use crate::report::published::PublishedVerdict;
use std::path::PathBuf;
use std::time::Duration;

pub struct Outcome {
    pub report: Report,
    pub manifest: Manifest,
    pub ending: Ending,
    /// `None` once it is uploaded and removed.
    pub bundle: Option<PathBuf>,
    pub stored: Option<Stored>,
    pub build_time: Duration,
    /// How long the job may settle, if at all.
    pub settle_limit: Option<Duration>,
    /// With no verdict, what the job itself knows of each red result.
    pub red_tests: Vec<RedTest>,
    /// And of each benchmark whose speed may have changed.
    pub speeds: Vec<TriedSpeed>,
    pub is_compared_with_trunk: bool,
    /// Why the checkout is not back after the trials. Later steps must not run on old code.
    pub checkout_error: Option<anyhow::Error>,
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
            build_time: Duration::ZERO,
            settle_limit: None,
            red_tests: Vec::new(),
            speeds: Vec::new(),
            is_compared_with_trunk: false,
            checkout_error: None,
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

    /// Asks for the verdicts as they stand now. If the server does not say, the earlier ones hold.
    pub async fn fetch_verdicts(&mut self, client: &Client) {
        let runs = self.stored.iter().flat_map(|stored| &stored.runs);
        let asked = futures_util::future::try_join_all(runs.map(|run| client.verdict(*run)));
        match asked.await {
            Ok(verdicts) => self.verdicts = verdicts,
            Err(error) => say(&format!("no verdict: {error}")),
        }
    }

    /// Each stored run's page and verdict.
    pub fn verdicts(&self) -> impl Iterator<Item = (String, &PublishedVerdict)> {
        self.stored.iter().flat_map(Stored::urls).zip(&self.verdicts)
    }

    /// The worst of the verdicts' conclusions.
    pub fn conclusion(&self) -> Option<Conclusion> {
        self.verdicts.iter().map(|verdict| verdict.conclusion).max()
    }

    /// What `--gate` goes by where there is no verdict.
    pub fn own_conclusion(&self) -> Option<Conclusion> {
        self.verdicts.is_empty().then(|| gate::conclusion(&self.report, &self.red_tests, &self.speeds))
    }

    /// The command's own, or with `is_gated` the conclusion's.
    pub fn exit_code(&self, is_gated: bool) -> u8 {
        let code = match self.own_conclusion() {
            _ if !is_gated => self.ending.code(),
            Some(Conclusion::Failure) if !self.is_compared_with_trunk && self.report.is_complete() => {
                self.ending.code().max(1)
            }
            Some(conclusion) => u8::from(conclusion != Conclusion::Success),
            None => u8::from(!self.verdicts.iter().all(lets_through)),
        };
        if code == 0 && self.refused { 2 } else { code }
    }
}

/// A shard that finishes first is not held up by those that are still running; the check waits for them.
fn lets_through(verdict: &PublishedVerdict) -> bool {
    let settled = verdict.incidents.is_empty() && !verdict.changes.iter().any(|change| change.awaits_retest);
    verdict.conclusion == Conclusion::Success
        || (verdict.conclusion == Conclusion::Incomplete && verdict.awaits_shards && settled)
}
