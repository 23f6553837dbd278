//! Waits out GitHub's rate limit, and its short faults.

use crate::github::Error;
use crate::runner::console::say;
use jiff::{SignedDuration, Timestamp};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

const RETRIES: u32 = 4;

/// Makes a call until GitHub answers or refuses it, or has been away for a quarter of a minute.
pub async fn patiently<T>(call: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
    let mut failures = 0;
    loop {
        let wait = match call().await {
            Err(Error::RateLimited(until)) => wait_for_limit(until),
            Err(Error::Unavailable(_)) if failures < RETRIES => {
                failures += 1;
                Duration::from_millis(500 << failures)
            }
            outcome => return outcome,
        };
        tokio::time::sleep(wait).await;
    }
}

/// Several calls meet one limit, and only the first tells of it.
fn wait_for_limit(until: Timestamp) -> Duration {
    static TOLD_UNTIL: AtomicI64 = AtomicI64::new(0);
    if TOLD_UNTIL.fetch_max(until.as_second(), Ordering::Relaxed) < Timestamp::now().as_second() {
        say(&format!("waiting for GitHub's rate limit, until {}", until.strftime("%H:%M:%S UTC")));
    }
    until.duration_since(Timestamp::now()).max(SignedDuration::ZERO).unsigned_abs()
}
