//! A verdict as the API and `--json` give it. Fields can be added but never renamed.

use crate::model::{
    Cause, Change, Conclusion, EnvironmentChange, Judgement, Kind, RunId, Square, Status, Tally, TestId, Verdict,
};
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
    pub square: Option<Square>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_retest: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PublishedIncident {
    pub first_victim: Option<String>,
    pub victims: usize,
    pub reason: String,
    pub runner: Option<String>,
}

impl PublishedVerdict {
    /// A local diff's verdicts as one. Its runs are stored nowhere, so it names none.
    pub fn of_devices(devices: impl Iterator<Item = (Option<String>, Judgement)>) -> Option<Self> {
        let each = devices.map(|(device, judgement)| {
            let mut one = Self { baseline: None, ..Self::new(judgement.verdict, judgement.tally, &judgement.names) };
            one.changes.iter_mut().for_each(|change| (change.device, change.runs) = (device.clone(), Vec::new()));
            one
        });
        let mut whole = each.reduce(|mut whole, one| {
            whole.conclusion = whole.conclusion.max(one.conclusion);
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
        let change = |Change { test, kind, before, after, evidence }: Change| {
            let evidence = evidence.map(|evidence| *evidence).unwrap_or_default();
            PublishedChange {
                test: name(test),
                device: None,
                kind,
                before,
                after,
                cause: evidence.cause,
                evidence: evidence.sentence,
                signature: evidence.signature,
                runs: evidence.runs,
                square: evidence.square,
                awaits_retest: evidence.awaits_retest,
            }
        };
        let incidents = verdict.incidents.into_iter().map(|incident| PublishedIncident {
            first_victim: incident.first_victim.map(name),
            victims: incident.victims,
            reason: incident.reason,
            runner: incident.runner,
        });
        Self {
            conclusion: verdict.conclusion,
            baseline: verdict.baseline,
            environment_changes: verdict.environment_changes,
            changes: verdict.changes.into_iter().map(change).collect(),
            counts,
            next: None,
            problems: verdict.problems,
            notes: verdict.notes,
            incidents: incidents.collect(),
        }
    }
}
