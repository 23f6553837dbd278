//! A verdict in the two parts that it is cached in.

use super::blob;
use crate::model::{Cause, Change, Gist, Kind, RunId, Tally, Verdict, stored_changes};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A verdict without its long, quiet tail: the tests that are still failing, or added.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Brief {
    pub verdict: Verdict,
    /// Counts the tail too.
    pub tally: Tally,
}

/// The changes that a brief leaves out.
#[derive(Serialize, Deserialize)]
pub struct Tail(#[serde(with = "stored_changes")] pub Vec<Change>);

/// A verdict, ready to be cached.
pub struct VerdictRow {
    pub(super) run: RunId,
    pub(super) fingerprint: String,
    pub brief: Arc<Brief>,
    pub(super) packed_brief: Vec<u8>,
    pub(super) packed_tail: Vec<u8>,
}

impl VerdictRow {
    /// Also returns the changes that its brief leaves out.
    pub fn new(run: RunId, fingerprint: String, mut verdict: Verdict) -> Result<(Self, Tail)> {
        let tally = verdict.tally();
        let tail = Tail(verdict.changes.split_off(verdict.changes.partition_point(|change| change.kind.is_eventful())));
        verdict.changes.shrink_to_fit();
        let brief = Arc::new(Brief { verdict, tally });
        let (packed_brief, packed_tail) = (blob::from_value(&*brief)?, blob::from_value(&tail)?);
        Ok((Self { run, fingerprint, brief, packed_brief, packed_tail }, tail))
    }
}

impl Brief {
    /// Whether a cause is unknown, or a failure is taken to be old on the word of another environment.
    pub(super) fn has_unknown(&self) -> bool {
        let is_assumed_old = self.tally.of(Kind::StillFailing) > 0 && !self.verdict.environment_changes.is_empty();
        is_assumed_old || self.verdict.changes.iter().any(|change| change.cause() == Some(Cause::Unknown))
    }

    pub fn gist(&self) -> Gist {
        Gist::of(&self.verdict, self.tally.clone())
    }
}
