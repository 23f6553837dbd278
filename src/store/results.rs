//! Packed results in the database.

use super::memo::ResultsKey;
use super::pack::{DETAILS, WRITTEN_OFF};
use super::pack::{chunk_of, within_chunk};
use super::{Packed, Piece, Store, Want, Write, list};
use crate::model::{Case, Run, RunId, Statuses, TestId};
use anyhow::Result;
use rayon::prelude::*;
use sqlx::{AnyExecutor, AssertSqlSafe};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

async fn load(
    db: impl AnyExecutor<'_>,
    runs: &[RunId],
    level: Want,
    chunks: Option<&[i64]>,
) -> Result<HashMap<RunId, Packed>> {
    let only = chunks.map(|chunks| format!("AND chunk IN ({})", list(chunks.iter().copied()))).unwrap_or_default();
    let (ids, kinds) = (list(runs.iter().map(|run| run.0)), list(level.kinds().iter().copied()));
    let sql = format!("SELECT run, kind, chunk, data FROM results WHERE run IN ({ids}) AND kind IN ({kinds}) {only}");
    let rows: Vec<(i64, i64, i64, Vec<u8>)> =
        sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(db).await?;
    let mut found: HashMap<RunId, Vec<Piece>> = runs.iter().map(|run| (*run, Vec::new())).collect();
    // Waking other threads costs more than a few small blobs do.
    let is_large = rows.iter().map(|(.., data)| data.len()).sum::<usize>() > 100_000;
    for (run, kind, chunk, data) in rows {
        found.entry(RunId(run)).or_default().push(Piece { kind, chunk, data });
    }
    let unpack = |(run, pieces): (RunId, Vec<Piece>)| {
        let mut packed = Packed::new(run);
        for piece in pieces {
            packed.add(piece)?;
        }
        Ok((run, packed))
    };
    tokio::task::spawn_blocking(move || match is_large {
        true => found.into_par_iter().map(unpack).collect(),
        false => found.into_iter().map(unpack).collect(),
    })
    .await?
}

fn chunks_of(tests: &[TestId]) -> Arc<[i64]> {
    let chunks = tests.chunk_by(|a, b| chunk_of(*a) == chunk_of(*b)).map(|same| chunk_of(same[0]));
    BTreeSet::from_iter(chunks).into_iter().collect()
}

impl Store {
    /// Has an entry for every run asked for.
    pub async fn results(&self, runs: &[RunId], level: Want) -> Result<HashMap<RunId, Packed>> {
        load(&self.pool, runs, level, None).await
    }

    /// Loads only the chunks that hold `tests`; tests in other chunks read as absent.
    pub async fn results_of(&self, runs: &[RunId], level: Want, tests: &[TestId]) -> Result<HashMap<RunId, Packed>> {
        load(&self.pool, runs, level, Some(&chunks_of(tests))).await
    }

    /// Like `results`, or with `tests` like `results_of`, for runs that the next upload is likely to need too.
    pub async fn shared_results(
        &self,
        runs: &[&Run],
        level: Want,
        tests: Option<&[TestId]>,
    ) -> Result<HashMap<RunId, Arc<Packed>>> {
        let chunks = tests.map(chunks_of);
        let (mut found, mut missing) = (HashMap::with_capacity(runs.len()), HashMap::new());
        for run in runs {
            let key = ResultsKey {
                run: run.id,
                shards: run.parts.len(),
                executed: run.counts.executed(),
                level,
                chunks: chunks.clone(),
            };
            match self.memos.results.get(&key) {
                Some(packed) => _ = found.insert(run.id, packed),
                None => _ = missing.insert(run.id, key),
            }
        }
        if !missing.is_empty() {
            for (run, packed) in
                load(&self.pool, &Vec::from_iter(missing.keys().copied()), level, chunks.as_deref()).await?
            {
                let packed = Arc::new(packed);
                self.memos.results.put(missing[&run].clone(), packed.clone(), packed.bytes());
                found.insert(run, packed);
            }
        }
        Ok(found)
    }

    /// One test's result in each run that has it, with its message and measurements in the runs `with_details`.
    pub async fn one_test(
        &self,
        test: TestId,
        runs: &[(RunId, Want)],
        with_details: BTreeSet<RunId>,
    ) -> Result<HashMap<RunId, Case>> {
        let of_kind = |kind: i64| {
            let wanted = runs.iter().filter(|(run, level)| {
                let level_has_kind = level.kinds().contains(&kind);
                let skips_details = kind == DETAILS && !with_details.contains(run);
                level_has_kind && !skips_details
            });
            let ids = list(wanted.map(|(run, _)| run.0));
            format!(
                "SELECT run, kind, chunk, data FROM results WHERE run IN ({ids}) AND kind = {kind} AND chunk = {}",
                chunk_of(test)
            )
        };
        let sql = Want::Everything.kinds().iter().copied().map(of_kind).collect::<Vec<String>>().join(" UNION ALL ");
        let mut rows: Vec<(i64, i64, i64, Vec<u8>)> =
            sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await?;
        rows.sort_by_key(|row| row.0);
        // Each thread unpacks one run at a time, so that a thousand take no more memory.
        let case = move |rows: &mut [(i64, i64, i64, Vec<u8>)]| {
            let mut packed = Packed::new(RunId(rows[0].0));
            for (_, kind, _, data) in rows.iter_mut() {
                packed.add(Piece { kind: *kind, chunk: 0, data: std::mem::take(data) })?;
            }
            let test = within_chunk(test);
            let Some(status) = packed.status(test) else { return Ok(None) };
            let case =
                Case { id: String::new(), status, seconds: packed.seconds(test), detail: packed.detail(test)?.clone() };
            Ok(Some((RunId(rows[0].0), case)))
        };
        tokio::task::spawn_blocking(move || {
            let runs: Vec<&mut [_]> = rows.chunk_by_mut(|a, b| a.0 == b.0).collect();
            runs.into_par_iter().with_min_len(12).map(case).filter_map(Result::transpose).collect()
        })
        .await?
    }
}

impl Write {
    /// All of a run's results, which are empty if none are stored.
    pub async fn results(&mut self, run: RunId) -> Result<Packed> {
        Ok(load(self.db(), &[run], Want::Everything, None).await?.remove(&run).unwrap_or_default())
    }

    /// Keeps a run's pieces from being read again. Returns false if that was done before.
    pub async fn write_off_results(&mut self, run: RunId) -> Result<bool> {
        let update = sqlx::query("UPDATE results SET kind = kind + $2 WHERE run = $1 AND kind < $2");
        Ok(update.bind(run.0).bind(WRITTEN_OFF).execute(self.db()).await?.rows_affected() > 0)
    }

    /// Replaces a run's results.
    pub async fn save_results(&mut self, run: RunId, pieces: Vec<Piece>) -> Result<()> {
        sqlx::query("DELETE FROM results WHERE run = $1").bind(run.0).execute(self.db()).await?;
        for Piece { kind, chunk, data } in pieces {
            let insert = sqlx::query("INSERT INTO results (run, kind, chunk, data) VALUES ($1, $2, $3, $4)");
            insert.bind(run.0).bind(kind).bind(chunk).bind(data).execute(self.db()).await?;
        }
        Ok(())
    }
}
