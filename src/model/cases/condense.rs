//! What is kept of a message once a run has had its share of memory. The raw report keeps the rest.

use crate::model::failures::failure::Failure;
use crate::model::failures::parts::{cases_reached, count_parts};
use crate::model::failures::signature::statement;
use crate::model::settings::Policy;
use crate::model::text::shorten;
use std::sync::LazyLock;

const SHORT: usize = 400;

static DEFAULTS: LazyLock<Policy> = LazyLock::new(Policy::default);

/// A short text that the rules take for the same failure, or `None` if the message must stay.
pub fn condensed(message: &str) -> Option<String> {
    if message.len() <= 2 * SHORT || count_parts(message) > 1 || cases_reached(message).is_some() {
        return None;
    }
    let mut shown = shorten(&message[message.find(statement(message)).unwrap_or(0)..], SHORT);
    let device_error = DEFAULTS.device_error(message);
    if DEFAULTS.device_error(&shown) != device_error {
        let line = message.lines().find(|line| DEFAULTS.device_error(line) == device_error)?;
        shown = format!("{shown}\n{}", shorten(line, SHORT));
    }
    (DEFAULTS.device_error(&shown) == device_error).then(|| Failure::of(message).stand_in(&shown))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DeviceError;

    #[test]
    fn a_long_log_keeps_its_failure_and_its_lost_device_and_inner_cases_stay_whole() {
        let log = "loading layer 17 of the model\n".repeat(200);
        let whole = format!("{log}mismatch at index 7\n{log}");
        let short = condensed(&whole).unwrap();
        assert!(short.starts_with("mismatch at index 7") && short.len() <= 2 * SHORT, "{short}");
        assert_eq!(Failure::of(&short).digest, Failure::of(&whole).digest);
        let short =
            condensed(&format!("{log}mismatch at index 7\n{log}no CUDA-capable device is detected\n{log}")).unwrap();
        assert!(short.len() < 2000 && DEFAULTS.device_error(&short) == Some(DeviceError::Absent), "{short}");
        assert_eq!(condensed(&format!("{log}[  FAILED  ] Gemm.F16\n[  FAILED  ] Gemm.F32\n{log}")), None);
    }
}
