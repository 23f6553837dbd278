//! What is kept of a message once a run has had its share of memory. The raw report keeps the rest.

use crate::model::failures::device_error::DeviceError;
use crate::model::failures::extent::Inside;
use crate::model::failures::signature::{gist, signature, statement};
use crate::model::settings::Policy;
use crate::model::text::shorten;
use std::sync::LazyLock;

const SHORT: usize = 400;

static DEFAULTS: LazyLock<Policy> = LazyLock::new(Policy::default);

/// A short text that the rules take for the same failure, or `None` if the message must stay.
pub fn condensed(message: &str) -> Option<String> {
    if message.len() <= SHORT || !Inside::of(message).is_empty() {
        return None;
    }
    let error = |text: &str| -> Option<DeviceError> { DEFAULTS.device_error(text) };
    let (whole, device_error) = (signature(message), error(message));
    let says_the_same = |short: &String| signature(short) == whole && error(short) == device_error;
    let passage = shorten(&message[message.find(statement(message)).unwrap_or(0)..], SHORT);
    let with_device_error = || {
        let line = message.lines().find(|line| device_error.is_some() && error(line) == device_error);
        [gist(message), shorten(line.unwrap_or_default(), SHORT)].join("\n").trim_end().to_owned()
    };
    Some(passage).filter(says_the_same).or_else(|| Some(with_device_error()).filter(says_the_same))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_failure_and_its_lost_device_and_inner_cases_stay_whole() {
        let log = "loading layer 17 of the model\n".repeat(200);
        let short = condensed(&format!("{log}mismatch at index 7\n{log}")).unwrap();
        assert!(short.starts_with("mismatch at index 7") && short.len() <= SHORT, "{short}");
        let short =
            condensed(&format!("{log}mismatch at index 7\n{log}no CUDA-capable device is detected\n{log}")).unwrap();
        assert!(short.len() < 2000 && DEFAULTS.device_error(&short) == Some(DeviceError::Absent), "{short}");
        assert_eq!(condensed(&format!("{log}[  FAILED  ] Gemm.F16\n{log}")), None);
    }
}
