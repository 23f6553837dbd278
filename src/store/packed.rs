//! Reads packed results, unpacking only what is asked for.

use super::blob;
use super::pack::{CHUNK, DETAILS, DOUBLING, DURATIONS, Piece, STATUSES, SkipReasons, duration};
use crate::model::{Detail, Outcomes, Results, Status, StatusSet, TestId};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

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
    parsed: OnceLock<Box<Detail>>,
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

    /// The tests whose line is not the same in both.
    fn differing(&self, other: &Self) -> Vec<usize> {
        let (mut found, mut theirs) = (Vec::new(), other.lines.iter().peekable());
        for line in &self.lines {
            found.extend(std::iter::from_fn(|| theirs.next_if(|its| its.offset < line.offset)).map(|its| its.offset));
            if theirs.next_if(|its| its.offset == line.offset).is_none_or(|its| other.json(its) != self.json(line)) {
                found.push(line.offset);
            }
        }
        found.into_iter().chain(theirs.map(|its| its.offset)).collect()
    }
}

/// The places at which two rows of bytes are `apart`. Such places are few, so whole blocks are tested at once.
fn places(new: &[u8], old: &[u8], apart: impl Fn(u8, u8) -> bool) -> Vec<usize> {
    const BLOCK: usize = 128;
    let mut found = Vec::new();
    for (block, (new, old)) in new.chunks(BLOCK).zip(old.chunks(BLOCK)).enumerate() {
        let each = || new.iter().zip(old).map(|(new, old)| apart(*new, *old));
        if each().fold(false, |any, apart| any | apart) {
            found.extend((block * BLOCK..).zip(each()).filter_map(|(place, apart)| apart.then_some(place)));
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
    /// Unpacked on first use: most of the runs behind a verdict are asked for statuses only.
    details: OnceLock<Lines>,
    skips: OnceLock<(Vec<Detail>, Vec<usize>)>,
    damaged: AtomicBool,
}

impl Chunk {
    fn status(&self, offset: usize) -> Option<Status> {
        Status::from_repr(self.statuses.get(offset / 2)? >> (offset % 2 * 4) & 0xf)
    }

    /// Readers cannot fail, so damage is noted for `Packed::check`.
    fn or_damaged<T: Default>(&self, unpacked: Result<T>) -> T {
        unpacked.inspect_err(|_| self.damaged.store(true, Ordering::Relaxed)).unwrap_or_default()
    }

    fn lines(&self) -> &Lines {
        self.details.get_or_init(|| {
            self.packed_details.as_deref().map(|packed| self.or_damaged(Lines::unpack(packed))).unwrap_or_default()
        })
    }

    fn detail(&self, offset: usize) -> Option<&Detail> {
        let (lines, line) = (self.lines(), self.lines().line(offset)?);
        Some(line.parsed.get_or_init(|| self.or_damaged(serde_json::from_slice(lines.json(line)).map_err(Into::into))))
    }

    fn skip_reason(&self, offset: usize) -> Option<&Detail> {
        let packed = self.packed_skips.as_deref().filter(|_| self.status(offset) == Some(Status::Skip))?;
        let unpack = || {
            let SkipReasons { reasons, of } = blob::to_value(packed)?;
            let mut of = of.into_iter();
            let skipped = |offset: usize| self.status(offset) == Some(Status::Skip);
            let places = (0..self.statuses.len() * 2)
                .map(|offset| if skipped(offset) { of.next().unwrap_or(0) } else { 0 })
                .collect();
            Ok((reasons.into_iter().map(|message| Detail { message, ..Detail::default() }).collect(), places))
        };
        let (reasons, places) = self.skips.get_or_init(|| self.or_damaged(unpack()));
        reasons.get(*places.get(offset)?)
    }
}

/// A run's results, or some chunks of them, as stored.
#[derive(Debug, Default)]
pub struct Packed {
    chunks: Vec<Chunk>,
}

impl Packed {
    pub fn add(&mut self, piece: Piece) -> Result<()> {
        let at = usize::from(u16::try_from(piece.chunk)?);
        if self.chunks.len() <= at {
            self.chunks.resize_with(at + 1, Chunk::default);
        }
        let chunk = &mut self.chunks[at];
        match piece.kind {
            STATUSES => chunk.statuses = blob::decompress(&piece.data)?,
            DURATIONS => chunk.durations = blob::decompress(&piece.data)?,
            DETAILS => chunk.packed_details = Some(piece.data),
            _ => chunk.packed_skips = Some(piece.data),
        }
        Ok(())
    }

    /// Fails if a detail that was asked for could not be unpacked, and so read as empty.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.chunks.iter().any(|chunk| chunk.damaged.load(Ordering::Relaxed)), "a stored value is damaged");
        Ok(())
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
    pub fn differing(&self, before: &Self) -> Vec<TestId> {
        let none = Chunk::default();
        let in_chunk = |at: usize| {
            let [new, old] = [self, before].map(|run| run.chunks.get(at).unwrap_or(&none));
            let [shorter, longer] = [usize::min, usize::max].map(|pick| pick(new.statuses.len(), old.statuses.len()));
            let bytes = places(&new.statuses, &old.statuses, |new, old| new != old).into_iter().chain(shorter..longer);
            let statuses = bytes
                .flat_map(|byte| [2 * byte, 2 * byte + 1])
                .filter(|offset| new.status(*offset) != old.status(*offset));
            let slower = places(&new.durations, &old.durations, |new, old| new.saturating_sub(old) >= DOUBLING);
            let offsets = statuses.chain(slower).chain(new.lines().differing(old.lines()));
            offsets.map(|offset| TestId::at(at * CHUNK + offset)).collect::<Vec<TestId>>()
        };
        let chunks = (0..self.chunks.len().max(before.chunks.len())).into_par_iter();
        let mut found: Vec<TestId> = chunks.flat_map_iter(in_chunk).collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    pub fn unpack(&self) -> Result<Results> {
        let mut results = Results::default();
        for test in (0..self.span()).map(TestId::at) {
            if let Some(status) = self.status(test) {
                results.set(test, status, self.detail(test));
                results.set_seconds(test, self.seconds(test));
            }
        }
        self.check().map(|()| results)
    }
}

impl Outcomes for Packed {
    fn span(&self) -> usize {
        self.chunks.last().map_or(0, |last| (self.chunks.len() - 1) * CHUNK + last.statuses.len() * 2)
    }

    fn status(&self, test: TestId) -> Option<Status> {
        self.chunks.get(test.index() / CHUNK)?.status(test.index() % CHUNK)
    }

    fn detail(&self, test: TestId) -> &Detail {
        let (chunk, offset) = (self.chunks.get(test.index() / CHUNK), test.index() % CHUNK);
        chunk.and_then(|chunk| chunk.detail(offset).or_else(|| chunk.skip_reason(offset))).unwrap_or(Detail::NONE)
    }

    fn seconds(&self, test: TestId) -> Option<f32> {
        duration(*self.chunks.get(test.index() / CHUNK)?.durations.get(test.index() % CHUNK)?)
    }

    fn is_measured(&self) -> bool {
        // Inside a JSON string, the quotes would be escaped.
        self.chunks.iter().any(|chunk| memchr::memmem::find(&chunk.lines().text, br#""measurements":{"#).is_some())
    }
}
