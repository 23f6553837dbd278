//! The cache of verdicts.

use super::{Store, blob, list};
use crate::model::{Change, Kind, RunId, Tally, Verdict};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use std::collections::HashMap;

/// A verdict without its long, quiet tail: the tests that are still failing, or added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Brief {
    pub verdict: Verdict,
    /// Counts the tail too.
    pub tally: Tally,
}

impl Store {
    /// The verdicts that are cached under the fingerprints given.
    pub async fn briefs(&self, wanted: &HashMap<RunId, String>) -> Result<HashMap<RunId, Brief>> {
        let sql = format!(
            "SELECT run, fingerprint, brief FROM verdicts WHERE run IN ({})",
            list(wanted.keys().map(|run| run.0))
        );
        let rows: Vec<(i64, String, Vec<u8>)> =
            sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await?;
        let fresh = rows.into_iter().filter(|(run, fingerprint, _)| wanted[&RunId(*run)] == *fingerprint);
        fresh.map(|(run, _, brief)| Ok((RunId(run), blob::to_value(&brief)?))).collect()
    }

    pub async fn verdict(&self, run: RunId, fingerprint: &str) -> Result<Option<Verdict>> {
        let query = sqlx::query_as("SELECT brief, rest FROM verdicts WHERE run = $1 AND fingerprint = $2");
        let row: Option<(Vec<u8>, Vec<u8>)> = query.bind(run.0).bind(fingerprint).fetch_optional(&self.pool).await?;
        let Some((brief, rest)) = row else { return Ok(None) };
        tokio::task::spawn_blocking(move || {
            let mut verdict = blob::to_value::<Brief>(&brief)?.verdict;
            verdict.changes.append(&mut blob::to_value(&rest)?);
            Ok(Some(verdict))
        })
        .await?
    }

    pub async fn save_verdict(
        &self,
        run: RunId,
        fingerprint: &str,
        mut verdict: Verdict,
    ) -> Result<(Brief, Vec<Change>)> {
        let (brief, rest, blobs) = tokio::task::spawn_blocking(move || {
            let tally = verdict.tally();
            let rest =
                verdict.changes.split_off(verdict.changes.partition_point(|change| change.kind < Kind::StillFailing));
            let brief = Brief { verdict, tally };
            let blobs = (blob::from_value(&brief)?, blob::from_value(&rest)?);
            anyhow::Ok((brief, rest, blobs))
        })
        .await??;
        let mut write = self.write().await?;
        let upsert = sqlx::query(
            "INSERT INTO verdicts (run, fingerprint, brief, rest) VALUES ($1, $2, $3, $4)
             ON CONFLICT (run) DO UPDATE SET fingerprint = excluded.fingerprint, brief = excluded.brief, rest = excluded.rest",
        );
        upsert.bind(run.0).bind(fingerprint).bind(blobs.0).bind(blobs.1).execute(write.db()).await?;
        write.commit().await?;
        Ok((brief, rest))
    }
}
