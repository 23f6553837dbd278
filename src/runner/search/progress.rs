//! Takes a search one trial further, and says how it stands.

use super::space::Target;
use super::trials::{Made, Trials};
use crate::judge::search::{Answer, GOOD_END, Next, Search, Shown, Trial};
use crate::model::text::count;
use crate::runner::console::say;
use anyhow::Result;
use std::collections::BTreeSet;

/// Makes the trial and adds it to the search, unless it was stopped.
pub async fn advance(search: &mut Search, next: &Next, targets: &[Target], trials: &mut Trials<'_>) -> Result<Made> {
    let (mut made, mut trial) = make(next, targets, trials).await?;
    // The bad end has these tests, so the filter has missed them.
    if !trial.is_whole && next.point == search.bad_end && trial.shown.values().any(|shown| *shown == Shown::Absent) {
        say("the harness's filter does not find the tests, so each trial runs the whole suite");
        trials.is_filtered = false;
        search.trials.push(Trial::blank(next.point));
        (made, trial) = make(next, targets, trials).await?;
    }
    if !matches!(made, Made::Stopped) {
        let scope = if next.is_whole { ", in the whole suite" } else { "" };
        let said = format!("{}{scope}: {}", trials.space.name(next.point), result(&trial));
        search.trials.push(trial);
        let standing = if search.older_commits > 0 { String::new() } else { format!(" {}", standing(search)) };
        say(&format!("trial {}, {}. {said}.{standing}", search.trials.len(), count(trials.builds, "build")));
    }
    Ok(made)
}

async fn make(next: &Next, targets: &[Target], trials: &mut Trials<'_>) -> Result<(Made, Trial)> {
    let is_whole = next.is_whole || !trials.is_filtered;
    let chosen = if is_whole { &[] } else { &next.tests[..] };
    let names = chosen.iter().map(|test| targets[*test].sought.test.as_str());
    let made = trials.make(next.point, &Vec::from_iter(BTreeSet::from_iter(names))).await?;
    let trial = next.made(|test| match &made {
        Made::Ran { report, .. } => {
            targets[test].shown_in(report, next.point == trials.space.bad_end(), &trials.policy)
        }
        Made::Unbuilt | Made::Stopped => Shown::Unbuilt,
    });
    Ok((made, Trial { is_whole, ..trial }))
}

fn result(trial: &Trial) -> String {
    let words = [
        (Shown::Red, "red"),
        (Shown::Clean, "clean"),
        (Shown::Otherwise, "failing otherwise"),
        (Shown::Nothing, "cut off"),
        (Shown::Absent, "not run"),
        (Shown::Unbuilt, "not built"),
    ];
    let counted = words.map(|(shown, word)| (trial.shown.values().filter(|own| **own == shown).count(), word));
    let each = counted.into_iter().filter(|(tests, _)| *tests > 0);
    Vec::from_iter(
        each.map(|(tests, word)| if trial.shown.len() == 1 { word.to_owned() } else { format!("{tests} {word}") }),
    )
    .join(", ")
}

fn standing(search: &Search) -> String {
    let (mut commits, mut values, mut least) = (BTreeSet::<usize>::new(), BTreeSet::<usize>::new(), 1.0_f64);
    for (answer, _) in search.answers() {
        if let Answer::Suspects { commits: own_commits, values: own_values, confidence } = answer {
            commits.extend(own_commits);
            values.extend(own_values);
            least = least.min(confidence);
        }
    }
    let has_good_end = search.trials.iter().any(|trial| trial.point == GOOD_END);
    match commits.len() + values.len() {
        1.. if !has_good_end => "The good end is not checked yet.".to_owned(),
        0 => "No suspects.".to_owned(),
        suspects => {
            format!("{} left, with {:.1}% confidence.", count(suspects, "suspect"), (1000.0 * least).floor() / 10.0)
        }
    }
}
