//! A suite's test names, in compressed blocks. A name's place is its `TestId`, for good.

use super::{Store, Write, blob, list};
use crate::model::{Cases, RepoId, TestId};
use anyhow::Result;
use sqlx::{AnyExecutor, AssertSqlSafe};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const BLOCK: usize = 1024;

#[derive(Debug, Default)]
pub struct Names {
    /// Each name ends in a NUL.
    blocks: BTreeMap<usize, Vec<u8>>,
    /// The first block that differs from the database.
    changed_from: Option<usize>,
}

impl Names {
    /// Visits every loaded name in the order of ids.
    pub fn each(&self, visit: &mut dyn FnMut(TestId, &str)) -> Result<()> {
        for (number, block) in &self.blocks {
            let text = String::from_utf8(blob::decompress(block)?)?;
            text.split_terminator('\0')
                .enumerate()
                .for_each(|(offset, name)| visit(TestId::at(number * BLOCK + offset), name));
        }
        Ok(())
    }

    /// The id of each case, row by row. New names are added.
    pub fn resolve(&mut self, cases: &Cases) -> Result<Vec<TestId>> {
        const NEW: TestId = TestId(u32::MAX);
        let (mut ids, mut count, mut next_row) = (vec![NEW; cases.len()], 0, 0);
        self.each(&mut |test, name| {
            count += 1;
            // Reports mostly come in the order they first did, which saves the look-up.
            let row =
                if next_row < cases.len() && cases.id(next_row) == name { Some(next_row) } else { cases.find(name) };
            if let Some(row) = row {
                (ids[row], next_row) = (test, row + 1);
            }
        })?;
        let mut new: Vec<u32> = (0..).zip(&ids).filter(|(_, id)| **id == NEW).map(|(row, _)| row).collect();
        if new.is_empty() {
            return Ok(ids);
        }
        if is_shuffled(cases, &new) {
            new.sort_unstable_by_key(|row| cases.id(*row as usize));
        }
        self.changed_from.get_or_insert(count / BLOCK);
        let mut text = self.blocks.get(&(count / BLOCK)).map_or(Ok(Vec::new()), |block| blob::decompress(block))?;
        for (done, row) in new.iter().map(|row| *row as usize).enumerate() {
            ids[row] = TestId::at(count);
            text.extend_from_slice(cases.id(row).as_bytes());
            text.push(0);
            if count % BLOCK == BLOCK - 1 || done + 1 == new.len() {
                self.blocks.insert(count / BLOCK, blob::compress(&text)?);
                text.clear();
            }
            count += 1;
        }
        Ok(ids)
    }
}

/// Names from a parallel runner compress a quarter as well as sorted ones, and scatter each group's
/// results over every chunk.
fn is_shuffled(cases: &Cases, rows: &[u32]) -> bool {
    let descents = rows.windows(2).filter(|pair| cases.id(pair[0] as usize) > cases.id(pair[1] as usize)).count();
    rows.len() > BLOCK && descents * 3 > rows.len()
}

async fn load(db: impl AnyExecutor<'_>, repo: RepoId, suite: &str, blocks: Option<BTreeSet<i64>>) -> Result<Names> {
    let only = blocks.map(|blocks| format!("AND block IN ({})", list(blocks))).unwrap_or_default();
    let sql = AssertSqlSafe(format!("SELECT block, data FROM names WHERE repo = $1 AND suite = $2 {only}"));
    let rows: Vec<(i64, Vec<u8>)> =
        sqlx::query_as(sql).persistent(only.is_empty()).bind(repo.0).bind(suite).fetch_all(db).await?;
    Ok(Names { blocks: rows.into_iter().map(|(block, data)| (block as usize, data)).collect(), changed_from: None })
}

impl Store {
    pub async fn names_of(&self, repo: RepoId, suite: &str, mut tests: Vec<TestId>) -> Result<HashMap<TestId, String>> {
        if tests.is_empty() {
            return Ok(HashMap::new());
        }
        tests.sort_unstable();
        tests.dedup();
        let names =
            load(&self.pool, repo, suite, Some(tests.iter().map(|test| (test.index() / BLOCK) as i64).collect()))
                .await?;
        tokio::task::spawn_blocking(move || {
            let (mut found, mut wanted) = (HashMap::new(), tests.into_iter().peekable());
            names.each(&mut |test, name| found.extend(wanted.next_if_eq(&test).map(|test| (test, name.to_owned()))))?;
            Ok(found)
        })
        .await?
    }
}

impl Write {
    pub async fn names(&mut self, repo: RepoId, suite: &str) -> Result<Names> {
        load(self.db(), repo, suite, None).await
    }

    pub async fn save_names(&mut self, repo: RepoId, suite: &str, mut names: Names) -> Result<()> {
        for (block, data) in names.blocks.split_off(&names.changed_from.unwrap_or(usize::MAX)) {
            let insert = sqlx::query(
                "INSERT INTO names (repo, suite, block, data) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (repo, suite, block) DO UPDATE SET data = excluded.data",
            );
            insert.bind(repo.0).bind(suite).bind(block as i64).bind(data).execute(self.db()).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Case, Status};

    #[test]
    fn a_name_keeps_its_id_whatever_comes_with_it() {
        let mut names = Names::default();
        let mut known: HashMap<String, TestId> = HashMap::new();
        for (count, stride) in [(1000, 1), (BLOCK, 7), (3001, 1234), (3001, 3000)] {
            let mut cases = Cases::default();
            (0..count).for_each(|n| _ = cases.push(Case::new(format!("t{}", n * stride % count), Status::Pass)));
            for (row, id) in names.resolve(&cases).unwrap().into_iter().enumerate() {
                assert_eq!(*known.entry(cases.id(row).to_owned()).or_insert(id), id);
            }
        }
        names.each(&mut |id, name| assert_eq!(known.remove(name), Some(id))).unwrap();
        assert!(known.is_empty());
    }
}
