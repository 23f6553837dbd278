//! A verdict as the API and `--json` give it. Fields can be added but never renamed.

use crate::model::{
    Cause, Change, Conclusion, EnvironmentChange, Judgement, Kind, Problem, RunId, Square, SquareCell, Status, Tally,
    TestId, Verdict,
};
use crate::model::{Gist, QuarantineTerm, Sha};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublishedVerdict {
    pub conclusion: Conclusion,
    pub baseline: Option<RunId>,
    pub environment_changes: Vec<EnvironmentChange>,
    /// New ones first.
    pub changes: Vec<PublishedChange>,
    /// How many changes there are of each kind, on all pages.
    pub counts: Tally,
    /// The path of the next page of changes.
    pub next: Option<String>,
    /// Why the run is incomplete.
    pub problems: Vec<String>,
    /// The only problem is that some shards have not arrived.
    #[serde(default)]
    pub awaits_shards: bool,
    pub notes: Vec<String>,
    pub incidents: Vec<PublishedIncident>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublishedChange {
    pub test: String,
    /// In a local diff of reports that name devices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    pub kind: Kind,
    /// Null when the test is absent.
    pub before: Option<Status>,
    pub after: Option<Status>,
    pub cause: Option<Cause>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub evidence: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub signature: String,
    /// The runs that the evidence rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub square: Option<PublishedSquare>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_retest: bool,
    /// It makes the conclusion `failure`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocks: bool,
    /// It would block, or wait for a retest, but for this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quarantine: Option<QuarantineTerm>,
    /// The one trunk commit that can have brought it.
    pub culprit: Option<Sha>,
    /// For a change of speed, the new time over the old. Above one is slower, also for a rate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ratio: Option<f64>,
    /// Where the true ratio lies. One run of each gives none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublishedIncident {
    pub first_victim: Option<String>,
    pub victims: usize,
    pub reason: String,
    pub runner: Option<String>,
}

/// Old and new code on the old and new environment. `None` is a cell that nothing has run.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Square")]
pub struct PublishedSquare {
    pub old_environment: String,
    pub new_environment: String,
    /// In the old environment, then the new.
    pub old_code: [SquareCell; 2],
    pub new_code: [SquareCell; 2],
}

impl From<Square> for PublishedSquare {
    fn from(Square { old_environment, new_environment, old_code, new_code }: Square) -> Self {
        Self { old_environment, new_environment, old_code, new_code }
    }
}

/// Each item in words.
pub fn sentences(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

impl PublishedChange {
    fn new(Change { kind, before, after, evidence, .. }: Change, test: String) -> Self {
        let evidence = evidence.as_deref();
        let speed = evidence.and_then(|evidence| evidence.reason.speed());
        Self {
            test,
            device: None,
            kind,
            before,
            after,
            cause: evidence.and_then(|evidence| evidence.cause),
            evidence: evidence.map(|evidence| evidence.reason.to_string()).unwrap_or_default(),
            signature: evidence.map(|evidence| evidence.signature.clone()).unwrap_or_default(),
            runs: evidence.map(|evidence| evidence.runs.clone()).unwrap_or_default(),
            square: evidence.and_then(|evidence| evidence.square.clone()).map(PublishedSquare::from),
            awaits_retest: evidence.is_some_and(|evidence| evidence.awaits_retest),
            blocks: evidence.is_some_and(|evidence| evidence.blocks),
            quarantine: evidence.and_then(|evidence| evidence.quarantine.clone()),
            culprit: evidence.and_then(|evidence| evidence.culprit.clone()),
            ratio: speed.map(|speed| speed.ratio),
            interval: speed.and_then(|speed| speed.interval),
        }
    }
}

impl PublishedVerdict {
    /// Its counts, with the reasons for which new failures do not block.
    pub fn summary(&self) -> String {
        let unblocking = self.changes.iter().filter(|change| change.kind.is_new() && !change.blocks);
        let reasons = unblocking.map(|change| (change.cause, change.quarantine.is_some()));
        Gist::new(self.conclusion, self.counts.clone(), reasons).to_string()
    }

    /// A local diff's verdicts as one. Its runs are stored nowhere, so it names none.
    pub fn of_devices(devices: impl Iterator<Item = (Option<String>, Judgement)>) -> Option<Self> {
        let each = devices.map(|(device, judgement)| {
            let mut one = Self { baseline: None, ..Self::new(judgement.verdict, judgement.tally, &judgement.names) };
            one.changes.iter_mut().for_each(|change| (change.device, change.runs) = (device.clone(), Vec::new()));
            one
        });
        let mut whole = each.reduce(|mut whole, one| {
            whole.conclusion = whole.conclusion.max(one.conclusion);
            whole.awaits_shards &= one.awaits_shards;
            whole.changes.extend(one.changes);
            whole.incidents.extend(one.incidents);
            one.counts.0.into_iter().for_each(|(kind, count)| *whole.counts.0.entry(kind).or_default() += count);
            for (all, own) in [(&mut whole.problems, one.problems), (&mut whole.notes, one.notes)] {
                let new: Vec<String> = own.into_iter().filter(|remark| !all.contains(remark)).collect();
                all.extend(new);
            }
            whole
        })?;
        whole.changes.sort_by_key(|change| change.kind);
        Some(whole)
    }

    pub fn new(verdict: Verdict, counts: Tally, names: &HashMap<TestId, String>) -> Self {
        let name = |test: TestId| names.get(&test).cloned().unwrap_or_default();
        let change = |change: Change| {
            let test = name(change.test);
            PublishedChange::new(change, test)
        };
        let incidents = verdict.incidents.into_iter().map(|incident| PublishedIncident {
            first_victim: incident.first_victim.map(name),
            victims: incident.victims,
            reason: incident.trigger.to_string(),
            runner: incident.runner,
        });
        Self {
            conclusion: verdict.conclusion,
            baseline: verdict.baseline,
            environment_changes: verdict.environment_changes,
            changes: verdict.changes.into_iter().map(change).collect(),
            counts,
            next: None,
            awaits_shards: matches!(verdict.problems[..], [Problem::MissingShards(_)]),
            problems: sentences(&verdict.problems),
            notes: sentences(&verdict.notes),
            incidents: incidents.collect(),
        }
    }
}
