//! A PR's result in one sentence, with no untrusted text.

use crate::judge::decide::pull::{Concessions, Pull};
use crate::model::text::count;
use crate::model::{Cause, Change, Conclusion, Judgement, Kind};
use std::collections::BTreeSet;

/// What a verdict is about.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Tested {
    Pr,
    Merge,
    /// A branch's run, which can have several new commits.
    Code,
    #[default]
    Run,
}

impl Tested {
    /// What follows "this".
    pub fn noun(self) -> &'static str {
        match self {
            Self::Pr => "PR",
            Self::Merge => "merge",
            Self::Code => "code",
            Self::Run => "run",
        }
    }
}

/// "This PR brings 1 new FAIL, on 2 of 4 lanes. It loses 3 tests."
pub fn answer(pull: &Pull<'_>, tested: Tested) -> String {
    let lanes_with = |wanted: Conclusion| count_lanes(pull.binding().filter(|each| each.verdict.conclusion == wanted));
    let (noun, awaited) = (tested.noun(), pull.awaited.len());
    let all = count(count_lanes(pull.judgements.iter()) + awaited, "lane");
    let quarantined = pull.count_tests(pull.binding(), Change::is_quarantined);
    let mut answer = match pull.conclusion() {
        Some(Conclusion::Failure) => {
            format!("{}, on {} of {all}.", blame(pull, tested), lanes_with(Conclusion::Failure))
        }
        Some(Conclusion::Incomplete) => {
            let why = if pull.only_inherits_outages() { ", as on trunk" } else { "" };
            format!("No verdict: {} of {all} incomplete{why}.", lanes_with(Conclusion::Incomplete) + awaited)
        }
        Some(Conclusion::Success) if quarantined > 0 => {
            format!("Nothing blocks this {noun}, on {all}.")
        }
        Some(Conclusion::Success) if pull.binding().count() < pull.judgements.len() => {
            format!("This {noun} breaks nothing on the lanes that block.")
        }
        Some(Conclusion::Success) => format!("This {noun} breaks nothing on {all}."),
        None => format!("No verdict yet: waiting for {awaited} of {all}."),
    };
    if quarantined > 0 {
        answer += &format!(" Not counted: {} in quarantine.", count(quarantined, "red test"));
    }
    let concessions = concessions(&pull.concessions());
    if !concessions.is_empty() {
        answer += &format!(" It {}.", concessions.join(", "));
    }
    answer
}

fn count_lanes<'a>(judgements: impl Iterator<Item = &'a Judgement>) -> usize {
    judgements.map(|judgement| &judgement.lane).collect::<BTreeSet<_>>().len()
}

fn concessions(concessions: &Concessions) -> Vec<String> {
    let Concessions { lost, marked, loosened, slowed, added_expectations: added } = *concessions;
    let phrases = [
        (lost, format!("loses {}", count(lost, "test"))),
        (marked, format!("marks {} XFAIL", count(marked, "test"))),
        (loosened, format!("loosens {}", count(loosened, "limit"))),
        (slowed, format!("slows {}", count(slowed, "benchmark"))),
        (added, format!("adds {}", count(added, "expectation"))),
    ];
    phrases.into_iter().filter(|(number, _)| *number > 0).map(|(_, phrase)| phrase).collect()
}

fn blame(pull: &Pull<'_>, tested: Tested) -> String {
    let noun = tested.noun();
    let known = blocking(pull, |change| change.cause() != Some(Cause::Unknown));
    let unknown = blocking(pull, |change| change.cause() == Some(Cause::Unknown));
    match (known.is_empty(), unknown.is_empty()) {
        (_, true) => format!("This {noun} brings {known}"),
        (true, false) => format!("{unknown} of unknown cause"),
        (false, false) => format!("This {noun} brings {known}, beside {unknown} of unknown cause"),
    }
}

/// "2 new FAIL and 1 new XPASS", of the changes that block and are `wanted`.
fn blocking(pull: &Pull<'_>, wanted: fn(&Change) -> bool) -> String {
    let phrase = |kind: Kind| {
        let tests = pull.count_tests(pull.binding(), |change| change.kind == kind && change.blocks() && wanted(change));
        (tests > 0).then(|| kind.counted(tests))
    };
    Vec::from_iter(Kind::BLOCKING.into_iter().filter_map(phrase)).join(" and ")
}
