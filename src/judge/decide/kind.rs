//! The kind of change between two statuses.

use crate::model::Kind;
use crate::model::Status::{self, Error, Fail, Flaky, Pass, Skip, Timeout, Xfail, Xpass};

/// `alike` is asked only when both sides fail. `exhaustive` says that an absent test is gone,
/// rather than filtered out or never reached.
pub fn change_kind(
    before: Option<Status>,
    after: Option<Status>,
    exhaustive: bool,
    alike: impl FnOnce() -> bool,
) -> Option<Kind> {
    match (before, after) {
        (Some(Fail | Error | Timeout), Some(Fail | Error | Timeout)) => {
            Some(if alike() { Kind::StillFailing } else { Kind::NewFail })
        }
        (_, Some(Fail | Error | Timeout)) => Some(Kind::NewFail),
        (Some(Xpass), Some(Xpass)) => Some(Kind::StillFailing),
        (_, Some(Xpass)) => Some(Kind::NewXpass),
        (Some(Fail | Error | Timeout | Xfail | Xpass), Some(Pass))
        | (Some(Fail | Error | Timeout), Some(Flaky))
        | (Some(Xpass), Some(Xfail)) => Some(Kind::Fixed),
        (Some(Pass | Flaky | Fail | Error | Timeout), Some(Xfail)) => Some(Kind::Marked),
        (None | Some(Skip), None | Some(Skip)) => None,
        (Some(_), Some(Skip)) => Some(Kind::Lost),
        (Some(_), None) => exhaustive.then_some(Kind::Lost),
        (Some(Pass), Some(Flaky)) => Some(Kind::NewFlaky),
        (None | Some(Skip), Some(Pass | Flaky | Xfail)) => Some(Kind::Added),
        (Some(Pass | Flaky), Some(Pass)) | (Some(Flaky | Xfail | Xpass), Some(Flaky)) | (Some(Xfail), Some(Xfail)) => {
            None
        }
    }
}
