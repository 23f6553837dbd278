//! Plans the trials of benchmarks. Duels say whether two points differ, and the planner of failures halves the range
//! between them, with "at the bad end's speed" for red.

use super::planner::Search;
use super::trial::{Answer, Bench, GOOD_END, Point, Subject, Trial};
use crate::judge::infer::belief::Shown;
use crate::judge::speed::duel::{Duel, Side, Turns};
use crate::judge::speed::steps::Step;
use crate::judge::thresholds::{CHANCE_IN_TRIALS, DECISIVE, REPEATED};
use crate::model::Policy;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// In each round of a duel one side runs so often, the other twice that, and the first again.
const TURN: usize = 4;
const ROUND: usize = 2 * TURN;
const MOST_ROUNDS: usize = 3;
/// A slowdown is put to the test in so many turns, as far as the time goes.
const MOST_TURNS: usize = 7;

/// One process at a point. Benchmarks are counted from zero.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TimedTrial {
    pub point: Point,
    pub levels: BTreeMap<usize, f64>,
    /// How many benchmarks ran, since a filter can let others through. `None` if the point does not build.
    pub ran: Option<usize>,
}

/// A search in progress. Every trial runs all of its benchmarks, since a time depends on what ran before it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpeedSearch {
    bad_end: Point,
    benchmarks: usize,
    /// The shift from which a slowdown blocks.
    limit: f64,
    pub trials: Vec<TimedTrial>,
}

/// A benchmark that is slower at the bad end.
pub struct Slowed {
    pub benchmark: usize,
    pub ends: Duel,
    pub answer: Answer,
    /// The culprit against its parent, which may be only a part of what lies between the ends.
    pub own_step: Option<Duel>,
}

impl SpeedSearch {
    pub fn new(bad_end: Point, benchmarks: usize, policy: &Policy) -> Self {
        Self { bad_end, benchmarks, limit: policy.slower_limit(), trials: Vec::new() }
    }

    /// `None` once every benchmark has its answer.
    pub fn next(&self, bench: Bench) -> Option<Point> {
        let all = Vec::from_iter(0..self.benchmarks);
        if self.bad_end == GOOD_END {
            return (self.benchmarks > 0 && self.trials.len() < TURN).then_some(GOOD_END);
        }
        self.trial_of_duel([GOOD_END, self.bad_end], &all, bench).or_else(|| {
            let slower = self.slower();
            let undecided = self.points().into_iter().find(|point| self.is_undecided(*point, &slower));
            let halving = self.halving(&slower);
            let further = || halving.next(bench).map(|next| next.point).filter(|point| self.has_room(*point));
            let proof = |(answer, indexes): (Answer, Vec<usize>)| {
                let benchmarks = Vec::from_iter(indexes.into_iter().map(|index| slower[index].0));
                self.trial_of_duel(self.step_of(&answer)?, &benchmarks, bench)
            };
            let next = undecided.or_else(further).or_else(|| halving.answers().into_iter().find_map(proof));
            next.or_else(|| self.short_turn())
        })
    }

    /// What the trials at two points show of a benchmark.
    pub fn duel(&self, [old, new]: [Point; 2], benchmark: usize) -> Option<Duel> {
        let turn = |trial: &TimedTrial| {
            let side = [(old, Side::Old), (new, Side::New)].into_iter().find(|(point, _)| *point == trial.point)?.1;
            Some((side, *trial.levels.get(&benchmark)?))
        };
        let turns: Turns = self.trials.iter().filter_map(turn).collect();
        Duel::of(&[turns], self.at(new).next_back()?.ran?)
    }

    /// One for each benchmark that is confirmed to be slower at the bad end.
    pub fn answers(&self) -> Vec<Slowed> {
        let (slower, mut all) = (self.slower(), Vec::new());
        for (answer, indexes) in self.halving(&slower).answers() {
            all.extend(indexes.into_iter().map(|index| {
                let (benchmark, ends) = slower[index].clone();
                let step = self.step_of(&answer).map(|points| self.duel(points, benchmark));
                let own_step = step.clone().flatten().filter(Duel::confirms_slower);
                let answer = match answer.clone() {
                    Answer::Suspects { commits, values, confidence } if step.is_none() || own_step.is_some() => {
                        Answer::Suspects { commits, values, confidence: confidence.min(1.0 - CHANCE_IN_TRIALS) }
                    }
                    _ => self.whole_range(),
                };
                Slowed { benchmark, ends, answer, own_step }
            }));
        }
        all
    }

    /// All that is known where no one step is confirmed, as when many small ones add up.
    fn whole_range(&self) -> Answer {
        let (commits, values) = (1..=self.bad_end.commit.unsigned_abs(), 1..=self.bad_end.value);
        Answer::Suspects { commits: commits.collect(), values: values.collect(), confidence: 1.0 - CHANCE_IN_TRIALS }
    }

    fn at(&self, point: Point) -> impl DoubleEndedIterator<Item = &TimedTrial> {
        self.trials.iter().filter(move |trial| trial.point == point)
    }

    fn has_room(&self, point: Point) -> bool {
        self.at(point).count() < MOST_ROUNDS * ROUND
    }

    /// Whether another trial at a point may time a benchmark.
    fn can_time(&self, point: Point, benchmark: usize) -> bool {
        let misses = self.at(point).rev().take_while(|trial| !trial.levels.contains_key(&benchmark)).count();
        misses < REPEATED && self.at(point).all(|trial| trial.ran.is_some())
    }

    /// It begins with the side that is built, and ends with it. Further rounds follow while a benchmark is open.
    fn trial_of_duel(&self, points: [Point; 2], benchmarks: &[usize], bench: Bench) -> Option<Point> {
        let order = Vec::from_iter(self.trials.iter().map(|trial| trial.point).filter(|point| points.contains(point)));
        let first = order.first().copied().or(bench.built.filter(|built| points.contains(built))).unwrap_or(points[1]);
        let second = points[usize::from(first == points[0])];
        let [firsts, seconds] = [first, second].map(|point| self.at(point).count());
        let has_returned = order.chunk_by(|a, b| a == b).count() > 2;
        let rounds_done = if has_returned { firsts.min(seconds) / ROUND } else { 0 };
        let is_open = |benchmark: &usize| {
            let is_open = || self.duel(points, *benchmark).is_some_and(|duel| duel.is_open(self.limit));
            points.iter().all(|point| self.can_time(*point, *benchmark)) && (rounds_done == 0 || is_open())
        };
        let wanted = (rounds_done + 1) * ROUND;
        let next = if firsts + TURN >= wanted && seconds < wanted { second } else { first };
        let next = if order.iter().all(|point| *point == first) && firsts >= TURN { second } else { next };
        (rounds_done < MOST_ROUNDS && benchmarks.iter().any(is_open)).then_some(next)
    }

    /// A neighbour on the card can come and go in step with three turns, so short ones follow a slowdown. A longer range
    /// has had a second duel, of the culprit and its parent.
    fn short_turn(&self) -> Option<Point> {
        let is_in_doubt = self.points().len() == 2 && !self.slower().is_empty();
        let turns = Vec::from_iter(self.trials.chunk_by(|a, b| a.point == b.point));
        match turns[..] {
            _ if !is_in_doubt => None,
            [.., last] if last.len() < REPEATED => Some(last[0].point),
            [.., other, _] if turns.len() < MOST_TURNS => Some(other[0].point),
            _ => None,
        }
    }

    fn slower(&self) -> Vec<(usize, Duel)> {
        let duels = (0..self.benchmarks).filter_map(|one| Some((one, self.duel([GOOD_END, self.bad_end], one)?)));
        duels.filter(|(_, duel)| duel.confirms_slower()).collect()
    }

    /// Those that have been tried, in order.
    fn points(&self) -> Vec<Point> {
        let mut seen = std::collections::BTreeSet::new();
        self.trials.iter().map(|trial| trial.point).filter(|point| seen.insert(*point)).collect()
    }

    /// The log-odds that a point is at the bad end's speed. `None` if it has not been timed.
    fn odds(&self, point: Point, (benchmark, ends): &(usize, Duel)) -> Option<f64> {
        let levels = Vec::from_iter(self.at(point).filter_map(|trial| trial.levels.get(benchmark)));
        let step = Step { size: ends.shift.size(), spread: ends.spread? };
        (!levels.is_empty()).then(|| step.odds(levels.into_iter().map(|level| level - ends.old_level)))
    }

    /// One process can be a spike, so it takes two at least.
    fn is_undecided(&self, point: Point, slower: &[(usize, Duel)]) -> bool {
        let is_open = |one: &(usize, Duel)| {
            self.can_time(point, one.0) && self.odds(point, one).is_none_or(|odds| odds.abs() < 2.0 * DECISIVE)
        };
        self.at(point).count() < ROUND && slower.iter().any(is_open)
    }

    fn halving(&self, slower: &[(usize, Duel)]) -> Search {
        let mut search = Search::new(self.bad_end, vec![Subject::default(); slower.len()], 1);
        search.is_deterministic = true;
        for TimedTrial { point, .. } in &self.trials {
            let shown = |one: &(usize, Duel)| match self.odds(*point, one) {
                _ if *point == GOOD_END => Shown::Clean,
                _ if *point == self.bad_end => Shown::Red,
                Some(odds) if odds > 0.0 => Shown::Red,
                Some(_) => Shown::Clean,
                None => Shown::Unbuilt,
            };
            let shown = slower.iter().map(shown).enumerate().collect();
            search.trials.push(Trial { point: *point, shown, is_whole: true });
        }
        search
    }

    /// The two points between which an answer puts the step, if it has one suspect.
    fn step_of(&self, answer: &Answer) -> Option<[Point; 2]> {
        let Answer::Suspects { commits, values, .. } = answer else { return None };
        match (&commits[..], &values[..]) {
            ([commit], _) => Some([commit - 1, *commit].map(|at| Point { commit: at.cast_signed(), ..self.bad_end })),
            ([], [value]) => Some([value - 1, *value].map(|value| Point { commit: 0, value })),
            _ => None,
        }
    }
}
