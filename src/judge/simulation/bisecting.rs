//! Plays the planner against made-up histories. docs/bisect.md has the figures.

use crate::judge::search::{Answer, Bench, Blame, GOOD_END, Next, Point, Search, Shown, Subject, Trial};
use rayon::prelude::*;

struct Played {
    answers: Vec<(Answer, Vec<usize>)>,
    /// Every one, also of a commit that was built before, but for the first of each end.
    builds: usize,
    trials: usize,
}

const BUILD_PRICE: f64 = 25.0;

fn play(bad_end: Point, tests: usize, truth: impl FnMut(Point, usize) -> Shown) -> Played {
    play_search(Search::new(bad_end, vec![Subject::default(); tests], 16), BUILD_PRICE, truth)
}

/// As `kernelwatch bisect` does it: the good end, the bad end until it is red, and then the planner.
fn play_search(mut search: Search, build_price: f64, mut truth: impl FnMut(Point, usize) -> Shown) -> Played {
    let (bad_end, tests) = (search.bad_end, search.tests.len());
    let first = Next { point: GOOD_END, tests: (0..tests).collect(), is_whole: true };
    search.trials.push(first.made(|test| truth(GOOD_END, test)));
    while truth(bad_end, 0) != Shown::Red {
        search.trials.push(Trial::blank(bad_end));
    }
    let (mut built, mut builds) = (bad_end, 0);
    while let Some(next) = search.next(Bench { built: Some(built), build_price }) {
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
    for (rate, most_trials) in [(1.0, 15), (0.5, 50), (0.3, 100)] {
        let one = |seed: u64| {
            let mut dice = fastrand::Rng::with_seed(seed);
            let culprit = dice.isize(1..=64);
            let played = play(SIXTY_FOUR, 1, |point, _| red_if(point.commit >= culprit && dice.f64() < rate));
            (suspects(&played) == [(vec![culprit as usize], Vec::new())], played.builds, played.trials)
        };
        let all: Vec<(bool, usize, usize)> = (0..300).into_par_iter().map(one).collect();
        let median = |mut counts: Vec<usize>| *counts.select_nth_unstable(150).1;
        let right = all.iter().filter(|one| one.0).count();
        let (builds, trials) =
            (median(all.iter().map(|one| one.1).collect()), median(all.iter().map(|one| one.2).collect()));
        println!("At {rate}: right {right} times of 300, in a median of {builds} builds and {trials} trials");
        assert!(right >= 291 && builds <= 8 && trials <= most_trials);
    }
}

fn one_test(bad_end: Point) -> Search {
    Search::new(bad_end, vec![Subject::default()], 16)
}

/// Follows the planner to its end, and returns where it went.
fn follow(search: &mut Search, mut truth: impl FnMut(&Next) -> Shown) -> Vec<isize> {
    let mut visited = vec![search.bad_end];
    while let Some(next) = search.next(Bench { built: visited.last().copied(), build_price: BUILD_PRICE }) {
        let shown = truth(&next);
        search.trials.push(next.made(|_| shown));
        visited.push(next.point);
        assert!(visited.len() < 1000);
    }
    visited.dedup();
    visited[1..].iter().map(|point| point.commit).collect()
}

#[test]
fn a_failure_that_always_shows_takes_15_trials_at_most_and_8_if_each_is_believed() {
    for (culprit, build_price) in (1..=64).flat_map(|culprit| [0.1, BUILD_PRICE].map(|price| (culprit, price))) {
        let [careful, believing] = [false, true].map(|is_deterministic| {
            let search = Search { is_deterministic, ..one_test(SIXTY_FOUR) };
            let played = play_search(search, build_price, |point, _| red_if(point.commit >= culprit));
            assert_eq!(suspects(&played), [(vec![culprit as usize], Vec::new())]);
            played.trials
        });
        // Here all its trials alone agree, so one more shows that being alone is not why.
        let check = usize::from([2, 63].contains(&culprit));
        assert!(careful <= 15 && believing == 8 + check, "{culprit}: {careful} and {believing}");
    }
}

#[test]
fn cheap_builds_are_made_more_freely() {
    let builds_at = |build_price: f64| {
        let one = |seed: u64| {
            let mut dice = fastrand::Rng::with_seed(seed);
            play_search(one_test(SIXTY_FOUR), build_price, |point, _| red_if(point.commit >= 40 && dice.bool()))
        };
        (0..20).map(one).fold((0, 0), |sum, played| (sum.0 + played.builds, sum.1 + played.trials))
    };
    let (cheap, dear) = (builds_at(0.1), builds_at(300.0));
    assert!(cheap.0 > dear.0 && cheap.1 < dear.1, "{cheap:?} {dear:?}");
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
fn tests_of_different_batches_never_share_a_trial() {
    let mut search = Search::new(SIXTY_FOUR, [0, 1].map(|batch| Subject { batch, ..Subject::default() }).into(), 16);
    follow(&mut search, |next| {
        assert_eq!(next.tests.len(), 1);
        red_if(next.point.commit >= [48, 20][next.tests[0]])
    });
    let played = Played { answers: search.answers(), builds: 0, trials: search.trials.len() };
    assert_eq!(suspects(&played), [(vec![48], vec![]), (vec![20], vec![])]);
    assert!(played.trials <= 32, "{}", played.trials);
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
    let played = |is_deterministic: bool, is_red: fn(&Next) -> bool| {
        let mut search = Search { is_deterministic, ..one_test(SIXTY_FOUR) };
        follow(&mut search, |next| red_if(is_red(next)));
        (search.answers().remove(0).0, search.trials[1..].iter().filter(|trial| trial.is_whole).count())
    };
    let is_at_40 = |answer: Answer| matches!(&answer, Answer::Suspects { commits, .. } if *commits == [40]);
    for is_deterministic in [false, true] {
        assert!(is_at_40(played(is_deterministic, |next| next.is_whole && next.point.commit >= 40).0));
        assert!(
            is_at_40(played(is_deterministic, |next| !next.is_whole || next.point.commit >= 40).0),
            "it needs a set-up"
        );
    }
    assert_eq!(played(false, |_| true), (Answer::FailsAtGoodEnd, 1));
    assert_eq!(played(false, |_| false), (Answer::NotReproduced, 1));
    assert_eq!(played(false, |next| next.point.commit >= 40).1, 0);
}

const PR: Point = Point { commit: 1, value: 0 };

/// What a PR's job makes of a failure, and the commits that it builds. The base is 0, and has 600 before it.
fn settled(subject: Subject, truth: impl FnMut(&Next) -> Shown) -> (Blame, Vec<isize>) {
    let mut search = Search { older_commits: 600, ..Search::new(PR, vec![subject], 6) };
    let visited = follow(&mut search, truth);
    (search.blame(0), visited)
}

#[test]
fn a_red_base_excuses_only_with_a_control_or_a_witness() {
    let broken_since = |first: isize| move |next: &Next| red_if(next.point.commit >= first);
    assert_eq!(settled(Subject::default(), broken_since(1)), (Blame::NewCode, vec![0]));
    assert_eq!(settled(Subject::default(), broken_since(0)), (Blame::OldCode, vec![0, -1, 0]));
    assert_eq!(settled(Subject::default(), broken_since(-20)), (Blame::OldCode, vec![0, -1, -8, -64, 0]));
    assert_eq!(settled(Subject::default(), |_| Shown::Red), (Blame::Unproven, vec![0, -1, -8, -64, -512]));
    assert_eq!(
        settled(Subject { has_witness: true, ..Subject::default() }, |_| Shown::Red),
        (Blame::OlderCode, vec![0])
    );
}

#[test]
fn a_control_is_found_between_the_break_and_the_commit_that_wrote_the_test() {
    let history = |passes_from: isize| {
        move |next: &Next| match next.point.commit {
            commit if commit >= -20 => Shown::Red,
            commit if commit >= passes_from => Shown::Clean,
            _ => Shown::Absent,
        }
    };
    assert_eq!(settled(Subject::default(), history(-25)).0, Blame::OldCode);
    assert_eq!(settled(Subject::default(), history(-20)).0, Blame::Unproven);
}

#[test]
fn a_build_that_keeps_the_prs_code_until_the_control_excuses_nothing() {
    let mut is_stale = true;
    let truth = |next: &Next| {
        is_stale &= next.point.commit >= 0;
        red_if(is_stale || next.point == PR)
    };
    assert_eq!(settled(Subject::default(), truth), (Blame::ControlUnfinished, vec![0, -1, 0]));
}

#[test]
fn a_race_in_code_that_no_checkout_replaces_is_seldom_excused() {
    let blame = |seed: u64| {
        let mut dice = fastrand::Rng::with_seed(seed);
        settled(Subject::default(), |_| red_if(dice.bool())).0
    };
    assert!((0..300).into_par_iter().filter(|seed| blame(*seed) == Blame::OldCode).count() <= 6);
}

#[test]
fn where_a_trial_costs_more_than_a_build_the_base_is_tried_after_one_repeat() {
    let mut search = one_test(PR);
    let mut next_point = || {
        let next = search.next(Bench { built: Some(PR), build_price: 0.5 }).unwrap();
        search.trials.push(next.made(|_| Shown::Red));
        next.point
    };
    assert_eq!([next_point(), next_point()], [PR, GOOD_END]);
}

#[test]
fn with_cheap_builds_an_inherited_failure_is_excused_in_six_trials() {
    let (mut search, mut built) = (Search { older_commits: 600, ..one_test(PR) }, PR);
    let mut blames = Vec::new();
    while let Some(next) = search.next(Bench { built: Some(built), build_price: 0.1 }) {
        built = next.point;
        search.trials.push(next.made(|_| red_if(built.commit >= 0)));
        blames.push(search.blame(0));
    }
    assert_eq!(blames[2..6], [Blame::Unproven, Blame::ControlUnfinished, Blame::ControlUnfinished, Blame::OldCode]);
}
