//! The screen, the planner and trunk's steps, played on recorded timings. The ignored test prints the figures of
//! docs/speed.md.

use super::recordings::{CHANGES, Card, cards};
use crate::judge::search::speed::{SpeedSearch, TimedTrial};
use crate::judge::search::{Answer, Bench, GOOD_END, Point};
use crate::judge::speed::screen::Usual;
use crate::judge::speed::series::Reading;
use crate::judge::speed::steps::Course;
use crate::model::Policy;
use fastrand::Rng;

/// Follows the planner, with `levels` giving the benchmarks' at a point. Returns how many builds that took.
fn search(search: &mut SpeedSearch, mut built: Point, mut levels: impl FnMut(Point) -> Option<Vec<f64>>) -> usize {
    let mut builds = 0;
    while let Some(point) = search.next(Bench { built: Some(built), build_price: 10.0 }) {
        builds += usize::from(std::mem::replace(&mut built, point) != point);
        let levels = levels(point);
        let ran = levels.as_ref().map(Vec::len);
        search.trials.push(TimedTrial { point, ran, levels: levels.into_iter().flatten().enumerate().collect() });
        assert!(search.trials.len() < 500);
    }
    builds
}

fn at(commit: isize) -> Point {
    Point { commit, value: 0 }
}

/// What became of some PRs.
#[derive(Debug, Default)]
struct Pulls {
    tried: usize,
    trials: usize,
    listed: usize,
    blocked: usize,
}

/// PRs of a build, each after 16 trunk runs. With a `kernel`, only that one counts as found.
fn pulls(card: &Card, (build, kernel): (&str, Option<&str>), count: usize, random: &mut Rng) -> Pulls {
    let (policy, mut pulls) = (Policy::default(), Pulls::default());
    for _ in 0..count {
        let (trunk, run) = (Vec::from_iter((0..16).map(|_| card.draw("same", random))), card.draw(build, random));
        let usual = |kernel: usize| Usual::of(&Vec::from_iter(trunk.iter().map(|levels| levels[kernel]))).unwrap();
        let suspects = Vec::from_iter((0..run.len()).filter(|kernel| usual(*kernel).suspects(run[*kernel], &policy)));
        let mut job = SpeedSearch::new(at(1), suspects.len(), &policy);
        search(&mut job, at(1), |point| {
            let process = card.draw(if point == GOOD_END { "same" } else { build }, random);
            Some(suspects.iter().map(|kernel| process[*kernel]).collect())
        });
        let mut found = job.answers();
        found.retain(|slowed| kernel.is_none_or(|name| card.kernels[suspects[slowed.benchmark]] == name));
        pulls.tried += usize::from(!suspects.is_empty());
        pulls.trials += job.trials.len();
        pulls.listed += usize::from(!found.is_empty());
        pulls.blocked += usize::from(found.iter().any(|slowed| slowed.ends.shift.size() >= policy.slower_limit()));
    }
    pulls
}

/// How many of 1,000 PRs a threshold flags, by one run of each side.
fn over_threshold(card: &Card, (build, kernel): (&str, Option<&str>), ratio: f64, random: &mut Rng) -> usize {
    let counted = kernel.map_or(0..card.kernels.len(), |name| card.kernel(name)..card.kernel(name) + 1);
    let is_flagged = |_: &usize| {
        let (old, new) = (card.draw("same", random), card.draw(build, random));
        counted.clone().any(|at| new[at] - old[at] > ratio.ln())
    };
    (0..1000).filter(is_flagged).count()
}

/// How many of so many searches of 16 commits name the right one, and a wrong one; and their trials and builds.
fn bisections(card: &Card, (build, kernel): (&str, &str), count: usize, random: &mut Rng) -> [usize; 4] {
    let mut sums = [0; 4];
    for _ in 0..count {
        let (culprit, mut job) = (random.isize(1..=16), SpeedSearch::new(at(16), 1, &Policy::default()));
        let build_at = |point: Point| if point.commit < culprit { "same" } else { build };
        sums[3] +=
            search(&mut job, at(16), |point| Some(vec![card.draw(build_at(point), random)[card.kernel(kernel)]]));
        sums[2] += job.trials.len();
        if let Some(Answer::Suspects { commits, .. }) = job.answers().pop().map(|slowed| slowed.answer) {
            sums[0] += usize::from(commits == [culprit as usize]);
            sums[1] += usize::from(!commits.contains(&(culprit as usize)));
        }
    }
    sums
}

/// The runs of a trunk, on both cards by turns, at which a slowdown past the limit is ever seen to begin.
fn onsets(cards: &[Card; 2], runs: usize, kernel: usize, random: &mut Rng, more: impl Fn(usize) -> f64) -> Vec<usize> {
    let reading = |nth: usize| Reading { rig: nth % 2, level: cards[nth % 2].draw("same", random)[kernel] + more(nth) };
    let (series, limit) = (Vec::from_iter((0..runs).map(reading)), Policy::default().slower_limit());
    let is_onset = |at: usize, end: usize| {
        let start = at.saturating_sub(50);
        Course::of(&series[start..end]).is_some_and(|course| {
            let step = course.step_before(at - start).filter(|step| step.new.start + start == at);
            step.is_some_and(|step| step.shift.size() >= limit)
                || course.creep_up_to(at - start, limit, |_| false).is_some()
        })
    };
    (0..runs).filter(|at| (at + 1..=runs.min(at + 11)).step_by(2).any(|end| is_onset(*at, end))).collect()
}

#[test]
fn real_slowdowns_are_confirmed_and_clean_prs_are_not() {
    let random = &mut Rng::with_seed(1);
    for card in &cards() {
        let clean = pulls(card, ("same", None), 100, random);
        assert!(clean.listed <= 1 && clean.tried <= 40, "{clean:?}");
        let [saxpy, gemm, newton, gelu, transpose] =
            CHANGES.map(|(build, kernel)| pulls(card, (build, Some(kernel)), 20, random));
        assert!(saxpy.listed >= 14 && gemm.listed >= 18 && gemm.blocked == 0, "{saxpy:?} {gemm:?}");
        assert_eq!([newton.blocked, gelu.blocked, transpose.blocked], [20; 3]);
    }
}

#[test]
fn a_search_names_the_commit_that_slowed_a_kernel() {
    let random = &mut Rng::with_seed(2);
    assert_eq!(cards().map(|card| bisections(&card, CHANGES[2], 10, random)[0]), [10, 10]);
}

#[test]
fn a_neighbour_that_keeps_step_with_three_turns_is_found_out() {
    let ([card, _], random) = (cards(), &mut Rng::with_seed(5));
    let mut slowed = |is_slow: &dyn Fn(usize, Point) -> bool| {
        let (mut job, mut nth) = (SpeedSearch::new(at(1), 1, &Policy::default()), 0..);
        search(&mut job, at(1), |point| {
            let more = if is_slow(nth.next()?, point) { 0.25 } else { 0.0 };
            Some(vec![card.draw("same", random)[card.kernel("gemm/f32")] + more])
        });
        job.answers().len()
    };
    assert_eq!([slowed(&|nth, _| !(4..12).contains(&nth)), slowed(&|_, point| point != GOOD_END)], [0, 1]);
}

/// The suspect commits and values, where `more` is how much slower a point is. `None` does not build.
fn suspects(bad_end: Point, more: impl Fn(Point) -> Option<f64>) -> (Vec<usize>, Vec<usize>) {
    let ([card, _], random) = (cards(), &mut Rng::with_seed(3));
    let mut job = SpeedSearch::new(bad_end, 1, &Policy::default());
    search(&mut job, bad_end, |point| Some(vec![card.draw("same", random)[card.kernel("gemm/f32")] + more(point)?]));
    let Answer::Suspects { commits, values, .. } = job.answers().remove(0).answer else { panic!() };
    (commits, values)
}

#[test]
fn a_search_names_a_version_and_keeps_a_range_where_no_one_commit_can_be_named() {
    let step = |is_slow: bool| if is_slow { 0.08 } else { 0.0 };
    assert_eq!(suspects(Point { commit: 0, value: 4 }, |point| Some(step(point.value >= 3))), (vec![], vec![3]));
    let broken = |point: Point| (!(5..=6).contains(&point.commit)).then(|| step(point.commit >= 6));
    assert_eq!(suspects(at(12), broken).0, [5, 6, 7]);
    assert_eq!(suspects(at(12), |point| Some(0.006 * point.commit as f64)).0, Vec::from_iter(1..=12));
}

#[test]
#[ignore = "plays thousands of jobs"]
fn speed_on_recorded_timings() {
    let (cards, random) = (cards(), &mut Rng::with_seed(4));
    for card in &cards {
        let clean = pulls(card, ("same", None), 1000, random);
        println!("clean: {clean:?}");
        assert!(clean.listed <= 10 && clean.tried <= 500);
        for (change, least) in CHANGES.into_iter().zip([700, 700, 950, 950, 950]) {
            let found = pulls(card, (change.0, Some(change.1)), 1000, random);
            let [right, wrong, trials, builds] = bisections(card, change, 100, random);
            println!(
                "{change:?}: {found:?}; of 100 searches {right} right, {wrong} wrong, {trials} trials, {builds} builds"
            );
            assert!(found.listed >= least && (least < 950 || found.blocked >= least) && wrong <= 1);
        }
    }
    for (card, ratio) in cards.iter().flat_map(|card| [1.05, 1.1, 2.0].map(|ratio| (card, ratio))) {
        let clean = over_threshold(card, ("same", None), ratio, random);
        let found = CHANGES.map(|(build, kernel)| over_threshold(card, (build, Some(kernel)), ratio, random));
        println!("a threshold of {ratio}: {clean} clean PRs flagged, and {found:?} of the changes");
    }
    let steady: usize = (0..12).map(|kernel| onsets(&cards, 10_000, kernel, random, |_| 0.0).len()).sum();
    println!("slowdowns in 10,000 steady runs of 12 kernels: {steady}");
    assert!(steady <= 2);
    let quiet = ["saxpy/f32", "gelu/f32", "gemm/f32", "softmax/f32", "newton/f32"].map(|name| cards[0].kernel(name));
    type Shape = fn(usize) -> f64;
    let shapes: [(&str, Shape); 3] = [
        ("a step of 7%", |nth| if nth >= 30 { 0.0677 } else { 0.0 }),
        ("three steps of 2.5%", |nth| 0.0247 * (nth.saturating_sub(18) / 12).min(3) as f64),
        ("0.25% a run for 30 runs", |nth| 0.0025 * nth.saturating_sub(24).min(30) as f64),
    ];
    for (shape, more) in shapes {
        let found = (0..100).filter(|nth| !onsets(&cards, 70, quiet[nth % 5], random, more).is_empty()).count();
        println!("{shape}: found in {found} of 100 trunks");
        assert!(found >= 90);
    }
}
