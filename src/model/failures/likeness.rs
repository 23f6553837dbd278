//! All that the rules read of a result's detail, in a few bytes. Tests that agree in it are judged once.

use super::digest_memo::DigestMemo;
use super::extent::FAR_WORSE;
use super::failure::digest;
use super::numbers::Numbers;
use super::parts::{cases_reached, count_parts};
use crate::model::cases::case::Detail;
use serde::{Deserialize, Serialize};

/// Raise it whenever a detail gets another likeness. Those stored under another version are made again when read.
pub const LIKENESS_VERSION: u64 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Likeness {
    /// The digest of its `Failure`.
    pub failure: u64,
    /// That of its `Numbers`.
    pub scale: u32,
    /// A digest of how much fails inside, the measurements' limits, the expectation and the shard.
    pub rest: u64,
    /// `None` without measurements.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sizes: Option<Sizes>,
}

/// The powers of two of the smallest measurement and of the largest error. Names are spread over four slots, so that
/// an absolute and a relative difference are not taken for one number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sizes([(i16, i16); 4]);

impl Likeness {
    pub fn of(detail: &Detail, digests: &mut DigestMemo) -> Self {
        let inner = (count_parts(&detail.message), cases_reached(&detail.message));
        let limits = Vec::from_iter(detail.measurements.iter().map(|(name, measured)| (name, measured.limit)));
        let expected = detail.expected.as_ref().map(|expected| (&expected.entry, &expected.lapsed));
        let rest = (detail.message.is_empty(), inner, limits, expected, detail.position.map(|position| position >> 32));
        Self {
            failure: digests.get(&detail.message),
            scale: Numbers::of(detail).scale(),
            rest: digest(serde_json::to_vec(&rest).expect("it has no map")),
            sizes: (!detail.measurements.is_empty()).then(|| Sizes::of(detail)),
        }
    }

    /// True only if neither can exceed the other in its `Extent`.
    pub fn has_extent_of(self, other: Self) -> bool {
        let sizes = self.sizes.unwrap_or(Sizes::NONE).with(other.sizes.unwrap_or(Sizes::NONE));
        self.rest == other.rest && !sizes.may_differ_by(FAR_WORSE)
    }
}

impl Sizes {
    pub const NONE: Self = Self([(i16::MAX, i16::MIN); 4]);

    fn of(detail: &Detail) -> Self {
        let mut sizes = Self::NONE;
        for (name, measured) in &detail.measurements {
            let (smallest, largest) = &mut sizes.0[name.bytes().map(usize::from).sum::<usize>() % 4];
            // The cast takes zero's minus infinity to the least number.
            let power = measured.value.abs().log2().floor() as i16;
            *smallest = power.min(*smallest);
            if measured.limit.is_some_and(|limit| measured.value.abs() > limit) {
                *largest = power.max(*largest);
            }
        }
        sizes
    }

    pub fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|slot| (self.0[slot].0.min(other.0[slot].0), self.0[slot].1.max(other.0[slot].1))))
    }

    /// Whether an error can be `factor` times a measurement of the same name.
    pub fn may_differ_by(self, factor: f64) -> bool {
        self.0.iter().any(|(smallest, largest)| f64::from(*largest) + 1.0 - f64::from(*smallest) > factor.log2())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Real output, cut into messages of several lengths.
    #[test]
    fn likenesses_change_only_with_their_version() {
        let (mut digests, mut likenesses) = (DigestMemo::default(), Vec::new());
        let files = "consoles/gtest-failures.log consoles/ctest-on-failure.log consoles/unittest-verbose.log \
            field/torch-assert.xml field/numpy-shape-head.xml field/oom-head.xml field/lit-head.log field/deqp.log \
            field/ctest-mixed-head.log logs/ggml-abort.log";
        for file in files.split_whitespace() {
            let text =
                std::fs::read_to_string(format!("{}/tests/fixtures/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let lines = Vec::from_iter(text.lines());
            for lines in [1, 8, lines.len()].into_iter().flat_map(|length| lines.chunks(length)) {
                let mut detail = Detail { message: lines.join("\n"), position: Some(3 << 32), ..Detail::default() };
                detail.measure("ulp", lines.len() as f64, Some(2.0));
                likenesses.push(Likeness { scale: 0, ..Likeness::of(&detail, &mut digests) });
            }
        }
        let all = digest(serde_json::to_vec(&likenesses).unwrap());
        assert_eq!(
            (LIKENESS_VERSION, all),
            (3, 6_316_972_821_816_914_225),
            "raise the version, and record the new digest beside it"
        );
    }
}
