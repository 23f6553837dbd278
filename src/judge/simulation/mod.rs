//! Judges simulated projects whose causes are planted, and scores the verdicts. docs/verdicts.md has the result.

mod life;
mod project;

use crate::model::{Cause, Conclusion, Kind, RunId, TestId, Verdict};
use life::{Life, verdicts};
use project::{Truth, Upload};
use std::collections::BTreeMap;

/// A failure that a PR only inherits, or one that a verdict does not list as new.
const NOT_NEW: &str = "not new";
const CAUSES: [&str; 7] = ["code", "both", "environment", "expectation", "machine", "flaky", NOT_NEW];

/// How often each planted cause was given as each cause.
#[derive(Default)]
struct Confusion(BTreeMap<(String, String), usize>);

impl Confusion {
    fn count(&self, wanted: impl Fn(&str, &str) -> bool) -> usize {
        self.0.iter().filter(|((planted, given), _)| wanted(planted, given)).map(|(_, count)| count).sum()
    }

    fn total(&self) -> usize {
        self.count(|_, _| true)
    }

    fn table(&self) -> String {
        let columns: Vec<&str> = CAUSES.into_iter().chain(["unknown"]).collect();
        let row = |planted: &str| {
            let cells = columns.iter().map(|given| self.count(|a, b| a == planted && b == *given).to_string());
            format!("| {planted} | {} |\n", cells.collect::<Vec<String>>().join(" | "))
        };
        format!(
            "| Planted, and given as | {} |\n|{}\n{}",
            columns.join(" | "),
            "---|".repeat(9),
            CAUSES.map(row).concat()
        )
    }

    /// An event is a red result that the run's own change brought, or that a verdict ever called new.
    fn score(&mut self, upload: &Upload, early: Option<&Verdict>, last: &Verdict) {
        let first_victim =
            upload.truths.iter().find(|(_, truth)| **truth == Truth::Other(Cause::Machine)).map(|(test, _)| test);
        for (test, truth) in &upload.truths {
            let cause = |verdict: &Verdict| {
                let mut changes = verdict.changes.iter().filter(|change| change.test == TestId::at(*test));
                changes.find(|change| change.kind <= Kind::NewFlaky).and_then(|change| change.cause())
            };
            let own = matches!(truth, Truth::Fault { origin, .. } if *origin == upload.run.commit);
            let planted = match truth {
                Truth::Fault { needs_toolkit: true, .. } => Cause::Both.to_string(),
                Truth::Fault { .. } if own || upload.run.role.pr().is_none() => Cause::Code.to_string(),
                Truth::Fault { .. } => NOT_NEW.to_owned(),
                Truth::Other(cause) => cause.to_string(),
            };
            // An incident is one event, however many victims are rightly put down to it.
            let follower = planted == "machine" && first_victim != Some(test) && cause(last) == Some(Cause::Machine);
            if !follower && (own || cause(last).or(early.and_then(cause)).is_some()) {
                // Evidence that came later may show that trunk had met an old fault already.
                let inherited = cause(last).is_none() && !own && planted != "flaky" && planted != "machine";
                let given = cause(last).map_or(NOT_NEW.to_owned(), |cause| cause.to_string());
                *self.0.entry((if inherited { NOT_NEW.to_owned() } else { planted }, given)).or_default() += 1;
            }
        }
    }
}

/// Lives until there have been so many events, and checks what must hold in each.
fn simulate(events: usize) -> Confusion {
    let mut confusion = Confusion::default();
    for seed in 0.. {
        let mut life = Life::live(seed);
        let ids: Vec<RunId> = life.heads.iter().flat_map(|head| [Some(head.run), head.retest]).flatten().collect();
        let last: BTreeMap<RunId, Verdict> =
            ids.iter().copied().zip(verdicts(&life.uploads, &life.commits, &ids)).collect();
        for head in &life.heads {
            let upload = life.uploads.iter().find(|upload| upload.run.id == head.run).unwrap();
            confusion.score(upload, head.early.first(), &last[&head.run]);
            let faulty = upload
                .truths
                .values()
                .any(|it| matches!(it, Truth::Fault { origin, .. } if *origin == upload.run.commit));
            for verdict in head.early.iter().chain([&last[&head.retest.unwrap_or(head.run)]]).filter(|_| faulty) {
                assert_ne!(
                    verdict.conclusion,
                    Conclusion::Success,
                    "seed {seed}: {:?}\n{:?}\n{verdict:?}",
                    upload.run,
                    upload.truths
                );
            }
        }
        assert_order_does_not_matter(&mut life, &last, seed);
        if confusion.total() >= events {
            break;
        }
    }
    let unknown = confusion.count(|_, given| given == "unknown");
    let (right, all) = (confusion.count(|planted, given| planted == given), confusion.total());
    assert!(right * 100 >= (all - unknown) * 95 && unknown * 10 <= all, "{}", confusion.table());
    confusion
}

/// The server numbers runs as they arrive, so another order gives them other ids.
fn assert_order_does_not_matter(life: &mut Life, last: &BTreeMap<RunId, Verdict>, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    rng.shuffle(&mut life.uploads);
    rng.shuffle(&mut life.commits);
    let renumber = |(at, upload): (i64, &mut Upload)| (std::mem::replace(&mut upload.run.id, RunId(at)), RunId(at));
    let new: BTreeMap<RunId, RunId> = (1..).zip(&mut life.uploads).map(renumber).collect();
    let shuffled = verdicts(&life.uploads, &life.commits, &Vec::from_iter(last.keys().map(|id| new[id])));
    let told = |verdict: &Verdict| {
        let changes =
            verdict.changes.iter().map(|it| (it.test, it.kind, it.cause(), it.evidence.clone().map(|it| it.sentence)));
        (verdict.conclusion, changes.collect::<Vec<_>>())
    };
    for (before, after) in last.values().zip(&shuffled) {
        assert_eq!((before.baseline.map(|id| new[&id]), told(before)), (after.baseline, told(after)), "seed {seed}");
    }
}

#[test]
fn the_causes_of_a_thousand_planted_events_are_found() {
    assert!(simulate(1000).count(|planted, given| planted == "both" && given == "both") > 0);
}

#[test]
#[ignore = "takes minutes without optimisation"]
fn the_docs_have_the_confusion_table_of_ten_thousand() {
    let confusion = simulate(10_000);
    let (all, unknown) = (confusion.total(), confusion.count(|_, given| given == "unknown"));
    let right = 100.0 * confusion.count(|planted, given| planted == given) as f64 / (all - unknown) as f64;
    let result = format!(
        "{}\nOf {all} events, {unknown} stay unknown, and {right:.1}% of the causes given are right.",
        confusion.table()
    );
    assert!(include_str!("../../../docs/verdicts.md").contains(&result), "the docs should say:\n{result}");
}
