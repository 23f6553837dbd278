//! A run's results as a few blobs for each chunk of tests. The layout is permanent: see
//! docs/architecture.md.

use super::blob;
use super::json::detail::DetailJson;
use crate::model::DigestMemo;
use crate::model::{LIKENESS_VERSION, Likeness};
use crate::model::{Outcomes, Results, Status, Statuses, TestId};
use anyhow::Result;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// One test's history reads one chunk of each run, not the whole run.
pub(super) const CHUNK: usize = 1 << 15;

/// The kind of piece that holds statuses, four bits each.
pub(super) const STATUSES: i64 = 0;
/// The kind of piece that holds messages and measurements, a line for each test.
pub(super) const DETAILS: i64 = 1;
/// The kind of piece that holds durations, a byte each.
pub(super) const DURATIONS: i64 = 2;
pub(super) const SKIP_REASONS: i64 = 3;
/// The kind of piece that spares the judge the details of most tests. It can be missing.
pub(super) const LIKENESSES: i64 = 4;
/// Added to the kind of each piece of a damaged run, which is then kept but never read.
pub(super) const WRITTEN_OFF: i64 = 100;

/// How much of a run to load. Each has all of the one before, but only the judge's two have the likenesses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Want {
    Statuses,
    Likenesses,
    Details,
    Durations,
    Everything,
}

impl Want {
    pub(super) fn kinds(self) -> &'static [i64] {
        match self {
            Self::Statuses => &[STATUSES],
            Self::Likenesses => &[STATUSES, LIKENESSES],
            Self::Details => &[STATUSES, LIKENESSES, DETAILS],
            Self::Durations => &[STATUSES, DETAILS, DURATIONS],
            Self::Everything => &[STATUSES, DETAILS, DURATIONS, SKIP_REASONS],
        }
    }
}

/// One compressed blob: one kind of data, for one chunk of a run's tests.
pub struct Piece {
    pub kind: i64,
    pub chunk: i64,
    pub data: Vec<u8>,
}

/// The number of the chunk that holds `test`.
pub fn chunk_of(test: TestId) -> i64 {
    (test.index() / CHUNK) as i64
}

/// What a test's id would be if its chunk were the first.
pub fn within_chunk(test: TestId) -> TestId {
    TestId::at(test.index() % CHUNK)
}

/// Why a chunk's tests were skipped, with each distinct reason stored once.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SkipReasons {
    pub(super) reasons: Vec<String>,
    /// For each skipped test in order, its place in `reasons`.
    pub(super) of: Vec<usize>,
}

/// The likenesses of a chunk's tests that neither passed nor were skipped, with each distinct one stored once.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Likenesses {
    version: u64,
    distinct: Vec<Likeness>,
    /// Each test's offset, in order. The stored form has the steps between them.
    offsets: Vec<u16>,
    /// Each test's place in `distinct`.
    of: Vec<u16>,
    /// The place in `offsets` that was last found. Tests are mostly asked for in order.
    #[serde(skip)]
    last: AtomicUsize,
}

impl Likenesses {
    fn pack(results: &Results, start: usize, size: usize, digests: &mut DigestMemo) -> Result<Option<Vec<u8>>> {
        let (mut all, mut known, mut last) =
            (Self { version: LIKENESS_VERSION, ..Self::default() }, hashbrown::HashMap::new(), 0);
        for (offset, test) in (0..size).map(|offset| (offset as u16, TestId::at(start + offset))) {
            if !matches!(results.status(test), None | Some(Status::Pass | Status::Skip)) {
                let likeness = Likeness::of(results.detail(test), digests);
                all.of.push(*known.entry(likeness).or_insert_with(|| {
                    all.distinct.push(likeness);
                    all.distinct.len() as u16 - 1
                }));
                all.offsets.push(offset - std::mem::replace(&mut last, offset));
            }
        }
        (!all.of.is_empty()).then(|| blob::from_value(&all)).transpose()
    }

    /// Empty if they cannot be used, so that the details are read instead.
    pub(super) fn unpack(packed: &[u8]) -> Self {
        let mut all =
            blob::to_value::<Self>(packed).ok().filter(|all| all.version == LIKENESS_VERSION).unwrap_or_default();
        let mut last = 0_u16;
        for offset in &mut all.offsets {
            last = last.saturating_add(*offset);
            *offset = last;
        }
        all
    }

    pub(super) fn get(&self, offset: usize) -> Option<Likeness> {
        let (offset, last) = (offset as u16, self.last.load(Relaxed));
        let near = (last..=last + 1).find(|at| self.offsets.get(*at) == Some(&offset));
        let at = near.or_else(|| self.offsets.binary_search(&offset).ok())?;
        self.last.store(at, Relaxed);
        self.distinct.get(usize::from(*self.of.get(at)?)).copied()
    }
}

/// Durations are 255 steps on a log scale from 100 µs to an hour, so within 3.5%. Zero is unknown.
const SHORTEST: f32 = 1e-4;
const STEP: f32 = 0.068_5;

/// So many steps are almost a doubling.
pub(super) const DOUBLING: u8 = 10;

fn duration_code(seconds: f32) -> u8 {
    ((seconds.max(SHORTEST) / SHORTEST).ln() / STEP + 1.5) as u8
}

/// The seconds that a stored byte stands for, or `None` if the duration is unknown.
pub(super) fn duration(code: u8) -> Option<f32> {
    Some(SHORTEST * (f32::from(code.checked_sub(1)?) * STEP).exp())
}

/// The pieces to store for a run's results.
pub fn pack(results: &Results) -> Result<Vec<Piece>> {
    let (mut pieces, mut digests) = (Vec::new(), DigestMemo::default());
    for start in (0..results.span()).step_by(CHUNK) {
        let size = CHUNK.min(results.span() - start);
        let (mut statuses, mut durations) = (vec![0_u8; size.div_ceil(2)], vec![0_u8; size]);
        let mut details: Vec<u8> = Vec::new();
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
                write!(details, "{offset} ")?;
                serde_json::to_writer(&mut details, &DetailJson::from(detail))?;
                details.push(b'\n');
            }
        }
        let mut add = |kind: i64, data: Vec<u8>| pieces.push(Piece { kind, chunk: (start / CHUNK) as i64, data });
        if statuses.iter().any(|pair| *pair != 0) {
            add(STATUSES, blob::compress(&statuses)?);
        }
        if !details.is_empty() {
            add(DETAILS, blob::compress(&details)?);
        }
        if let Some(likenesses) = Likenesses::pack(results, start, size, &mut digests)? {
            add(LIKENESSES, likenesses);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Detail;
    use crate::store::Packed;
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
        assert!(packed.unpack().is_err() && packed.detail(TestId(0)).is_err());
        let runs = std::collections::HashMap::from([(crate::model::RunId(1), packed)]);
        assert!(Packed::read_all(&runs, |runs| runs.values().all(|run| run.detail(TestId(0)).is_empty())).is_err());
    }
}
