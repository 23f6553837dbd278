//! What ctest says of a test, after the dots.

use crate::formats::number;
use crate::model::Status;

patterns! {
    TIME = r" *([\d.,]+) sec$";
}

pub struct Verdict {
    pub status: Status,
    pub reason: String,
    pub seconds: Option<f32>,
}

impl Verdict {
    pub fn parse(text: &str) -> Self {
        let seconds = TIME.captures(text).and_then(|time| number::seconds(&time[1]));
        let text = TIME.replace(text, "");
        let (status, reason) = match text.split_once("***") {
            None if text.trim_start().starts_with("Passed") => (Status::Pass, ""),
            // Some versions end the line after a Windows program's exit code.
            None => (Status::Error, &*text),
            Some((_, "Not Run (Disabled)")) => (Status::Skip, "Disabled"),
            Some((_, word)) if word.starts_with("Skipped") => (Status::Skip, ""),
            Some((_, word)) if word.starts_with("Timeout") => (Status::Timeout, "Timeout"),
            Some((_, word)) if let Some(reason) = word.strip_prefix("Failed") => (Status::Fail, reason),
            Some((_, "Exception: SegFault")) => (Status::Error, "SIGSEGV"),
            Some(("", word)) => (Status::Error, word),
            Some((signal, _)) => (Status::Error, signal),
        };
        Self { status, reason: reason.trim().to_owned(), seconds }
    }
}
