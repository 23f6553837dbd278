//! Packed results in the database.

use super::pack::{chunk_of, within_chunk};
use super::{Packed, Piece, Store, Want, Write, list};
use crate::model::{Case, Outcomes, RunId, TestId};
use anyhow::Result;
use rayon::prelude::*;
use sqlx::{AnyExecutor, AssertSqlSafe};
use std::collections::{BTreeSet, HashMap};

async fn load(
    db: impl AnyExecutor<'_>,
    runs: &[RunId],
    want: Want,
    chunks: Option<BTreeSet<i64>>,
) -> Result<HashMap<RunId, Packed>> {
    let only = chunks.map(|chunks| format!("AND chunk IN ({})", list(chunks))).unwrap_or_default();
    let (ids, kinds) = (list(runs.iter().map(|run| run.0)), list(0..=want as i64));
    let sql = format!("SELECT run, kind, chunk, data FROM results WHERE run IN ({ids}) AND kind IN ({kinds}) {only}");
    let rows: Vec<(i64, i64, i64, Vec<u8>)> =
        sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(db).await?;
    let mut found: HashMap<RunId, Vec<Piece>> = runs.iter().map(|run| (*run, Vec::new())).collect();
    // Waking other threads costs more than a few small blobs do.
    let is_large = rows.iter().map(|(.., data)| data.len()).sum::<usize>() > 100_000;
    rows.into_iter()
        .for_each(|(run, kind, chunk, data)| found.entry(RunId(run)).or_default().push(Piece { kind, chunk, data }));
    let unpack = |(run, pieces): (RunId, Vec<Piece>)| {
        let mut packed = Packed::default();
        pieces.into_iter().try_for_each(|piece| packed.add(piece)).map(|()| (run, packed))
    };
    tokio::task::spawn_blocking(move || match is_large {
        true => found.into_par_iter().map(unpack).collect(),
        false => found.into_iter().map(unpack).collect(),
    })
    .await?
}

impl Store {
    /// Has an entry for every run asked for.
    pub async fn results(&self, runs: &[RunId], want: Want) -> Result<HashMap<RunId, Packed>> {
        load(&self.pool, runs, want, None).await
    }

    /// Loads only the chunks that hold `tests`; tests in other chunks read as absent.
    pub async fn results_of(&self, runs: &[RunId], want: Want, tests: &[TestId]) -> Result<HashMap<RunId, Packed>> {
        load(&self.pool, runs, want, Some(tests.iter().copied().map(chunk_of).collect())).await
    }

    /// One test's result in each run that has it, with its message and measurements in the runs `with_details`.
    pub async fn one_test(
        &self,
        test: TestId,
        runs: &[(RunId, Want)],
        with_details: BTreeSet<RunId>,
    ) -> Result<HashMap<RunId, Case>> {
        let of_kind = |kind: i64| {
            let wanted = runs.iter().filter(|(run, want)| {
                *want as i64 >= kind && (kind != Want::Details as i64 || with_details.contains(run))
            });
            let ids = list(wanted.map(|(run, _)| run.0));
            format!(
                "SELECT run, kind, chunk, data FROM results WHERE run IN ({ids}) AND kind = {kind} AND chunk = {}",
                chunk_of(test)
            )
        };
        let sql = (0..=Want::Everything as i64).map(of_kind).collect::<Vec<String>>().join(" UNION ALL ");
        let mut rows: Vec<(i64, i64, i64, Vec<u8>)> =
            sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await?;
        rows.sort_by_key(|row| row.0);
        // Each thread unpacks one run at a time, so that a thousand take no more memory.
        let case = move |rows: &mut [(i64, i64, i64, Vec<u8>)]| {
            let mut packed = Packed::default();
            rows.iter_mut().try_for_each(|(_, kind, _, data)| {
                packed.add(Piece { kind: *kind, chunk: 0, data: std::mem::take(data) })
            })?;
            let test = within_chunk(test);
            let case = packed.status(test).map(|status| Case {
                id: String::new(),
                status,
                seconds: packed.seconds(test),
                detail: packed.detail(test).clone(),
            });
            packed.check().map(|()| case.map(|case| (RunId(rows[0].0), case)))
        };
        tokio::task::spawn_blocking(move || {
            let runs: Vec<&mut [_]> = rows.chunk_by_mut(|a, b| a.0 == b.0).collect();
            runs.into_par_iter().with_min_len(12).map(case).filter_map(Result::transpose).collect()
        })
        .await?
    }
}

impl Write {
    pub async fn results(&mut self, run: RunId) -> Result<Packed> {
        Ok(load(self.db(), &[run], Want::Everything, None).await?.remove(&run).unwrap_or_default())
    }

    pub async fn save_results(&mut self, run: RunId, pieces: Vec<Piece>) -> Result<()> {
        sqlx::query("DELETE FROM results WHERE run = $1").bind(run.0).execute(self.db()).await?;
        for Piece { kind, chunk, data } in pieces {
            let insert = sqlx::query("INSERT INTO results (run, kind, chunk, data) VALUES ($1, $2, $3, $4)");
            insert.bind(run.0).bind(kind).bind(chunk).bind(data).execute(self.db()).await?;
        }
        Ok(())
    }
}
