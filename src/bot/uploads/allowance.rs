//! How many of forks' artifacts are fetched in an hour. Each costs a request, and a stranger can make any number.

use crate::model::RepoId;
use jiff::{SignedDuration, Timestamp};
use std::collections::VecDeque;
use std::sync::Mutex;

pub const WINDOW: SignedDuration = SignedDuration::from_hours(1);
const FOR_A_PR: usize = 100;
const FOR_AN_AUTHOR: usize = 200;
/// Accounts are free too.
const FOR_ALL: usize = 2000;

#[derive(PartialEq)]
pub struct Spender {
    pub repo: RepoId,
    pub pr: u64,
    pub author: String,
}

/// It is each process's own, and starts anew with it.
#[derive(Default)]
pub struct Allowance(Mutex<VecDeque<(Timestamp, Spender)>>);

impl Allowance {
    /// Whether there was room for one more.
    pub fn spend(&self, spender: Spender, now: Timestamp) -> bool {
        let Ok(mut spent) = self.0.lock() else { return false };
        spent.retain(|(time, _)| *time + WINDOW > now);
        let by_author = || spent.iter().filter(|(_, other)| other.author == spender.author);
        let by_pr = by_author().filter(|(_, other)| *other == spender);
        let has_room = by_pr.count() < FOR_A_PR && by_author().count() < FOR_AN_AUTHOR && spent.len() < FOR_ALL;
        spent.extend(has_room.then_some((now, spender)));
        has_room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pr_and_an_author_have_so_much_an_hour_and_others_keep_theirs() {
        let (allowance, now) = (Allowance::default(), Timestamp::UNIX_EPOCH);
        let granted = |pr, author: &str, now| {
            (0..500)
                .map(|_| usize::from(allowance.spend(Spender { repo: RepoId(1), pr, author: author.to_owned() }, now)))
                .sum::<usize>()
        };
        assert_eq!([1, 2, 3].map(|pr| granted(pr, "a", now)), [100, 100, 0]);
        assert_eq!([granted(4, "b", now), granted(3, "a", now + WINDOW)], [100, 100]);
    }
}
