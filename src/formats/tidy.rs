//! Takes out of a case what depends on the terminal or the platform that it was printed on, and
//! adds the measurements that its message states.

use super::differences;
use crate::model::text::{KEPT, excerpt};
use crate::model::{Case, Status};
use std::borrow::Cow;

patterns! {
    /// Colours, the cursor's moves, and Buildkite's timestamps.
    ESCAPE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b_bk;[^\x07\n]*\x07";
    CARRIAGE_RETURN = r"\r+\n|\r";
}

pub fn without_colour(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') { ESCAPE.replace_all(text, "") } else { text.into() }
}

/// Ends every line with a line feed alone.
pub fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { CARRIAGE_RETURN.replace_all(text, "\n") } else { text.into() }
}

/// What XML 1.0 cannot hold, and carriage returns.
fn is_unprintable(c: char) -> bool {
    (c < ' ' && c != '\n' && c != '\t') || matches!(c, '\u{fffe}' | '\u{ffff}')
}

fn clean(text: &mut String) {
    if text.bytes().fold(false, |odd, byte| odd | (byte < b' ' && byte != b'\n') | (byte == 0xef)) {
        *text = without_colour(text).replace(is_unprintable, "");
    }
}

pub fn tidy(mut case: Case) -> Case {
    clean(&mut case.id);
    if case.detail.is_empty() {
        return case;
    }
    let detail = &mut case.detail;
    if detail.measurements.keys().any(|name| name.contains(is_unprintable)) {
        let measured = std::mem::take(&mut detail.measurements).into_iter();
        detail.measurements =
            measured.map(|(name, value)| (without_colour(&name).replace(is_unprintable, ""), value)).collect();
    }
    detail.file.iter_mut().for_each(clean);
    if case.status == Status::Pass {
        detail.message.clear();
        detail.timing.iter_mut().for_each(|timing| clean(&mut timing.unit));
    } else {
        // How fast a wrong answer came says nothing.
        detail.timing = None;
    }
    // A place in the source is only ever used to point at something red.
    if !case.status.is_red() {
        (detail.file, detail.line) = (None, None);
    }
    if !detail.message.is_empty() {
        if let Cow::Owned(message) = with_line_feeds(&detail.message) {
            detail.message = message;
        }
        clean(&mut detail.message);
        if detail.message.len() > KEPT || detail.message.trim().len() < detail.message.len() {
            detail.message = excerpt(detail.message.trim());
        }
    }
    let output = detail.output.take();
    if case.status.is_failing() {
        if let Some(mut output) = output.map(|output| with_line_feeds(&output).into_owned()) {
            clean(&mut output);
            detail.add_output(&excerpt(output.trim()));
        }
        for (name, measured) in differences::stated_in(&detail.message) {
            detail.measurements.entry(name.to_owned()).or_insert(measured);
        }
    }
    case
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Measurement;

    const NOT_CLOSE: &str = "Absolute difference: 1.0 (up to 0.5 allowed)\rRelative difference: 0.25 (up to 0 allowed)";

    #[test]
    fn a_failure_gains_stated_measurements_once_and_keeps_its_own() {
        let mut case = Case::new("exp", Status::Fail).with_message(NOT_CLOSE);
        case.detail.measurements.insert("relative_difference".to_owned(), Measurement { value: 9.0, limit: None });
        let case = tidy(case);
        assert_eq!(case.detail.measurements["absolute_difference"], Measurement { value: 1.0, limit: Some(0.5) });
        assert_eq!(case.detail.measurements["relative_difference"], Measurement { value: 9.0, limit: None });
        assert_eq!(tidy(case.clone()), case);
    }

    #[test]
    fn a_test_that_did_not_fail_gains_none() {
        for status in [Status::Pass, Status::Skip, Status::Xfail, Status::Flaky] {
            assert!(tidy(Case::new("exp", status).with_message(NOT_CLOSE)).detail.measurements.is_empty());
        }
    }
}
