//! Takes the trials so far, and says which comes next or gives the answer.

use super::blame::{Blame, KnownRun, blame};
use super::control;
use super::trial::{Answer, Bench, GOOD_END, Next, Point, Subject, Trial};
use crate::judge::infer::belief::{Belief, Shown, Tally};
use crate::judge::thresholds::{CONFIDENCE, FAILURES_OF_A_FLAKY_TEST, REPEATED, STEADY_FAILURES};
use crate::model::Policy;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

/// How many repeats at one point are weighed against a move.
const STAYS: [i32; 6] = [1, 2, 4, 8, 16, 32];
/// The bad end is built already, and how often it fails tells how many passes clear another point.
const FIRST_REPEATS: u32 = 1 + STEADY_FAILURES;
/// Where a build costs fewer trials than this, those repeats could use up a job's time before its base is tried.
const CHEAP_BUILD: f64 = 2.0;
/// While the bad end seems to fail so many times as often as the good one, each gets up to so many trials.
const FAR_MORE_OFTEN: f64 = 1.5;
const MOST_COMPARED: u32 = 40;

/// Whether a trial counts does not depend on the settings.
static DEFAULT_POLICY: LazyLock<Policy> = LazyLock::new(Policy::default);

/// A search in progress.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Search {
    /// The last commit and the last value.
    pub bad_end: Point,
    pub tests: Vec<Subject>,
    /// So many clean repeats at the bad end show that a failure was chance.
    pub patience: u32,
    /// The user says that a failure always shows, so each trial is believed.
    pub is_deterministic: bool,
    #[serde(skip)]
    pub audience: Audience,
    /// How many commits before the good end can serve as controls.
    pub older_commits: usize,
    pub trials: Vec<Trial>,
}

/// Who reads the trials.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Audience {
    #[default]
    Person,
    /// A job with no server, which must not excuse a race as an old flake.
    Gate,
    /// The same, and it names only a culprit that is proved.
    Server,
}

/// One test's tallies.
type Tallies = BTreeMap<Point, Tally>;

/// A line of points, and the belief about it.
struct Line {
    points: Vec<Point>,
    belief: Belief,
}

impl Search {
    /// The first trial is the run in which all of the tests were red.
    pub fn new(bad_end: Point, tests: Vec<Subject>, patience: u32) -> Self {
        let first = Next { point: bad_end, tests: (0..tests.len()).collect(), is_whole: true }.made(|_| Shown::Red);
        Self {
            bad_end,
            tests,
            patience,
            is_deterministic: false,
            audience: Audience::Person,
            older_commits: 0,
            trials: vec![first],
        }
    }

    fn line(&self, points: Vec<Point>, tallies: &Tallies) -> Line {
        let tallies = along(&points, tallies);
        let belief = if self.is_deterministic { Belief::deterministic(&tallies) } else { Belief::new(&tallies) };
        Line { belief, points }
    }

    /// What the trials after the first showed of a test at a point: those of the whole suite, or the others.
    fn tally(&self, test: usize, point: Point, is_whole: bool) -> Tally {
        let trials = self.trials[1..].iter().filter(|trial| trial.point == point && trial.is_whole == is_whole);
        let mut tally = Tally::default();
        trials.filter_map(|trial| trial.shown.get(&test)).for_each(|shown| tally.add(*shown));
        tally
    }

    /// The end toward which all of a test's trials alone point, if they agree.
    /// It may need other tests to run first: to fail, or to pass.
    fn one_sided_end(&self, test: usize) -> Option<Point> {
        let alone = self.trials.iter().filter(|trial| !trial.is_whole);
        let has_shown = |shown: Shown| alone.clone().any(|trial| trial.shown.get(&test) == Some(&shown));
        match (has_shown(Shown::Red), has_shown(Shown::Clean)) {
            (false, true) => Some(self.bad_end),
            (true, false) if self.bad_end != GOOD_END => Some(GOOD_END),
            _ => None,
        }
    }

    /// That end, if the test has shown there alone what it should not.
    fn doubtful_end(&self, test: usize) -> Option<Point> {
        self.one_sided_end(test).filter(|end| self.tally(test, *end, false).has_result())
    }

    /// Whether the whole suite shows otherwise there, so that only its trials count.
    fn needs_suite(&self, test: usize) -> bool {
        match self.doubtful_end(test).map(|end| (end == self.bad_end, self.tally(test, end, true))) {
            Some((true, whole)) => whole.red > 0,
            Some((false, whole)) => whole.clean > 0,
            None => false,
        }
    }

    fn lacks_whole_trial(&self, test: usize, end: Point) -> bool {
        let is_in_doubt = match end == GOOD_END && self.tests[test].has_witness {
            // Only a whole trial tells a server that the base lacks a test, and not merely that none asked for it.
            true => self.tally(test, end, false).is_absent(),
            false => self.doubtful_end(test) == Some(end),
        };
        is_in_doubt && self.tally(test, end, true) == Tally::default()
    }

    /// What the trials so far would make of a failure in a PR.
    pub fn blame(&self, test: usize) -> Blame {
        let known = self.tests[test].has_witness.then_some(KnownRun { is_at_base: false, shown: Shown::Red });
        blame(&self.trials, test, known, &DEFAULT_POLICY)
    }

    /// Whether older commits could excuse a failure.
    pub fn needs_control(&self) -> bool {
        (0..self.tests.len()).any(|test| self.may_be_excused(test) && self.blame(test) == Blame::Unproven)
    }

    /// A failure that comes and goes in the old code is no excuse for one that has never gone.
    fn may_be_excused(&self, test: usize) -> bool {
        let tallies = self.tallies(test);
        let has_passed = |end: Point| tallies.get(&end).is_some_and(|tally| tally.clean > 0);
        !self.tests[test].has_witness && (has_passed(self.bad_end) || !has_passed(GOOD_END))
    }

    fn tallies(&self, test: usize) -> Tallies {
        let (mut tallies, needs_suite) = (Tallies::new(), self.needs_suite(test));
        for trial in self.trials.iter().filter(|trial| trial.is_whole || !needs_suite) {
            trial.shown.get(&test).into_iter().for_each(|shown| tallies.entry(trial.point).or_default().add(*shown));
        }
        tallies
    }

    /// The tests that the trials do not tell apart, with their tallies.
    fn groups(&self) -> BTreeMap<(Subject, Tallies), Vec<usize>> {
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (test, subject) in self.tests.iter().enumerate() {
            groups.entry((*subject, self.tallies(test))).or_default().push(test);
        }
        groups
    }

    /// Where two lines are searched, both must be right.
    fn confidence(&self) -> f64 {
        if self.bad_end.commit > 0 && self.bad_end.value > 0 { CONFIDENCE.sqrt() } else { CONFIDENCE }
    }

    /// Through the values at the good commit, and on through the commits with the last value.
    fn main_line(&self, tallies: &Tallies) -> Line {
        let values = (0..=self.bad_end.value).map(|value| Point { commit: 0, value });
        let commits = (1..=self.bad_end.commit).map(|commit| Point { commit, ..self.bad_end });
        self.line(values.chain(commits).collect(), tallies)
    }

    /// Once a commit is to blame, the values at the bad commit tell whether it needs one of them.
    fn value_line(&self, main: &Line, tallies: &Tallies) -> Option<Line> {
        let blames_commit = *main.belief.suspects(self.confidence()).start() > self.bad_end.value;
        let points = (0..=self.bad_end.value).map(|value| Point { value, ..self.bad_end });
        (blames_commit && self.bad_end.value > 0).then(|| self.line(points.collect(), tallies))
    }

    /// Whether the failure has shown again at the bad end. `None` while that is open.
    fn is_reproduced(&self, Subject { is_flaky, .. }: Subject, tallies: &Tallies) -> Option<bool> {
        match tallies[&self.bad_end] {
            tally if self.is_deterministic => Some(tally.clean == 0),
            // The good end's failure is as good as a repeat.
            tally if !is_flaky && tally.has_repeated() && tallies.get(&GOOD_END).is_some_and(|good| good.red > 0) => {
                Some(true)
            }
            tally if tally.red + tally.clean < FIRST_REPEATS && tally.is_usable() => None,
            tally if tally.red >= if is_flaky { FAILURES_OF_A_FLAKY_TEST } else { REPEATED as u32 } => Some(true),
            tally if tally.clean < self.patience && tally.is_usable() => None,
            // The old code must show whether a flaky test has always failed so often.
            tally => Some(tally.red >= STEADY_FAILURES),
        }
    }

    /// The line on which a trial can still narrow the answer.
    fn open_line(&self, tallies: &Tallies) -> Option<Line> {
        let is_open = |line: &Line| !line.belief.is_settled(self.confidence());
        let main = self.main_line(tallies);
        let line = if is_open(&main) { Some(main) } else { self.value_line(&main, tallies).filter(is_open) }?;
        // Until a failure is seen to come and go, halving is quickest. The whole belief then confirms the answer.
        let along = along(&line.points, tallies);
        let halving = Line { belief: Belief::deterministic(&along), points: line.points.clone() };
        Some(if !comes_and_goes(&along) && is_open(&halving) { halving } else { line })
    }

    /// `None` once every test has its answer.
    pub fn next(&self, bench: Bench) -> Option<Next> {
        let (mut unconfirmed, mut unchecked, mut open) = (Vec::new(), Vec::new(), Vec::new());
        for ((subject, tallies), tests) in self.groups() {
            let [good, bad] = [GOOD_END, self.bad_end].map(|end| tallies.get(&end));
            let goes_to_good_end_early = (subject.has_witness || bench.build_price < CHEAP_BUILD)
                && good.is_none()
                && bad.is_some_and(|bad| bad.has_repeated() && bad.clean == 0);
            match self.is_reproduced(subject, &tallies) {
                _ if subject.has_witness && good.is_some_and(|good| good.red > 0) => {}
                None if goes_to_good_end_early => unchecked.extend(tests),
                None => unconfirmed.extend(tests),
                Some(true) if !tallies.contains_key(&GOOD_END) => unchecked.extend(tests),
                Some(true) => open.extend(self.open_line(&tallies).map(|line| (line, tests))),
                Some(false) => {}
            }
        }
        let in_suite = |point: Point| {
            let tests = Vec::from_iter((0..self.tests.len()).filter(|test| self.lacks_whole_trial(*test, point)));
            (!tests.is_empty()).then_some(Next { point, tests, is_whole: true })
        };
        self.trial_of(self.bad_end, unconfirmed)
            .or_else(|| in_suite(self.bad_end))
            .or_else(|| self.trial_of(GOOD_END, unchecked))
            .or_else(|| in_suite(GOOD_END))
            .or_else(|| self.narrowing_trial(&open, bench))
            .or_else(|| self.check_of_one_sided_trials())
            .or_else(|| self.control_trial(bench))
            .or_else(|| self.confirming_trial())
            .or_else(|| self.comparison_of_rates(bench))
    }

    /// A trial of those of the tests that can run together.
    fn trial_of(&self, point: Point, mut tests: Vec<usize>) -> Option<Next> {
        let batch = tests.iter().map(|test| self.tests[*test].batch).min()?;
        tests.retain(|test| self.tests[*test].batch == batch);
        tests.sort_unstable();
        Some(Next { point, is_whole: tests.iter().any(|test| self.needs_suite(*test)), tests })
    }

    fn narrowing_trial(&self, open: &[(Line, Vec<usize>)], bench: Bench) -> Option<Next> {
        let (point, tests) = self.most_telling(open, bench)?;
        let mut next = self.trial_of(point, tests)?;
        // Next to an end, a whole trial spares the check of one-sided trials.
        let is_next_to = |end: Point| point.commit.abs_diff(end.commit) + point.value.abs_diff(end.value) == 1;
        let spares_check =
            |test: &usize| self.tests[*test].batch == 0 && self.one_sided_end(*test).is_some_and(is_next_to);
        next.is_whole |= self.is_deterministic
            && self.trials.iter().all(|trial| trial.point != point)
            && next.tests.iter().any(spares_check);
        Some(next)
    }

    /// Halving never runs a test alone at an end. So if all its trials alone agree, that may be for being alone.
    fn check_of_one_sided_trials(&self) -> Option<Next> {
        let unchecked_end = |test: usize| {
            let end = self.one_sided_end(test).filter(|end| self.tally(test, *end, false) == Tally::default())?;
            let agreed = if end == GOOD_END { Shown::Red } else { Shown::Clean };
            let latest = self.trials.iter().rfind(|trial| trial.shown.get(&test) == Some(&agreed))?;
            (self.is_deterministic && !latest.is_whole).then_some(end)
        };
        (0..self.tests.len()).find_map(|test| self.trial_of(unchecked_end(test)?, vec![test]))
    }

    /// Seeks a control for each failure that the good end has too, and then tries the good end once more: a build that
    /// misses a dependency may have kept the bad end's code until the control was built.
    fn control_trial(&self, bench: Bench) -> Option<Next> {
        let (mut wanted, mut unchecked) = (BTreeMap::<Point, Vec<usize>>::new(), Vec::new());
        for test in (0..self.tests.len()).filter(|test| self.older_commits > 0 && self.may_be_excused(*test)) {
            let latest = self.trials.iter().rfind(|trial| trial.shown.contains_key(&test)).map(|trial| trial.point);
            let older = self.tallies(test).into_iter().filter(|(point, _)| point.commit < 0);
            let tried = older.map(|(point, tally)| (point.commit.unsigned_abs(), tally)).collect();
            match (self.blame(test), control::next_distance(&tried, self.older_commits)) {
                (Blame::Unproven | Blame::ControlUnfinished, Some(distance)) => {
                    wanted.entry(Point { commit: -distance.cast_signed(), ..GOOD_END }).or_default().push(test)
                }
                (Blame::OldCode, _) if latest != Some(GOOD_END) => unchecked.push(test),
                _ => {}
            }
        }
        let at_hand = bench.built.and_then(|built| wanted.remove_entry(&built));
        let (point, tests) = at_hand.or_else(|| wanted.pop_last()).unwrap_or((GOOD_END, unchecked));
        self.trial_of(point, tests)
    }

    /// A flake in the old code must not excuse a race that fails far more often, which a few repeats cannot tell.
    fn comparison_of_rates(&self, bench: Bench) -> Option<Next> {
        if self.audience == Audience::Person {
            return None;
        }
        let needs_more = |test: usize, end: Point| {
            let tallies = self.tallies(test);
            let [good, bad, own] =
                [GOOD_END, self.bad_end, end].map(|end| tallies.get(&end).copied().unwrap_or_default());
            let wanted = if bad.rate() > FAR_MORE_OFTEN * good.rate() { MOST_COMPARED } else { self.patience };
            let is_old_flake = good.red > 0 || (self.tests[test].is_flaky && good.has_result());
            is_old_flake && bad.clean > 0 && own.is_usable() && own.red + own.clean < wanted
        };
        let ends = if bench.built == Some(GOOD_END) { [GOOD_END, self.bad_end] } else { [self.bad_end, GOOD_END] };
        ends.into_iter()
            .find_map(|end| self.trial_of(end, (0..self.tests.len()).filter(|test| needs_more(*test, end)).collect()))
    }

    fn confirming_trial(&self) -> Option<Next> {
        let answers = if self.audience == Audience::Server { self.answers() } else { Vec::new() };
        answers.into_iter().find_map(|(answer, mut tests)| {
            let Answer::Suspects { commits, .. } = answer else { return None };
            let [culprit] = commits[..] else { return None };
            let point = Point { commit: culprit.cast_signed(), ..self.bad_end };
            tests.retain(|test| {
                let tallies = self.tallies(*test);
                let failures: u32 = tallies.values().map(|tally| tally.red).sum();
                let is_wanted = |own: &Tally| own.red == 1 || (own.clean > 0 && failures < STEADY_FAILURES);
                tallies.get(&point).is_some_and(|own| is_wanted(own) && own.clean < self.patience && own.is_usable())
            });
            self.trial_of(point, tests)
        })
    }

    /// The trial that tells most for its cost, summed over the tests of a batch, so that they share builds.
    fn most_telling(&self, open: &[(Line, Vec<usize>)], bench: Bench) -> Option<(Point, Vec<usize>)> {
        let batch_of = |tests: &[usize]| self.tests[tests[0]].batch;
        let mut worth: BTreeMap<(Point, usize, i32), (f64, f64)> = BTreeMap::new();
        for ((line, tests), repeats) in open.iter().flat_map(|line| STAYS.map(|repeats| (line, repeats))) {
            let last_suspect = *line.belief.suspects(self.confidence()).end();
            for (point, prospect) in line.points.iter().zip(line.belief.prospects(repeats)).take(last_suspect) {
                let (bits, trials) = worth.entry((*point, batch_of(tests), repeats)).or_default();
                (*bits, *trials) = (*bits + prospect.bits, trials.max(prospect.trials));
            }
        }
        let build = |point: Point| if bench.built == Some(point) { 0.0 } else { bench.build_price };
        let rates =
            worth.into_iter().map(|((point, batch, _), (bits, trials))| (point, batch, bits / (trials + build(point))));
        let (point, batch, _) = rates.filter(|(.., rate)| *rate > 0.0).max_by(|a, b| a.2.total_cmp(&b.2))?;
        let can_learn = |line: &Line| {
            line.points.iter().position(|own| *own == point).is_some_and(|at| line.belief.can_learn_at(at))
        };
        let learning = open.iter().filter(|(line, tests)| batch_of(tests) == batch && can_learn(line));
        Some((point, learning.flat_map(|(_, tests)| tests.clone()).collect()))
    }

    /// Each answer so far, with the tests that have it.
    pub fn answers(&self) -> Vec<(Answer, Vec<usize>)> {
        let mut answers: Vec<(Answer, Vec<usize>)> = Vec::new();
        for ((subject, tallies), tests) in self.groups() {
            let answer = self.answer(subject, &tallies);
            match answers.iter_mut().find_map(|(known, tests)| known.absorb(&answer).then_some(tests)) {
                Some(known) => known.extend(tests),
                None => answers.push((answer, tests)),
            }
        }
        answers.iter_mut().for_each(|(_, tests)| tests.sort_unstable());
        answers.sort_by_key(|(_, tests)| tests[0]);
        answers
    }

    fn answer(&self, subject: Subject, tallies: &Tallies) -> Answer {
        let main = self.main_line(tallies);
        let suspects = main.belief.suspects(self.confidence());
        if self.is_reproduced(subject, tallies) == Some(false) {
            return Answer::NotReproduced;
        } else if *suspects.end() == 0 {
            return Answer::FailsAtGoodEnd;
        }
        let mut confidence = main.belief.chance(suspects.clone());
        let (of_commits, of_values): (Vec<Point>, Vec<Point>) =
            past_good_end(&main, suspects).partition(|point| point.commit > 0);
        let mut values = Vec::from_iter(of_values.iter().map(|point| point.value));
        if let Some(line) = self.value_line(&main, tallies) {
            let suspects = line.belief.suspects(self.confidence());
            confidence *= line.belief.chance(suspects.clone());
            values.extend(past_good_end(&line, suspects).map(|point| point.value));
        }
        let commits = of_commits.iter().map(|point| point.commit.unsigned_abs()).collect();
        Answer::Suspects { commits, values, confidence }
    }
}

fn along(points: &[Point], tallies: &Tallies) -> Vec<Tally> {
    points.iter().map(|point| tallies.get(point).copied().unwrap_or_default()).collect()
}

/// Whether a test has passed at or after a point where it has failed.
fn comes_and_goes(line: &[Tally]) -> bool {
    line.iter().skip_while(|tally| tally.red == 0).any(|tally| tally.clean > 0)
}

fn past_good_end(line: &Line, suspects: RangeInclusive<usize>) -> impl Iterator<Item = Point> {
    suspects.filter(|at| *at > 0).map(|at| line.points[at])
}
