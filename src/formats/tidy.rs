//! Takes out of a case what depends on the terminal or the platform that it was printed on.

use crate::model::text::excerpt;
use crate::model::{Case, Status};
use std::borrow::Cow;

patterns! {
    ESCAPE = r"\x1b\[[0-?]*[ -/]*[@-~]";
}

pub fn without_colour(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') { ESCAPE.replace_all(text, "") } else { text.into() }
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
    let detail = &mut case.detail;
    if detail.measurements.keys().any(|name| name.contains(is_unprintable)) {
        let measured = std::mem::take(&mut detail.measurements).into_iter();
        detail.measurements =
            measured.map(|(name, value)| (without_colour(&name).replace(is_unprintable, ""), value)).collect();
    }
    detail.file.iter_mut().for_each(clean);
    if case.status == Status::Pass {
        detail.message.clear();
    }
    // A place in the source is only ever used to point at something red.
    if !case.status.is_red() {
        (detail.file, detail.line) = (None, None);
    }
    if !detail.message.is_empty() {
        clean(&mut detail.message);
        detail.message = excerpt(detail.message.trim());
    }
    case
}
