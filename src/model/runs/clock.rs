//! Time: how long a day is, and when a runner's clock, or a commit's date, is believed.

use jiff::{SignedDuration, Timestamp};

/// A clock that has never been set starts decades before this, the first day of 2010.
const EARLIEST: Timestamp = Timestamp::constant(1_262_304_000, 0);
/// By how much a runner's clock and a developer's can disagree.
const SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Days of 24 hours, in any time zone.
pub fn days(count: u16) -> SignedDuration {
    SignedDuration::from_hours(24 * i64::from(count))
}

/// A date, unless it is after `latest` or before any GPU suite.
pub fn believed_date(date: Option<Timestamp>, latest: Timestamp) -> Option<Timestamp> {
    date.filter(|date| (EARLIEST..=latest).contains(date))
}

/// A run's start by its runner's clock, unless it cannot have begun then. The server's clock stands in.
pub fn believed_start(started: Option<Timestamp>, committed: Option<Timestamp>, received: Timestamp) -> Timestamp {
    let earliest = believed_date(committed, received).map(|committed| committed - SKEW);
    believed_date(started, received).filter(|started| Some(*started) >= earliest).unwrap_or(received)
}
