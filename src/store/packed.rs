//! Reads packed results, unpacking only what is asked for.

use super::blob;
use super::json::detail::DetailJson;
use super::pack::{CHUNK, DETAILS, DOUBLING, DURATIONS, Piece, STATUSES, SkipReasons, duration};
use super::pack::{LIKENESSES, Likenesses, SKIP_REASONS};
use crate::judge::ResultsByRun;
use crate::model::{Detail, Outcomes, Results, RunId, Status, StatusSet, Statuses, TestId};
use crate::model::{Failure, Likeness, Timing};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::borrow::Borrow;
use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

use std::sync::{Arc, LazyLock, OnceLock};

/// The error for a run whose stored results cannot be unpacked.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("the stored results of run {0} are damaged")]
pub struct Damaged(pub RunId);

/// The same, inside a chunk, which does not know its run.
#[derive(Debug, Clone, Copy)]
struct Unreadable;

/// By their digests. Each upload judges the last few runs again, and masking a long log is most of what that would cost.
static FAILURES: LazyLock<moka::sync::Cache<u64, Arc<Failure>>> = LazyLock::new(|| {
    let bytes = |failure: &Failure| failure.lines.iter().flatten().map(|line| line.len() + 48).sum::<usize>() + 200;
    moka::sync::Cache::builder().max_capacity(8 << 20).weigher(move |_, own: &Arc<Failure>| bytes(own) as u32).build()
});

/// Unpacked on first use.
type Lazy<T> = OnceLock<Result<T, Unreadable>>;

fn lazily<T>(cell: &Lazy<T>, unpack: impl FnOnce() -> Result<T>) -> Result<&T, Unreadable> {
    cell.get_or_init(|| unpack().map_err(|_| Unreadable)).as_ref().map_err(|error| *error)
}

/// A chunk's details: a line of JSON for each test that has any.
#[derive(Debug, Default)]
struct Lines {
    text: Vec<u8>,
    lines: Vec<Line>,
}

#[derive(Debug)]
struct Line {
    offset: usize,
    json: Range<usize>,
    parsed: Lazy<Box<Detail>>,
}

impl Lines {
    fn unpack(packed: &[u8]) -> Result<Self> {
        let (text, mut lines, mut start) = (blob::decompress(packed)?, Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', &text) {
            let space =
                start + text[start..end].iter().position(|byte| *byte == b' ').context("a detail has no place")?;
            lines.push(Line {
                offset: str::from_utf8(&text[start..space])?.parse()?,
                json: space + 1..end,
                parsed: OnceLock::new(),
            });
            start = end + 1;
        }
        Ok(Self { text, lines })
    }

    fn line(&self, offset: usize) -> Option<&Line> {
        Some(&self.lines[self.lines.binary_search_by_key(&offset, |line| line.offset).ok()?])
    }

    fn json(&self, line: &Line) -> &[u8] {
        &self.text[line.json.clone()]
    }

    fn parse(&self, line: &Line) -> Result<Detail> {
        Ok(serde_json::from_slice::<DetailJson<'_>>(self.json(line))?.try_into()?)
    }

    /// The tests whose line is not the same in both.
    fn differing(&self, other: &Self) -> Vec<usize> {
        let mut found = Vec::new();
        let mut other_lines = other.lines.iter().peekable();
        for line in &self.lines {
            while let Some(only_in_other) = other_lines.next_if(|next| next.offset < line.offset) {
                found.push(only_in_other.offset);
            }
            let counterpart = other_lines.next_if(|next| next.offset == line.offset);
            let is_same = counterpart.is_some_and(|counterpart| other.json(counterpart) == self.json(line));
            if !is_same {
                found.push(line.offset);
            }
        }
        found.extend(other_lines.map(|line| line.offset));
        found
    }
}

/// The indexes at which two rows of bytes are `apart`. They are few, so whole blocks are tested at once.
fn indexes_where(new: &[u8], old: &[u8], apart: impl Fn(u8, u8) -> bool) -> Vec<usize> {
    const BLOCK: usize = 128;
    let mut found = Vec::new();
    for (block, (new, old)) in new.chunks(BLOCK).zip(old.chunks(BLOCK)).enumerate() {
        let each = || new.iter().zip(old).map(|(new, old)| apart(*new, *old));
        if each().fold(false, |any, apart| any | apart) {
            found.extend((block * BLOCK..).zip(each()).filter_map(|(index, apart)| apart.then_some(index)));
        }
    }
    found
}

#[derive(Debug, Default)]
struct Chunk {
    /// Two tests a byte.
    statuses: Vec<u8>,
    durations: Vec<u8>,
    packed_details: Option<Vec<u8>>,
    packed_skips: Option<Vec<u8>>,
    packed_likenesses: Vec<u8>,
    /// Unpacked on first use: most of the runs behind a verdict are asked for statuses only.
    details: Lazy<Lines>,
    skips: Lazy<(Vec<Detail>, Vec<usize>)>,
    likenesses: OnceLock<Likenesses>,
}

impl Chunk {
    fn status(&self, offset: usize) -> Option<Status> {
        Status::from_repr(self.statuses.get(offset / 2)? >> (offset % 2 * 4) & 0xf)
    }

    fn lines(&self) -> Result<&Lines, Unreadable> {
        lazily(&self.details, || self.packed_details.as_deref().map_or(Ok(Lines::default()), Lines::unpack))
    }

    fn detail(&self, offset: usize) -> Result<Option<&Detail>, Unreadable> {
        let lines = self.lines()?;
        let Some(line) = lines.line(offset) else { return self.skip_reason(offset) };
        lazily(&line.parsed, || lines.parse(line).map(Box::new)).map(|detail| Some(&**detail))
    }

    fn skip_reason(&self, offset: usize) -> Result<Option<&Detail>, Unreadable> {
        let (Some(packed), Some(Status::Skip)) = (self.packed_skips.as_deref(), self.status(offset)) else {
            return Ok(None);
        };
        let unpack = || {
            let SkipReasons { reasons, of } = blob::to_value(packed)?;
            let mut of = of.into_iter();
            let skipped = |offset: usize| self.status(offset) == Some(Status::Skip);
            let reason_indexes = (0..self.statuses.len() * 2)
                .map(|offset| if skipped(offset) { of.next().unwrap_or(0) } else { 0 })
                .collect();
            let details = reasons.into_iter().map(|message| Detail { message, ..Detail::default() }).collect();
            Ok((details, reason_indexes))
        };
        let (reasons, reason_indexes) = lazily(&self.skips, unpack)?;
        Ok(reason_indexes.get(offset).and_then(|index| reasons.get(*index)))
    }
}

/// A run's results, or some chunks of them, as stored.
#[derive(Debug, Default)]
pub struct Packed {
    run: RunId,
    chunks: Vec<Chunk>,
}

impl Packed {
    /// A run with no pieces yet.
    pub fn new(run: RunId) -> Self {
        Self { run, ..Self::default() }
    }

    /// Roughly what it takes once all of it has been unpacked and parsed.
    pub(super) fn bytes(&self) -> usize {
        let unpacked = |blob: &[u8]| blob::size(blob).unwrap_or(0);
        let of_chunk = |chunk: &Chunk| {
            let details = 3 * chunk.packed_details.as_deref().map_or(0, unpacked);
            size_of::<Chunk>()
                + chunk.statuses.len()
                + chunk.durations.len()
                + unpacked(&chunk.packed_likenesses)
                + details
        };
        self.chunks.iter().map(of_chunk).sum()
    }

    /// Statuses alone, for the tests below `span`.
    pub fn of_statuses(span: usize, status: impl Fn(TestId) -> Option<Status>) -> Self {
        let code = |test: usize| status(TestId::at(test)).map_or(0, |status| status as u8);
        let bytes = Vec::from_iter((0..span).step_by(2).map(|test| code(test) | code(test + 1) << 4));
        Self {
            run: RunId::default(),
            chunks: bytes.chunks(CHUNK / 2).map(|part| Chunk { statuses: part.to_vec(), ..Chunk::default() }).collect(),
        }
    }

    /// Adds a stored piece. Statuses and durations are decompressed now, the rest on first use.
    pub fn add(&mut self, piece: Piece) -> Result<(), Damaged> {
        let damaged = Damaged(self.run);
        let at = usize::from(u16::try_from(piece.chunk).map_err(|_| damaged)?);
        if self.chunks.len() <= at {
            self.chunks.resize_with(at + 1, Chunk::default);
        }
        let chunk = &mut self.chunks[at];
        match piece.kind {
            STATUSES => chunk.statuses = blob::decompress(&piece.data).map_err(|_| damaged)?,
            DURATIONS => chunk.durations = blob::decompress(&piece.data).map_err(|_| damaged)?,
            DETAILS => chunk.packed_details = Some(piece.data),
            SKIP_REASONS => chunk.packed_skips = Some(piece.data),
            LIKENESSES => chunk.packed_likenesses = piece.data,
            _ => return Err(damaged),
        }
        Ok(())
    }

    fn each_failure(&self, visit: &mut dyn FnMut(TestId, u64, &Detail)) -> Result<()> {
        for (at, packed) in
            self.chunks.iter().enumerate().filter_map(|(at, chunk)| Some((at, chunk.packed_details.as_ref()?)))
        {
            let lines = Lines::unpack(packed)?;
            for line in &lines.lines {
                let detail = lines.parse(line)?;
                detail
                    .position
                    .into_iter()
                    .for_each(|position| visit(TestId::at(at * CHUNK + line.offset), position, &detail));
            }
        }
        Ok(())
    }

    /// A test's detail, which is empty if it has none or the details were not loaded.
    pub fn detail(&self, test: TestId) -> Result<&Detail, Damaged> {
        let Some(chunk) = self.chunks.get(test.index() / CHUNK) else { return Ok(Detail::NONE) };
        Ok(chunk.detail(test.index() % CHUNK).map_err(|_| Damaged(self.run))?.unwrap_or(Detail::NONE))
    }

    /// A test's duration, if it is known and the durations were loaded.
    pub fn seconds(&self, test: TestId) -> Option<f32> {
        duration(*self.chunks.get(test.index() / CHUNK)?.durations.get(test.index() % CHUNK)?)
    }

    /// Lends the runs to pure code, which cannot fail, and returns its answer only if nothing that it read was damaged.
    /// There is no other way to get `Outcomes` from packed runs.
    pub fn read_all<T>(runs: &HashMap<RunId, Self>, read: impl FnOnce(&ResultsByRun<'_>) -> T) -> Result<T, Damaged> {
        Self::read_watched(runs, read).map(|(answer, _)| answer)
    }

    /// The same, with the runs whose details it has read or has tried to.
    pub fn read_watched<T>(
        runs: &HashMap<RunId, impl Borrow<Self>>,
        read: impl FnOnce(&ResultsByRun<'_>) -> T,
    ) -> Result<(T, Vec<RunId>), Damaged> {
        let damage = Cell::new(Ok(()));
        let lend = |packed| Lent { packed, damage: &damage, was_asked_for_details: Cell::new(false) };
        let lent: Vec<(RunId, Lent<'_>)> = runs.iter().map(|(run, packed)| (*run, lend(packed.borrow()))).collect();
        let answer = read(&lent.iter().map(|(run, lent)| (*run, lent as &dyn Outcomes)).collect());
        let asked = lent.iter().filter(|(_, lent)| lent.was_asked_for_details.get()).map(|(run, _)| *run);
        damage.get().map(|()| (answer, asked.collect()))
    }

    /// For each test, the statuses that it has in any of `runs`. Absence is one of them.
    pub fn status_sets(runs: &[&Self]) -> Vec<StatusSet> {
        let pairs: [u32; 256] = std::array::from_fn(|byte| 1 << (byte & 0xf) | 1 << (16 + (byte >> 4)));
        let mut sets = vec![0_u32; runs.iter().map(|run| run.span()).max().unwrap_or(0) / 2];
        for (at, sets) in sets.chunks_mut(CHUNK / 2).enumerate() {
            for run in runs {
                let bytes = run.chunks.get(at).map_or(&[][..], |chunk| &chunk.statuses);
                let (present, absent) = sets.split_at_mut(bytes.len());
                present.iter_mut().zip(bytes).for_each(|(set, byte)| *set |= pairs[usize::from(*byte)]);
                absent.iter_mut().for_each(|set| *set |= pairs[0]);
            }
        }
        sets.into_iter().flat_map(|pair| [StatusSet(pair as u16), StatusSet((pair >> 16) as u16)]).collect()
    }

    /// The tests that have another status or detail than in `before`, or took about twice as long or more.
    pub fn differing(&self, before: &Self) -> Result<Vec<TestId>, Damaged> {
        let none = Chunk::default();
        let in_chunk = |at: usize| {
            let [new, old] = [self, before].map(|run| run.chunks.get(at).unwrap_or(&none));
            let shorter = new.statuses.len().min(old.statuses.len());
            let longer = new.statuses.len().max(old.statuses.len());
            let changed_bytes = indexes_where(&new.statuses, &old.statuses, |new, old| new != old);
            // A byte holds two tests, and only one of them may have changed.
            let candidates = changed_bytes.into_iter().chain(shorter..longer).flat_map(|byte| [2 * byte, 2 * byte + 1]);
            let other_status = candidates.filter(|offset| new.status(*offset) != old.status(*offset));
            let slower = indexes_where(&new.durations, &old.durations, |new, old| new.saturating_sub(old) >= DOUBLING);
            let other_detail =
                new.lines().map_err(|_| Damaged(self.run))?.differing(old.lines().map_err(|_| Damaged(before.run))?);
            let offsets = other_status.chain(slower).chain(other_detail);
            Ok(offsets.map(|offset| TestId::at(at * CHUNK + offset)).collect())
        };
        let chunks = (0..self.chunks.len().max(before.chunks.len())).into_par_iter();
        let mut found: Vec<TestId> = chunks.map(in_chunk).collect::<Result<Vec<Vec<TestId>>, Damaged>>()?.concat();
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// All that was loaded, as results that can be edited.
    pub fn unpack(&self) -> Result<Results> {
        let mut results = Results::default();
        for test in (0..self.span()).map(TestId::at) {
            if let Some(status) = self.status(test) {
                results.set(test, status, self.detail(test)?);
                results.set_seconds(test, self.seconds(test));
            }
        }
        Ok(results)
    }
}

impl Statuses for Packed {
    fn span(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.statuses.len() * 2)
    }

    fn status(&self, test: TestId) -> Option<Status> {
        self.chunks.get(test.index() / CHUNK)?.status(test.index() % CHUNK)
    }

    fn timing(&self, test: TestId) -> Option<&Timing> {
        self.detail(test).ok()?.timing.as_deref()
    }
}

/// A run inside `Packed::read_all`.
struct Lent<'a> {
    packed: &'a Packed,
    damage: &'a Cell<Result<(), Damaged>>,
    was_asked_for_details: Cell<bool>,
}

impl Lent<'_> {
    /// Every reading of details ends here.
    fn unless_damaged<T>(&self, read: Result<T, Damaged>) -> Option<T> {
        self.was_asked_for_details.set(true);
        read.inspect_err(|damaged| self.damage.set(Err(*damaged))).ok()
    }
}

impl Statuses for Lent<'_> {
    fn span(&self) -> usize {
        self.packed.span()
    }

    fn status(&self, test: TestId) -> Option<Status> {
        self.packed.status(test)
    }
}

impl Outcomes for Lent<'_> {
    fn detail(&self, test: TestId) -> &Detail {
        self.unless_damaged(self.packed.detail(test)).unwrap_or(Detail::NONE)
    }

    fn seconds(&self, test: TestId) -> Option<f32> {
        self.packed.seconds(test)
    }

    fn likeness(&self, test: TestId) -> Option<Likeness> {
        let chunk = self.packed.chunks.get(test.index() / CHUNK)?;
        chunk.likenesses.get_or_init(|| Likenesses::unpack(&chunk.packed_likenesses)).get(test.index() % CHUNK)
    }

    fn failure(&self, test: TestId) -> Arc<Failure> {
        self.likeness(test).and_then(|likeness| FAILURES.get(&likeness.failure)).unwrap_or_else(|| {
            let failure = Arc::new(Failure::of(&self.detail(test).message));
            if failure.lines.is_some() {
                FAILURES.insert(failure.digest, failure.clone());
            }
            failure
        })
    }

    fn each_failure(&self, visit: &mut dyn FnMut(TestId, u64, &Detail)) {
        self.unless_damaged(self.packed.each_failure(visit).map_err(|_| Damaged(self.packed.run)));
    }

    fn is_measured(&self) -> bool {
        let mut details = self
            .packed
            .chunks
            .iter()
            .filter_map(|chunk| self.unless_damaged(chunk.lines().map_err(|_| Damaged(self.packed.run))));
        // Inside a JSON string, the quotes would be escaped.
        details.any(|lines| memchr::memmem::find(&lines.text, br#""measurements":{"#).is_some())
    }
}
