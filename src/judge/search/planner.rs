//! Takes the trials so far, and says which comes next or gives the answer.

use super::belief::{Belief, CONFIDENCE, Shown, Tally};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// What a build costs, in trials.
const BUILD: f64 = 25.0;
/// How many repeats at one point are weighed against a move.
const STAYS: [i32; 6] = [1, 2, 4, 8, 16, 32];
/// The bad end is built already, and how often it fails tells how many passes clear another point.
const FIRST_REPEATS: u32 = 4;
/// At any rate that counts as flaky, so many failures in a row are no chance.
const FAILURES_OF_A_FLAKY_TEST: u32 = 10;

pub const GOOD_END: Point = Point { commit: 0, value: 0 };

/// A commit and a value, each counted from the good end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    pub commit: usize,
    pub value: usize,
}

/// One run of some tests at a point. Tests are counted from zero.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub point: Point,
    pub shown: BTreeMap<usize, Shown>,
    /// The rest of the suite ran too.
    #[serde(default)]
    pub is_whole: bool,
}

impl Trial {
    /// One that counts toward the limit, and is no evidence.
    pub fn blank(point: Point) -> Self {
        Self { point, shown: BTreeMap::new(), is_whole: false }
    }
}

/// The trial to make next.
#[derive(Debug, PartialEq)]
pub struct Next {
    pub point: Point,
    pub tests: Vec<usize>,
    /// The rest of the suite must run too.
    pub is_whole: bool,
}

impl Next {
    pub fn made(&self, shown: impl FnMut(usize) -> Shown) -> Trial {
        let tests = self.tests.iter().copied();
        Trial { point: self.point, shown: tests.clone().zip(tests.map(shown)).collect(), is_whole: self.is_whole }
    }
}

/// What the trials so far say of one test.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// It did not fail again at the bad end.
    NotReproduced,
    FailsAtGoodEnd,
    /// Where the commits have no part in it there are none, and the same goes for the values.
    Suspects {
        commits: Vec<usize>,
        values: Vec<usize>,
        confidence: f64,
    },
}

/// A search in progress.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Search {
    /// The last commit and the last value.
    pub bad_end: Point,
    /// For each test, whether it has a flaky history.
    pub is_flaky: Vec<bool>,
    /// So many clean repeats at the bad end show that a failure was chance.
    pub patience: u32,
    pub has_build: bool,
    pub trials: Vec<Trial>,
}

/// One test's tallies.
type Tallies = BTreeMap<Point, Tally>;

/// A line of points, and the belief about it.
struct Line {
    points: Vec<Point>,
    belief: Belief,
}

impl Line {
    fn new(points: Vec<Point>, tallies: &Tallies) -> Self {
        let tallies = Vec::from_iter(points.iter().map(|point| tallies.get(point).copied().unwrap_or_default()));
        Self { belief: Belief::new(&tallies), points }
    }
}

impl Search {
    /// The first trial is the run in which all of the tests were red.
    pub fn new(bad_end: Point, is_flaky: Vec<bool>, patience: u32, has_build: bool) -> Self {
        let first = Next { point: bad_end, tests: (0..is_flaky.len()).collect(), is_whole: true }.made(|_| Shown::Red);
        Self { bad_end, is_flaky, patience, has_build, trials: vec![first] }
    }

    /// What the trials after the first showed of a test at a point: those of the whole suite, or the others.
    fn tally(&self, test: usize, point: Point, is_whole: bool) -> Tally {
        let trials = self.trials[1..].iter().filter(|trial| trial.point == point && trial.is_whole == is_whole);
        let mut tally = Tally::default();
        trials.filter_map(|trial| trial.shown.get(&test)).for_each(|shown| tally.add(*shown));
        tally
    }

    /// The end at which a test has shown alone what it should not, if alone it has never shown anything else.
    /// It may need other tests to run first: to fail, or to pass.
    fn doubtful_end(&self, test: usize) -> Option<Point> {
        let alone = self.trials.iter().filter(|trial| !trial.is_whole);
        let has_shown = |shown: Shown| alone.clone().any(|trial| trial.shown.get(&test) == Some(&shown));
        match (has_shown(Shown::Red), has_shown(Shown::Clean)) {
            (false, true) => Some(self.bad_end),
            (true, false) if self.bad_end != GOOD_END && self.tally(test, GOOD_END, false).red > 0 => Some(GOOD_END),
            _ => None,
        }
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
        self.doubtful_end(test) == Some(end) && self.tally(test, end, true) == Tally::default()
    }

    /// Whether its answer shows that a test's failure is not the bad end's fault.
    pub fn excuses(&self, test: usize, answer: &Answer) -> bool {
        let has_passed_at = |end: Point| self.tallies(test).get(&end).is_some_and(|tally| tally.clean > 0);
        match answer {
            Answer::NotReproduced => self.tally(test, self.bad_end, true).clean > 0,
            Answer::FailsAtGoodEnd if self.bad_end == GOOD_END => false,
            Answer::FailsAtGoodEnd if has_passed_at(GOOD_END) && !has_passed_at(self.bad_end) => false,
            Answer::FailsAtGoodEnd => self.doubtful_end(test).is_none() || self.tally(test, GOOD_END, true).red > 0,
            Answer::Suspects { .. } => false,
        }
    }

    fn tallies(&self, test: usize) -> Tallies {
        let (mut tallies, needs_suite) = (Tallies::new(), self.needs_suite(test));
        for trial in self.trials.iter().filter(|trial| trial.is_whole || !needs_suite) {
            trial.shown.get(&test).into_iter().for_each(|shown| tallies.entry(trial.point).or_default().add(*shown));
        }
        tallies
    }

    /// The tests that the trials do not tell apart, with their tallies.
    fn groups(&self) -> BTreeMap<(bool, Tallies), Vec<usize>> {
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (test, is_flaky) in self.is_flaky.iter().enumerate() {
            groups.entry((*is_flaky, self.tallies(test))).or_default().push(test);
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
        Line::new(values.chain(commits).collect(), tallies)
    }

    /// Once a commit is to blame, the values at the bad commit tell whether it needs one of them.
    fn value_line(&self, main: &Line, tallies: &Tallies) -> Option<Line> {
        let blames_commit = *main.belief.suspects(self.confidence()).start() > self.bad_end.value;
        let points = (0..=self.bad_end.value).map(|value| Point { value, ..self.bad_end });
        (blames_commit && self.bad_end.value > 0).then(|| Line::new(points.collect(), tallies))
    }

    /// Whether the failure has shown again at the bad end. `None` while that is open.
    fn is_reproduced(&self, is_flaky: bool, tallies: &Tallies) -> Option<bool> {
        match tallies[&self.bad_end] {
            tally if is_flaky && tally.clean > 0 => Some(tally.red > 2),
            tally if tally.red + tally.clean < FIRST_REPEATS && tally.is_usable() => None,
            tally if tally.red >= if is_flaky { FAILURES_OF_A_FLAKY_TEST } else { 2 } => Some(true),
            tally => (tally.clean >= self.patience || !tally.is_usable()).then_some(false),
        }
    }

    /// The line on which a trial can still narrow the answer.
    fn open_line(&self, tallies: &Tallies) -> Option<Line> {
        let is_open = |line: &Line| !line.belief.is_settled(self.confidence());
        let main = self.main_line(tallies);
        if is_open(&main) { Some(main) } else { self.value_line(&main, tallies).filter(is_open) }
    }

    /// `None` once every test has its answer. `built` is the point whose build is at hand.
    pub fn next(&self, built: Option<Point>) -> Option<Next> {
        let (mut unconfirmed, mut unchecked, mut open) = (Vec::new(), Vec::new(), Vec::new());
        for ((is_flaky, tallies), tests) in self.groups() {
            match self.is_reproduced(is_flaky, &tallies) {
                None => unconfirmed.extend(tests),
                Some(true) if !tallies.contains_key(&GOOD_END) => unchecked.extend(tests),
                Some(true) => open.extend(self.open_line(&tallies).map(|line| (line, tests))),
                Some(false) => {}
            }
        }
        let of = |(point, mut tests): (Point, Vec<usize>)| {
            tests.sort_unstable();
            Next { point, is_whole: tests.iter().any(|test| self.needs_suite(*test)), tests }
        };
        let in_suite = |point: Point| {
            let tests = (0..self.is_flaky.len()).filter(|test| self.lacks_whole_trial(*test, point)).collect();
            Next { point, tests, is_whole: true }
        };
        let checks =
            [of((self.bad_end, unconfirmed)), in_suite(self.bad_end), of((GOOD_END, unchecked)), in_suite(GOOD_END)];
        checks.into_iter().find(|check| !check.tests.is_empty()).or_else(|| self.most_telling(&open, built).map(of))
    }

    /// The trial that tells most for its cost, summed over the tests, so that they share builds.
    fn most_telling(&self, open: &[(Line, Vec<usize>)], built: Option<Point>) -> Option<(Point, Vec<usize>)> {
        let can_learn = |line: &Line, at: usize| line.belief.can_learn_at(at);
        let mut worth: BTreeMap<(Point, i32), (f64, f64)> = BTreeMap::new();
        for ((line, _), repeats) in open.iter().flat_map(|line| STAYS.map(|repeats| (line, repeats))) {
            let last_suspect = *line.belief.suspects(self.confidence()).end();
            for (point, prospect) in line.points.iter().zip(line.belief.prospects(repeats)).take(last_suspect) {
                let (bits, trials) = worth.entry((*point, repeats)).or_default();
                (*bits, *trials) = (*bits + prospect.bits, trials.max(prospect.trials));
            }
        }
        let build = |point: Point| if self.has_build && built != Some(point) { BUILD } else { 0.0 };
        let rates = worth.into_iter().map(|((point, _), (bits, trials))| (point, bits / (trials + build(point))));
        let (point, _) = rates.filter(|(_, rate)| *rate > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let learning = open
            .iter()
            .filter(|(line, _)| line.points.iter().position(|own| *own == point).is_some_and(|at| can_learn(line, at)));
        Some((point, learning.flat_map(|(_, tests)| tests.clone()).collect()))
    }

    /// Each answer so far, with the tests that have it.
    pub fn answers(&self) -> Vec<(Answer, Vec<usize>)> {
        let mut answers: Vec<(Answer, Vec<usize>)> = Vec::new();
        for ((is_flaky, tallies), tests) in self.groups() {
            let answer = self.answer(is_flaky, &tallies);
            match answers.iter_mut().find_map(|(known, tests)| known.absorb(&answer).then_some(tests)) {
                Some(known) => known.extend(tests),
                None => answers.push((answer, tests)),
            }
        }
        answers.iter_mut().for_each(|(_, tests)| tests.sort_unstable());
        answers.sort_by_key(|(_, tests)| tests[0]);
        answers
    }

    fn answer(&self, is_flaky: bool, tallies: &Tallies) -> Answer {
        let main = self.main_line(tallies);
        let suspects = main.belief.suspects(self.confidence());
        if self.is_reproduced(is_flaky, tallies) == Some(false) {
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
        Answer::Suspects { commits: of_commits.iter().map(|point| point.commit).collect(), values, confidence }
    }
}

fn past_good_end(line: &Line, suspects: RangeInclusive<usize>) -> impl Iterator<Item = Point> {
    suspects.filter(|at| *at > 0).map(|at| line.points[at])
}

impl Answer {
    /// Takes in an answer that differs only in its confidence, and says whether it did.
    fn absorb(&mut self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Suspects { commits, values, confidence },
                Self::Suspects { commits: same_commits, values: same_values, confidence: other },
            ) => {
                let is_same = (&*commits, &*values) == (same_commits, same_values);
                *confidence = if is_same { confidence.min(*other) } else { *confidence };
                is_same
            }
            (own, other) => own == other,
        }
    }
}
