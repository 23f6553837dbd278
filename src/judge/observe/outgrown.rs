//! An expectation that names a message is for one failure. It does not hide what that failure grows into.

use crate::model::{Detail, Extent, Numbers, Status};

/// What the harness said of an XFAIL, if that is far worse than the old code's `repeats` under the same entry, or has
/// more in it. They are nearest first. `has_more_alarms` is asked last, since it reads them all.
pub fn outgrown_expectation(
    new: &Detail,
    repeats: &[&Detail],
    has_more_alarms: impl FnOnce() -> bool,
) -> Option<Status> {
    let latest = repeats.first()?;
    let (expected, before) = (new.expected.as_ref()?, latest.expected.as_ref()?);
    // Whoever edits the entry has seen the failure as it is now.
    if !expected.is_specific || expected.entry != before.entry {
        return None;
    }
    let has_outgrown = expected.reported.severity() > before.reported.severity()
        || Extent::of(new).exceeds(&Extent::of(latest))
        || Numbers::of(new).is_far_from(repeats.iter().map(|old| Numbers::of(old)))
        || has_more_alarms();
    has_outgrown.then_some(expected.reported)
}
