//! Changes of speed, in words and in order.

use super::topic::Item;
use crate::model::text::count;
use crate::model::{Method, Reason, SpeedChange};
use std::fmt::{Display, Formatter, Result};

/// What is confirmed comes before the suspects of its direction.
pub fn worst_first(mut items: Vec<Item<'_>>) -> Vec<Item<'_>> {
    items.sort_by_key(|item| (item.kind, item.reason.and_then(Reason::speed).map(SpeedChange::rank)));
    items
}

/// A ratio of times as "+7.3%".
pub fn percent(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0)).replace('-', "−")
}

/// "+7.3% (+6.1% to +8.4%)".
pub fn extent(speed: &SpeedChange) -> String {
    let interval = speed.interval.map(|[low, high]| format!(" ({} to {})", percent(low), percent(high)));
    percent(speed.ratio) + &interval.unwrap_or_default()
}

/// What follows "by".
impl Display for Method {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match *self {
            Self::Trials([old, new]) => {
                write!(f, "{new} trials against {old} of the old code, by turns on one machine")
            }
            Self::Runs([old, new]) => write!(f, "{new} trunk runs against the {old} before them"),
            Self::SmallSteps([old, new]) => {
                write!(f, "the last {new} trunk runs against the best {old}, with several small steps in between")
            }
            Self::Screen([old, new]) => write!(f, "{} against trunk's last {old}", count(new, "run")),
            Self::OneRunEach => f.write_str("one run of each"),
        }
    }
}

impl Display for SpeedChange {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let time = if self.before.is_rate { "time for the same work" } else { "time" };
        write!(f, "Its {time} is {}, {} → {}, by {}.", extent(self), self.before, self.after(), self.method)?;
        if self.is_accepted { f.write_str(" That is accepted.") } else { Ok(()) }
    }
}
