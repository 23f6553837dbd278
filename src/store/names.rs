//! A suite's test names, in compressed blocks. A name's place is its `TestId`, for good.

use super::{Engine, Store, Write, blob, list};
use crate::model::{Cases, RepoId, TestId};
use anyhow::Result;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use sqlx::{AnyExecutor, AssertSqlSafe};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const BLOCK: usize = 1024;

/// A suite's test names, or the blocks of them that were loaded.
#[derive(Debug, Default)]
pub struct Names {
    /// Each name ends in a NUL.
    blocks: BTreeMap<usize, Vec<u8>>,
    /// The hashes of the names in each block that differs from the database.
    changed: BTreeMap<usize, Vec<u8>>,
}

const NO_ID: TestId = TestId(u32::MAX);

/// The ids of a run's cases, row by row.
pub struct Ids {
    rows: Vec<TestId>,
    /// How many names the suite had before.
    pub known_names: usize,
}

impl Ids {
    /// `None` for a name that the suite does not have.
    pub fn get(&self, row: usize) -> Option<TestId> {
        Some(self.rows[row]).filter(|id| *id != NO_ID)
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<TestId>> + Clone {
        (0..self.rows.len()).map(|row| self.get(row))
    }

    fn new_rows(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.rows).filter(|(_, id)| **id == NO_ID).map(|(row, _)| row)
    }

    pub fn new_names(&self) -> usize {
        self.new_rows().count()
    }

    /// The same for the same new names in any order.
    pub fn digest_of_new(&self, cases: &Cases) -> u64 {
        let digest = |row: u32| u64::from_le_bytes(Sha256::digest(cases.id(row as usize)).as_chunks().0[0]);
        self.new_rows().map(digest).fold(0, u64::wrapping_add)
    }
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

    /// Visits the names of `tests`, which are in order.
    pub fn each_of(&self, tests: &[TestId], visit: &mut dyn FnMut(TestId, &str)) -> Result<()> {
        let unpack = |tests: &&[TestId]| -> Result<(String, Vec<usize>)> {
            let block = self.blocks.get(&(tests[0].index() / BLOCK));
            let text = block.map_or(Ok(Vec::new()), |block| blob::decompress(block))?;
            let ends = memchr::memchr_iter(0, &text).take(tests[tests.len() - 1].index() % BLOCK + 1).collect();
            Ok((String::from_utf8(text)?, ends))
        };
        let by_block: Vec<&[TestId]> = tests.chunk_by(|a, b| a.index() / BLOCK == b.index() / BLOCK).collect();
        for some in by_block.chunks(32) {
            let unpacked: Vec<_> = some.par_iter().with_min_len(8).map(unpack).collect::<Result<_>>()?;
            for (tests, (text, ends)) in some.iter().zip(unpacked) {
                for &test in *tests {
                    let offset = test.index() % BLOCK;
                    let Some(&end) = ends.get(offset) else { continue };
                    let start = if offset == 0 { 0 } else { ends[offset - 1] + 1 };
                    visit(test, &text[start..end]);
                }
            }
        }
        Ok(())
    }

    pub fn look_up(&self, cases: &Cases) -> Result<Ids> {
        let (mut ids, mut count) = (vec![NO_ID; cases.len()], 0);
        for block in self.blocks.values() {
            let text = String::from_utf8(blob::decompress(block)?)?;
            let rows = cases.ids().find_all(text.split_terminator('\0'));
            for (test, row) in (count..).zip(&rows) {
                if let Some(row) = row {
                    ids[*row] = TestId::at(test);
                }
            }
            count += rows.len();
        }
        Ok(Ids { rows: ids, known_names: count })
    }

    /// Gives an id to each case that has none.
    pub fn add_new(&mut self, cases: &Cases, ids: &mut Ids) -> Result<()> {
        let (mut new, mut count): (Vec<u32>, usize) = (ids.new_rows().collect(), ids.known_names);
        if new.is_empty() {
            return Ok(());
        }
        if is_shuffled(cases, &new) {
            cases.ids().sort(&mut new);
        }

        let mut text = self.blocks.get(&(count / BLOCK)).map_or(Ok(Vec::new()), |block| blob::decompress(block))?;
        for (done, row) in new.iter().map(|row| *row as usize).enumerate() {
            ids.rows[row] = TestId::at(count);
            cases.ids().parts(row).iter().for_each(|part| text.extend_from_slice(part.as_bytes()));
            text.push(0);
            if count % BLOCK == BLOCK - 1 || done + 1 == new.len() {
                self.blocks.insert(count / BLOCK, blob::compress(&text)?);
                let names = text[..text.len() - 1].split(|byte| *byte == 0);
                let hashes = names.flat_map(hash).collect();
                self.changed.insert(count / BLOCK, hashes);
                text.clear();
            }
            count += 1;
        }
        Ok(())
    }
}

/// Names from a parallel runner compress a quarter as well as sorted ones, and scatter each group's
/// results over every chunk.
fn is_shuffled(cases: &Cases, rows: &[u32]) -> bool {
    let (ids, sample) = (cases.ids(), || rows.windows(2).step_by(7));
    let descents = sample().filter(|pair| ids.parts(pair[0] as usize) > ids.parts(pair[1] as usize)).count();
    rows.len() > BLOCK && descents * 3 > sample().len()
}

/// Sixteen bits of FNV-1a. They are stored, so the function never changes.
fn hash(name: &[u8]) -> [u8; 2] {
    let full = name.iter().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193));
    ((full >> 16 ^ full) as u16).to_le_bytes()
}

async fn load(db: impl AnyExecutor<'_>, repo: RepoId, suite: &str, blocks: Option<BTreeSet<i64>>) -> Result<Names> {
    let only = blocks.map(|blocks| format!("AND block IN ({})", list(blocks))).unwrap_or_default();
    let sql = AssertSqlSafe(format!("SELECT block, data FROM names WHERE repo = $1 AND suite = $2 {only}"));
    let rows: Vec<(i64, Vec<u8>)> =
        sqlx::query_as(sql).persistent(only.is_empty()).bind(repo.0).bind(suite).fetch_all(db).await?;
    Ok(Names {
        blocks: rows.into_iter().map(|(block, data)| (block as usize, data)).collect(),
        changed: BTreeMap::new(),
    })
}

impl Store {
    /// The names of `tests`, and of their neighbours.
    pub async fn names(&self, repo: RepoId, suite: &str, tests: &[TestId]) -> Result<Names> {
        let mut blocks: Vec<i64> = tests.iter().map(|test| (test.index() / BLOCK) as i64).collect();
        blocks.dedup();
        load(&self.pool, repo, suite, Some(blocks.into_iter().collect())).await
    }

    /// How many names a suite's blocks can hold, which is at least as many as it has.
    pub async fn room_for_names(&self, repo: RepoId, suite: &str) -> Result<usize> {
        let query = sqlx::query_scalar("SELECT COALESCE(MAX(block) + 1, 0) FROM names WHERE repo = $1 AND suite = $2");
        let blocks: i64 = query.bind(repo.0).bind(suite).fetch_one(&self.pool).await?;
        Ok(blocks as usize * BLOCK)
    }

    /// Unpacks only the few blocks that have the name's hash.
    pub async fn test_named(&self, repo: RepoId, suite: &str, name: &str) -> Result<Option<TestId>> {
        let query = sqlx::query_as(match self.engine {
            Engine::Sqlite => {
                "SELECT block, hashes FROM names WHERE repo = $1 AND suite = $2 AND instr(hashes, $3) > 0"
            }
            Engine::Postgres => {
                "SELECT block, hashes FROM names WHERE repo = $1 AND suite = $2 AND position($3 IN hashes) > 0"
            }
        });
        let wanted = hash(name.as_bytes());
        let rows: Vec<(i64, Vec<u8>)> =
            query.bind(repo.0).bind(suite).bind(wanted.to_vec()).fetch_all(&self.pool).await?;
        let mut candidates = Vec::new();
        for (block, hashes) in rows {
            let offsets = hashes.as_chunks::<2>().0.iter().enumerate().filter(|(_, hash)| **hash == wanted);
            candidates.extend(offsets.map(|(offset, _)| TestId::at(block as usize * BLOCK + offset)));
        }
        let names = self.names_of(repo, suite, candidates).await?;
        Ok(names.into_iter().find(|(_, candidate)| candidate == name).map(|(test, _)| test))
    }

    /// The name of each of `tests`. Unknown ids are left out.
    pub async fn names_of(&self, repo: RepoId, suite: &str, mut tests: Vec<TestId>) -> Result<HashMap<TestId, String>> {
        if tests.is_empty() {
            return Ok(HashMap::new());
        }
        tests.sort_unstable();
        tests.dedup();
        let names = self.names(repo, suite, &tests).await?;
        tokio::task::spawn_blocking(move || {
            let mut found = HashMap::new();
            names.each_of(&tests, &mut |test, name| _ = found.insert(test, name.to_owned()))?;
            Ok(found)
        })
        .await?
    }
}

impl Write {
    /// All of a suite's names.
    pub async fn names(&mut self, repo: RepoId, suite: &str) -> Result<Names> {
        load(self.db(), repo, suite, None).await
    }

    /// Moves a suite's names to another suite name. Its lanes are not touched.
    pub async fn rename_suite(&mut self, repo: RepoId, from: &str, to: &str) -> Result<()> {
        for table in ["names", "renames"] {
            let update =
                sqlx::query(AssertSqlSafe(format!("UPDATE {table} SET suite = $1 WHERE repo = $2 AND suite = $3")));
            update.bind(to).bind(repo.0).bind(from).execute(self.db()).await?;
        }
        Ok(())
    }

    /// Stores the blocks that `Names::add_new` changed.
    pub async fn save_names(&mut self, repo: RepoId, suite: &str, mut names: Names) -> Result<()> {
        for (block, hashes) in names.changed {
            let insert = sqlx::query(
                "INSERT INTO names (repo, suite, block, hashes, data) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (repo, suite, block) DO UPDATE SET hashes = excluded.hashes, data = excluded.data",
            );
            insert
                .bind(repo.0)
                .bind(suite)
                .bind(block as i64)
                .bind(hashes)
                .bind(names.blocks.remove(&block))
                .execute(self.db())
                .await?;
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
            let mut ids = names.look_up(&cases).unwrap();
            names.add_new(&cases, &mut ids).unwrap();
            for (row, id) in ids.iter().map(Option::unwrap).enumerate() {
                assert_eq!(*known.entry(cases.id(row)).or_insert(id), id);
            }
        }
        names.each(&mut |id, name| assert_eq!(known.remove(name), Some(id))).unwrap();
        assert!(known.is_empty());
    }
}
