//! All that `kernelwatch run` does: runs the suite, uploads it, and settles what is new.

use super::client::Client;
use super::client::NO_CREDENTIALS;
use super::console::say;
use super::execute::Ending;
use super::gate;
use super::outcome::Outcome;
use super::search::settle::Settling;
use super::suite_run::SuiteRun;
use crate::model::Manifest;
use crate::report::orders::Orders;
use anyhow::Result;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

pub struct Job {
    pub run: SuiteRun,
    /// `None` with no server.
    pub client: Option<Client>,
    pub settle: Option<Duration>,
    pub stop: CancellationToken,
}

impl Job {
    /// The client, if it may upload.
    fn client(&self) -> Option<&Client> {
        self.client.as_ref().filter(|client| client.has_credentials())
    }

    fn settling(&self) -> Settling<'_> {
        Settling { suite: &self.run.suite, limit: self.settle, stop: &self.stop }
    }

    /// Searches instead of running the suite, if the job was dispatched for that and can build. Says whether it did.
    pub async fn search_if_ordered(&self, manifest: &Manifest) -> Result<bool> {
        let (Some(client), Some(repo), Some(request), Some(_)) =
            (self.client(), &manifest.repo, manifest.request, &self.run.suite.build)
        else {
            return Ok(false);
        };
        let asked = client.get(&format!("/api/v1/repos/{repo}/requests/{request}/orders")).await;
        let orders: Orders =
            asked.inspect_err(|error| say(&format!("no orders, so the suite is run: {error}"))).unwrap_or_default();
        if orders.orders.is_empty() {
            return Ok(false);
        }
        let (manifest, ..) =
            self.run.probe(manifest.clone(), &self.run.suite.settings().environment.unwrap_or_default()).await;
        self.settling().ordered(orders, &manifest, client).await.map(|()| true)
    }

    /// The run's own results are sent first, so nothing that happens to the settling loses them.
    pub async fn run(&self, manifest: Manifest) -> Result<Outcome> {
        let settles_for = self.settle.map(|limit| limit.as_secs() as u32);
        let mut outcome = self.run.run(Manifest { settles_for, ..manifest }, &self.stop).await?;
        let mut trunk = None;
        match &self.client {
            Some(client) if client.has_credentials() => outcome.send(client, self.run.bundle.is_some()).await,
            // A fork's job has no token, and leaves its bundle as an artifact.
            Some(client) => {
                say(&format!("not uploaded: {NO_CREDENTIALS}"));
                trunk = gate::ask(client, &outcome.manifest).await;
            }
            None => {}
        }
        outcome.report.problems.extend(trunk.as_ref().and_then(|trunk| gate::shortfall(&outcome, trunk)));
        outcome.excused = trunk.map(|trunk| gate::known_tests(&outcome, &trunk, &self.run.suite.settings()));
        if self.settle.is_some() && outcome.ending != Ending::Cancelled && !outcome.manifest.control {
            let settled = self.settle(&mut outcome).await;
            settled.err().into_iter().for_each(|error| say(&format!("not settled: {error:#}")));
        }
        Ok(outcome)
    }

    async fn settle(&self, outcome: &mut Outcome) -> Result<()> {
        let Some(client) = self.client().filter(|_| outcome.stored.is_some()) else {
            let excused = self.settling().in_bundle(outcome, outcome.excused.as_deref().unwrap_or_default()).await?;
            if outcome.manifest.base.is_some() && !excused.is_empty() {
                outcome.excused.get_or_insert_default().extend(excused);
            }
            return Ok(());
        };
        let settled = self.settling().uploaded(outcome, client).await;
        outcome.fetch_verdicts(client).await;
        settled
    }
}
