//! What a job with no verdict concludes, and why. Its exit code, its log and its summary all come from this.

use crate::judge::runs::coverage::as_expected;
use crate::judge::search::{Blame, KnownRun, TargetFailure};
use crate::model::{Conclusion, Kind, Lane, Report, SpeedChange};
use std::fmt::{self, Display, Formatter};

/// One red result on one device.
pub struct RedTest {
    pub device: Option<String>,
    /// `None` where the job names no suite or device.
    pub lane: Option<Lane>,
    pub sought: TargetFailure,
    /// What trunk shows of it in this environment.
    pub known: Option<KnownRun>,
    pub grounds: Grounds,
}

/// What a job's own trials show of one benchmark.
pub struct TriedSpeed {
    pub benchmark: String,
    pub device: Option<String>,
    pub kind: Kind,
    pub speed: SpeedChange,
    pub blocks: bool,
}

/// What is known of a red result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Grounds {
    Expected,
    Quarantined,
    CutOff,
    Judged(Blame),
}

impl Grounds {
    pub fn blocks(self) -> bool {
        match self {
            Self::Expected | Self::Quarantined => false,
            Self::CutOff => true,
            Self::Judged(blame) => blame.blocks(),
        }
    }
}

impl Display for Grounds {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Expected => "The settings expect it.",
            Self::Quarantined => "An issue quarantines it.",
            Self::Judged(Blame::OlderCode) => "Trunk failed alike before the base.",
            Self::CutOff => "An error of the device cut it off.",
            Self::Judged(Blame::Chance) => "It passed every repeat.",
            Self::Judged(Blame::OldCode) => "The base fails alike.",
            Self::Judged(Blame::Unproven) => {
                "The base fails alike, but checking out old commits changed nothing. Put every step that builds or \
                 installs the code into `--build`, or expect the test if it has never passed."
            }
            Self::Judged(Blame::ControlUnfinished) => {
                "The base fails alike, but the time ran out before an older commit had passed often enough to show \
                 that the base's own code was tested. `--settle` gives more."
            }
            Self::Judged(Blame::NewCode) => "The base passes.",
            Self::Judged(Blame::OldCodeDiffers) => "The base lacks this test, or fails in another way.",
            Self::Judged(Blame::Unknown) => "Nothing shows that older code fails alike.",
        })
    }
}

pub fn conclusion(report: &Report, red_tests: &[RedTest], speeds: &[TriedSpeed]) -> Conclusion {
    if red_tests.iter().any(|red| red.grounds.blocks()) || speeds.iter().any(|tried| tried.blocks) {
        Conclusion::Failure
    } else if !report.is_complete() || as_expected(&report.counts()) == 0 {
        Conclusion::Incomplete
    } else {
        Conclusion::Success
    }
}
