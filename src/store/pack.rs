//! A run's results as a few blobs for each chunk of tests. The layout is permanent: see
//! docs/architecture.md.

use super::blob;
use crate::model::{Detail, Outcomes, Results, Status, TestId};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::OnceLock;

/// One test's history reads one chunk of each run, not the whole run.
const CHUNK: usize = 1 << 15;

const STATUSES: i64 = 0;
const DETAILS: i64 = 1;
const DURATIONS: i64 = 2;
const SKIP_REASONS: i64 = 3;

/// How much of a run to load. Each has all of the one before.
#[derive(Debug, Clone, Copy)]
pub enum Want {
    Statuses = STATUSES as isize,
    Details = DETAILS as isize,
    Everything = SKIP_REASONS as isize,
}

pub struct Piece {
    pub kind: i64,
    pub chunk: i64,
    pub data: Vec<u8>,
}

pub fn chunk_of(test: TestId) -> i64 {
    (test.index() / CHUNK) as i64
}

#[derive(Default, Serialize, Deserialize)]
struct SkipReasons {
    reasons: Vec<String>,
    /// For each skipped test in order, its place in `reasons`.
    of: Vec<usize>,
}

/// Durations are 255 steps on a log scale from 100 µs to an hour, so within 3.5%. Zero is unknown.
const SHORTEST: f32 = 1e-4;
const STEP: f32 = 0.068_5;

fn duration_code(seconds: f32) -> u8 {
    ((seconds.max(SHORTEST) / SHORTEST).ln() / STEP + 1.5) as u8
}

fn duration(code: u8) -> Option<f32> {
    Some(SHORTEST * (f32::from(code.checked_sub(1)?) * STEP).exp())
}

pub fn pack(results: &Results) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for start in (0..results.span()).step_by(CHUNK) {
        let size = CHUNK.min(results.span() - start);
        let (mut statuses, mut durations) = (vec![0_u8; size.div_ceil(2)], vec![0_u8; size]);
        let mut details: Vec<(usize, &Detail)> = Vec::new();
        let (mut skips, mut known) = (SkipReasons::default(), HashMap::<&str, usize>::new());
        for offset in 0..size {
            let test = TestId::at(start + offset);
            let Some(status) = results.status(test) else { continue };
            statuses[offset / 2] |= (status as u8) << (offset % 2 * 4);
            durations[offset] = results.seconds(test).map_or(0, duration_code);
            let detail = results.detail(test);
            if status == Status::Skip {
                skips.of.push(*known.entry(&detail.message).or_insert_with(|| {
                    skips.reasons.push(detail.message.clone());
                    skips.reasons.len() - 1
                }));
            }
            if !detail.is_message_only() || (status != Status::Skip && !detail.is_empty()) {
                details.push((offset, detail));
            }
        }
        let mut add = |kind: i64, data: Vec<u8>| pieces.push(Piece { kind, chunk: (start / CHUNK) as i64, data });
        if statuses.iter().any(|pair| *pair != 0) {
            add(STATUSES, blob::compress(&statuses)?);
        }
        if !details.is_empty() {
            add(DETAILS, blob::from_value(&details)?);
        }
        if durations.iter().any(|code| *code != 0) {
            add(DURATIONS, blob::compress(&durations)?);
        }
        if skips.reasons.iter().any(|reason| !reason.is_empty()) {
            add(SKIP_REASONS, blob::from_value(&skips)?);
        }
    }
    Ok(pieces)
}

#[derive(Debug, Default)]
struct Chunk {
    /// Two tests a byte.
    statuses: Vec<u8>,
    durations: Vec<u8>,
    packed_details: Option<Vec<u8>>,
    packed_skips: Option<Vec<u8>>,
    /// Unpacked on first use: most of the runs behind a verdict are asked for statuses only.
    details: OnceLock<Result<Vec<(usize, Detail)>>>,
    skips: OnceLock<Result<(Vec<Detail>, Vec<usize>)>>,
}

impl Chunk {
    fn status(&self, offset: usize) -> Option<Status> {
        Status::from_repr(self.statuses.get(offset / 2)? >> (offset % 2 * 4) & 0xf)
    }

    fn details(&self) -> &[(usize, Detail)] {
        let unpack = || self.packed_details.as_deref().map_or(Ok(Vec::new()), blob::to_value);
        self.details.get_or_init(unpack).as_deref().unwrap_or_default()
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
        let (reasons, places) = self.skips.get_or_init(unpack).as_ref().ok()?;
        reasons.get(places[offset])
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
        let mut errors = self.chunks.iter().flat_map(|chunk| {
            [
                chunk.details.get().and_then(|got| got.as_ref().err()),
                chunk.skips.get().and_then(|got| got.as_ref().err()),
            ]
        });
        match errors.find_map(|error| error) {
            Some(error) => bail!("{error:#}"),
            None => Ok(()),
        }
    }

    pub fn seconds(&self, test: TestId) -> Option<f32> {
        duration(*self.chunks.get(test.index() / CHUNK)?.durations.get(test.index() % CHUNK)?)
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
        let Some(chunk) = self.chunks.get(test.index() / CHUNK) else { return Detail::NONE };
        let (offset, details) = (test.index() % CHUNK, chunk.details());
        match details.binary_search_by_key(&offset, |(offset, _)| *offset) {
            Ok(at) => &details[at].1,
            Err(_) => chunk.skip_reason(offset).unwrap_or(Detail::NONE),
        }
    }

    fn is_measured(&self) -> bool {
        self.chunks.iter().flat_map(Chunk::details).any(|(_, detail)| !detail.measurements.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn results_unpack_as_they_were_packed(
            cases in prop::collection::btree_map(prop_oneof![0..40usize, CHUNK - 5..CHUNK + 5, 3 * CHUNK..3 * CHUNK + 9], (1..=8u8, "[ab\\PC]{0,2}", 1e-4..3600f32), 0..50)
        ) {
            let mut results = Results::default();
            for (test, (code, message, seconds)) in &cases {
                let detail = Detail { message: message.clone(), ..Detail::default() };
                results.set(TestId::at(*test), Status::from_repr(*code).unwrap(), &detail);
                results.set_seconds(TestId::at(*test), Some(*seconds));
            }
            let mut packed = Packed::default();
            pack(&results).unwrap().into_iter().for_each(|piece| packed.add(piece).unwrap());
            let back = packed.unpack().unwrap();
            prop_assert_eq!(back.counts(), results.counts());
            for (test, (_, _, seconds)) in &cases {
                let test = TestId::at(*test);
                prop_assert_eq!((back.status(test), back.detail(test)), (results.status(test), results.detail(test)));
                prop_assert!((back.seconds(test).unwrap() / seconds - 1.0).abs() < 0.036);
            }
        }
    }

    #[test]
    fn a_damaged_blob_is_an_error_and_not_an_empty_message() {
        let mut results = Results::default();
        results.set(TestId(0), Status::Fail, &Detail { message: "nan".into(), ..Detail::default() });
        let mut packed = Packed::default();
        for mut piece in pack(&results).unwrap() {
            if piece.kind == DETAILS {
                piece.data[12] ^= 1;
            }
            packed.add(piece).unwrap();
        }
        assert!(packed.unpack().is_err());
    }
}
