//! OpenCL's error codes in words.

use anyhow::{Result, anyhow};

/// Names the call that failed and OpenCL's word for why.
pub fn called<T>(name: &str, result: Result<T, i32>) -> Result<T> {
    result.map_err(|code| anyhow!("{name} failed: {} (code {code})", cl3::error_codes::error_text(code)))
}
