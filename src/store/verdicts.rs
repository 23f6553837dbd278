//! The cache of verdicts. A row that cannot be read is a miss, so the types in it are free to change.

use super::{Brief, Store, Tail, VerdictRow, blob, list};
use crate::model::{Gist, RunId, Verdict};
use anyhow::Result;
use sqlx::AssertSqlSafe;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

impl Store {
    /// The verdicts that are cached under the fingerprints given.
    pub async fn briefs(&self, wanted: &HashMap<RunId, Vec<String>>) -> Result<HashMap<RunId, Arc<Brief>>> {
        let remembered = |(run, fingerprints): (&RunId, &Vec<String>)| {
            let (fingerprint, brief) = &*self.memos.briefs.get(run)?;
            fingerprints.contains(fingerprint).then(|| (*run, brief.clone()))
        };
        let mut found: HashMap<RunId, Arc<Brief>> = wanted.iter().filter_map(remembered).collect();
        let missing = list(wanted.keys().filter(|run| !found.contains_key(run)).map(|run| run.0));
        let sql = format!("SELECT run, fingerprint, brief FROM verdicts WHERE run IN ({missing})");
        let rows: Vec<(i64, String, Vec<u8>)> =
            sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await?;
        for (run, fingerprint, packed) in rows {
            if wanted[&RunId(run)].contains(&fingerprint)
                && let Ok(brief) = blob::to_value(&packed).map(Arc::new)
            {
                self.remember_brief(RunId(run), fingerprint, &brief, &packed);
                found.insert(RunId(run), brief);
            }
        }
        Ok(found)
    }

    fn remember_brief(&self, run: RunId, fingerprint: String, brief: &Arc<Brief>, packed: &[u8]) {
        let bytes = 2 * blob::size(packed).unwrap_or(0) + size_of_val(&brief.verdict.changes[..]);
        self.memos.briefs.put(run, Arc::new((fingerprint, brief.clone())), bytes);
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

    /// Caches verdicts in place of their runs' last ones.
    pub async fn save_verdicts(&self, rows: &[VerdictRow]) {
        rows.iter()
            .for_each(|row| self.remember_brief(row.run, row.fingerprint.clone(), &row.brief, &row.packed_brief));
        // Pages judge too, and must work on a full disk.
        if !rows.is_empty()
            && let Err(error) = self.write_verdicts(rows).await
        {
            tracing::warn!(run = rows[0].run.0, error = format!("{error:#}"), "cannot cache a verdict");
        }
    }

    async fn write_verdicts(&self, rows: &[VerdictRow]) -> Result<()> {
        let mut write = self.write().await?;
        // In one order, or two replicas could wait for each other.
        for VerdictRow { run, fingerprint, brief, packed_brief, packed_tail } in
            BTreeMap::from_iter(rows.iter().map(|row| (row.run, row))).into_values()
        {
            let upsert = sqlx::query(
                "INSERT INTO verdicts (run, fingerprint, brief, rest) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (run) DO UPDATE SET fingerprint = excluded.fingerprint, brief = excluded.brief,
                     rest = excluded.rest",
            );
            upsert.bind(run.0).bind(fingerprint).bind(packed_brief).bind(packed_tail).execute(write.db()).await?;
            let upsert = sqlx::query(
                "INSERT INTO gists (run, has_unknown, gist) VALUES ($1, $2, $3)
                 ON CONFLICT (run) DO UPDATE SET has_unknown = excluded.has_unknown, gist = excluded.gist",
            );
            let gist = serde_json::to_string(&brief.gist())?;
            upsert.bind(run.0).bind(i64::from(brief.has_unknown())).bind(gist).execute(write.db()).await?;
        }
        write.commit().await
    }
}
