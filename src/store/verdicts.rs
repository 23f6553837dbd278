//! The cache of verdicts. A row that cannot be read is a miss, so the types in it are free to change.

use super::{Store, blob, list};
use crate::model::Cause;
use crate::model::Gist;
use crate::model::stored_changes;
use crate::model::{Change, Kind, RunId, Tally, Verdict};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use std::collections::HashMap;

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
struct Tail(#[serde(with = "stored_changes")] Vec<Change>);

impl Brief {
    /// Whether a cause is unknown, or a failure is taken to be old on the word of another environment.
    fn has_unknown(&self) -> bool {
        let is_assumed_old = self.tally.of(Kind::StillFailing) > 0 && !self.verdict.environment_changes.is_empty();
        is_assumed_old || self.verdict.changes.iter().any(|change| change.cause() == Some(Cause::Unknown))
    }

    pub fn gist(&self) -> Gist {
        Gist::of(&self.verdict, self.tally.clone())
    }
}

impl Store {
    /// The verdicts that are cached under the fingerprints given.
    pub async fn briefs(&self, wanted: &HashMap<RunId, Vec<String>>) -> Result<HashMap<RunId, Brief>> {
        let sql = format!(
            "SELECT run, fingerprint, brief FROM verdicts WHERE run IN ({})",
            list(wanted.keys().map(|run| run.0))
        );
        let rows: Vec<(i64, String, Vec<u8>)> =
            sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await?;
        let fresh = rows.into_iter().filter(|(run, fingerprint, _)| wanted[&RunId(*run)].contains(fingerprint));
        Ok(fresh.filter_map(|(run, _, brief)| Some((RunId(run), blob::to_value(&brief).ok()?))).collect())
    }

    /// The same, for their gists.
    pub async fn gists(&self, wanted: &HashMap<RunId, Vec<String>>) -> Result<HashMap<RunId, Gist>> {
        let sql = format!(
            "SELECT run, fingerprint, gist FROM verdicts JOIN gists USING (run) WHERE run IN ({})",
            list(wanted.keys().map(|run| run.0))
        );
        let rows: Vec<(i64, String, Option<String>)> =
            sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await?;
        let fresh = rows.into_iter().filter(|(run, fingerprint, _)| wanted[&RunId(*run)].contains(fingerprint));
        Ok(fresh.filter_map(|(run, _, gist)| Some((RunId(run), serde_json::from_str(&gist?).ok()?))).collect())
    }

    /// The run's cached verdict, or `None` if it is missing, unreadable or has another fingerprint.
    pub async fn verdict(&self, run: RunId, fingerprint: &str) -> Result<Option<Verdict>> {
        let query = sqlx::query_as("SELECT brief, rest FROM verdicts WHERE run = $1 AND fingerprint = $2");
        let row: Option<(Vec<u8>, Vec<u8>)> = query.bind(run.0).bind(fingerprint).fetch_optional(&self.pool).await?;
        let Some((brief, rest)) = row else { return Ok(None) };
        let unpack = move || {
            let mut verdict = blob::to_value::<Brief>(&brief).ok()?.verdict;
            verdict.changes.append(&mut blob::to_value::<Tail>(&rest).ok()?.0);
            Some(verdict)
        };
        Ok(tokio::task::spawn_blocking(unpack).await?)
    }

    /// Caches a verdict in place of the run's last one. Returns its brief, and the changes that the brief leaves out.
    pub async fn save_verdict(&self, run: RunId, fingerprint: &str, mut verdict: Verdict) -> (Brief, Vec<Change>) {
        let tally = verdict.tally();
        let tail = Tail(verdict.changes.split_off(verdict.changes.partition_point(|change| change.kind.is_eventful())));
        let brief = Brief { verdict, tally };
        // Pages judge too, and must work on a full disk.
        if let Err(error) = self.write_verdict(run, fingerprint, &brief, &tail).await {
            tracing::warn!(run = run.0, error = format!("{error:#}"), "cannot cache a verdict");
        }
        (brief, tail.0)
    }

    async fn write_verdict(&self, run: RunId, fingerprint: &str, brief: &Brief, tail: &Tail) -> Result<()> {
        let blobs = tokio::task::block_in_place(|| anyhow::Ok((blob::from_value(brief)?, blob::from_value(tail)?)))?;
        let mut write = self.write().await?;
        let upsert = sqlx::query(
            "INSERT INTO verdicts (run, fingerprint, brief, rest) VALUES ($1, $2, $3, $4)
             ON CONFLICT (run) DO UPDATE SET fingerprint = excluded.fingerprint, brief = excluded.brief,
                 rest = excluded.rest",
        );
        upsert.bind(run.0).bind(fingerprint).bind(blobs.0).bind(blobs.1).execute(write.db()).await?;
        let upsert = sqlx::query(
            "INSERT INTO gists (run, has_unknown, gist) VALUES ($1, $2, $3)
             ON CONFLICT (run) DO UPDATE SET has_unknown = excluded.has_unknown, gist = excluded.gist",
        );
        let gist = serde_json::to_string(&brief.gist())?;
        upsert.bind(run.0).bind(i64::from(brief.has_unknown())).bind(gist).execute(write.db()).await?;
        write.commit().await
    }
}
