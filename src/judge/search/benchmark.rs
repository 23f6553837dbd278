//! Plays the planner against made-up histories. docs/bisect.md has the figures.

use super::{Answer, GOOD_END, Next, Point, Search, Shown, Trial};
use rayon::prelude::*;

struct Played {
    answers: Vec<(Answer, Vec<usize>)>,
    /// Every one, also of a commit that was built before, but for the first of each end.
    builds: usize,
    trials: usize,
}

/// As `kernelwatch bisect` does it: the good end, the bad end until it is red, and then the planner.
fn play(bad_end: Point, tests: usize, mut truth: impl FnMut(Point, usize) -> Shown) -> Played {
    let mut search = Search::new(bad_end, vec![false; tests], 16, true);
    let first = Next { point: GOOD_END, tests: (0..tests).collect(), is_whole: true };
    search.trials.push(first.made(|test| truth(GOOD_END, test)));
    while truth(bad_end, 0) != Shown::Red {
        search.trials.push(Trial::blank(bad_end));
    }
    let (mut built, mut builds) = (bad_end, 0);
    while let Some(next) = search.next(Some(built)) {
        builds += usize::from(std::mem::replace(&mut built, next.point) != next.point);
        search.trials.push(next.made(|test| truth(next.point, test)));
        assert!(search.trials.len() < 1000);
    }
    Played { answers: search.answers(), builds, trials: search.trials.len() }
}

fn red_if(is_red: bool) -> Shown {
    if is_red { Shown::Red } else { Shown::Clean }
}

const SIXTY_FOUR: Point = Point { commit: 64, value: 0 };

/// The commits and values of each answer.
fn suspects(played: &Played) -> Vec<(Vec<usize>, Vec<usize>)> {
    let of = |(answer, _): &(Answer, Vec<usize>)| match answer {
        Answer::Suspects { commits, values, .. } => (commits.clone(), values.clone()),
        Answer::NotReproduced | Answer::FailsAtGoodEnd => (Vec::new(), Vec::new()),
    };
    played.answers.iter().map(of).collect()
}

#[test]
fn on_64_commits_it_is_right_in_few_builds_however_seldom_the_failure_shows() {
    for (rate, most_trials) in [(1.0, 45), (0.5, 45), (0.3, 100)] {
        let one = |seed: u64| {
            let mut dice = fastrand::Rng::with_seed(seed);
            let culprit = dice.usize(1..=64);
            let played = play(SIXTY_FOUR, 1, |point, _| red_if(point.commit >= culprit && dice.f64() < rate));
            (suspects(&played) == [(vec![culprit], Vec::new())], played.builds, played.trials)
        };
        let all: Vec<(bool, usize, usize)> = (0..300).into_par_iter().map(one).collect();
        let median = |mut counts: Vec<usize>| *counts.select_nth_unstable(150).1;
        let right = all.iter().filter(|one| one.0).count();
        let (builds, trials) =
            (median(all.iter().map(|one| one.1).collect()), median(all.iter().map(|one| one.2).collect()));
        println!("At {rate}: right {right} times of 300, in a median of {builds} builds and {trials} trials");
        assert!(right >= 294 && builds <= 8 && trials <= most_trials);
    }
}

#[test]
fn tests_with_different_culprits_share_builds() {
    let culprits = [20, 21, 23, 23];
    let together = play(SIXTY_FOUR, 4, |point, test| red_if(point.commit >= culprits[test]));
    assert_eq!(Vec::from_iter(suspects(&together).into_iter().flat_map(|(commits, _)| commits)), [20, 21, 23]);
    assert_eq!(together.answers[2].1, [2, 3]);
    assert!(together.builds <= 10, "{}", together.builds);
}

#[test]
fn commits_that_show_nothing_give_the_narrowest_range_and_are_passed_by_elsewhere() {
    for nothing in [Shown::Unbuilt, Shown::Nothing, Shown::Absent] {
        for (culprit, expected) in [(32, vec![30, 31, 32, 33, 34]), (35, vec![35]), (29, vec![29])] {
            let truth = |point: Point, _| {
                if (30..34).contains(&point.commit) { nothing } else { red_if(point.commit >= culprit) }
            };
            assert_eq!(suspects(&play(SIXTY_FOUR, 1, truth)), [(expected, Vec::new())], "{nothing:?}");
        }
    }
}

#[test]
fn a_device_that_is_lost_now_and_then_widens_nothing() {
    let mut trials = 0;
    let truth = |point: Point, _| {
        trials += 1;
        if trials % 3 == 0 { Shown::Nothing } else { red_if(point.commit >= 40) }
    };
    assert_eq!(suspects(&play(SIXTY_FOUR, 1, truth)), [(vec![40], Vec::new())]);
}

#[test]
fn a_test_that_was_written_on_the_way_costs_no_build_of_each_commit_before_it() {
    let played = play(SIXTY_FOUR, 1, |point, _| if point.commit < 50 { Shown::Absent } else { Shown::Red });
    assert_eq!(suspects(&played), [(Vec::from_iter(1..=50), Vec::new())]);
    assert!(played.builds <= 12, "{}", played.builds);
}

#[test]
fn it_tells_a_commit_from_a_version_and_from_both() {
    let of = |is_red: fn(Point) -> bool| {
        suspects(&play(Point { commit: 20, value: 3 }, 1, |point, _| red_if(is_red(point))))
    };
    assert_eq!(of(|point| point.commit >= 7), [(vec![7], vec![])]);
    assert_eq!(of(|point| point.value >= 2), [(vec![], vec![2])]);
    assert_eq!(of(|point| point.commit >= 7 && point.value >= 2), [(vec![7], vec![2])]);
}

#[test]
fn an_old_flake_is_blamed_on_no_commit() {
    let is_blamed = |seed: &u64| {
        let mut dice = fastrand::Rng::with_seed(*seed);
        matches!(play(SIXTY_FOUR, 1, |_, _| red_if(dice.f64() < 0.3)).answers[0].0, Answer::Suspects { .. })
    };
    assert!((0..100).filter(is_blamed).count() <= 1);
}

#[test]
fn a_failure_that_needs_other_tests_is_sought_in_the_whole_suite_and_a_flake_costs_one_whole_trial() {
    let played = |is_red: fn(&Next) -> bool| {
        let mut search = Search::new(SIXTY_FOUR, vec![false], 16, true);
        while let Some(next) = search.next(None) {
            search.trials.push(next.made(|_| red_if(is_red(&next))));
        }
        (search.answers().remove(0).0, search.trials[1..].iter().filter(|trial| trial.is_whole).count())
    };
    let (answer, _) = played(|next| next.is_whole && next.point.commit >= 40);
    assert!(matches!(&answer, Answer::Suspects { commits, .. } if *commits == [40]), "{answer:?}");
    let (answer, _) = played(|next| !next.is_whole || next.point.commit >= 40);
    assert!(matches!(&answer, Answer::Suspects { commits, .. } if *commits == [40]), "it needs a set-up: {answer:?}");
    assert_eq!(played(|_| true), (Answer::FailsAtGoodEnd, 1));
    assert_eq!(played(|_| false), (Answer::NotReproduced, 1));
    assert_eq!(played(|next| next.point.commit >= 40).1, 0);
}

#[test]
fn a_good_end_that_has_passed_too_excuses_only_a_bad_end_that_has() {
    let bad_end = Point { commit: 1, value: 0 };
    let mut search = Search::new(bad_end, vec![false], 16, true);
    let mut excuses_after = |point: Point, shown: Shown| {
        search.trials.push(Next { point, tests: vec![0], is_whole: true }.made(|_| shown));
        search.excuses(0, &Answer::FailsAtGoodEnd)
    };
    assert!(excuses_after(GOOD_END, Shown::Red));
    assert!(!excuses_after(GOOD_END, Shown::Clean));
    assert!(excuses_after(bad_end, Shown::Clean));
}
