//! What the code around a commit says of it, where it has not run itself.
//!
//! There are three witnesses: trunk before it, trunk after it, and other changes on top of it. Two that agree decide.
//! Trunk's last failure stands by itself, until another witness passes.

use super::presence::{Basis, Citation, Inferred, Missing, Presence};
use crate::judge::runs::code::Code;
use crate::judge::runs::environment::EnvironmentId;
use crate::judge::thresholds::REPEATED;
use hashbrown::HashSet;

/// Code that has the failure in some environment, or lacks it, by its own results.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub cited: Citation,
    pub is_red: bool,
}

pub struct Neighbours {
    /// Oldest first.
    commits: Vec<Point>,
    /// Other changes than the head's.
    changes: Vec<Point>,
    /// The pairs of environments that the failure is known to tell apart, either way round.
    differing: HashSet<(EnvironmentId, EnvironmentId)>,
    head: Code,
}

impl Point {
    fn position(&self) -> usize {
        self.cited.code.position
    }

    fn is_in(&self, environment: EnvironmentId) -> bool {
        self.cited.environment == environment
    }
}

impl Neighbours {
    /// `points` are by their code.
    pub fn new(points: Vec<Point>, head: Code) -> Self {
        let (mut changes, commits): (Vec<Point>, Vec<Point>) =
            points.into_iter().partition(|point| point.cited.code.is_proposed());
        changes.retain(|change| change.cited.code != head);
        Self { differing: differing_environments(&commits), commits, changes, head }
    }

    /// `is_skipped` says that the commit skipped the test, which it may have disabled.
    pub fn infer(&self, position: usize, environment: EnvironmentId, is_skipped: bool) -> Inferred {
        let [before, after] = self.nearest(position, environment, |point| self.speaks_for(point, environment));
        let [before_here, after_here] = self.nearest(position, environment, |point| point.is_in(environment));
        let failed_before = before.is_some_and(|point| point.is_red);
        let on_top = || self.changes.iter().filter(|change| change.position() == position);
        let passing_change = on_top().find(|change| change.is_in(environment) && !change.is_red);
        // A change on an earlier commit shows when the failure came, and not that it has stayed.
        let since = if failed_before { position } else { before_here.map_or(0, |pass| pass.position() + 1) };
        let failing_change = self.changes.iter().rfind(|change| {
            let is_comparable = !self.differing.contains(&(change.cited.environment, environment));
            change.is_red && is_comparable && (since..=position).contains(&change.position())
        });
        let change = failing_change.xor(passing_change);

        let cite = |witnesses: [Option<&Point>; 3], is_red: bool| {
            Vec::from_iter(
                witnesses.into_iter().flatten().filter(|point| point.is_red == is_red).map(|point| point.cited),
            )
        };
        let (mut red, clean) = (cite([before, after, change], true), cite([before_here, after_here, change], false));
        let has_passed_since = [after, passing_change].iter().flatten().any(|point| !point.is_red);
        let presence = if !is_skipped && (red.len() >= REPEATED || (failed_before && !has_passed_since)) {
            Presence::Present
        } else if clean.len() >= REPEATED && red.is_empty() && failing_change.is_none() {
            Presence::Absent
        } else {
            // The failure that may still be there.
            let last_pass = before_here.filter(|point| !point.is_red).map(Point::position);
            let mut earlier =
                self.commits.iter().filter(|point| point.position() <= position && Some(point.position()) > last_pass);
            red = Vec::from_iter(earlier.rfind(|point| point.is_red).map(|point| point.cited));
            Presence::Unknown(Missing::Run)
        };
        Inferred { presence, basis: Basis::Neighbours, red, clean }
    }

    /// The wanted points that are nearest a position: at or before it, and after it. Of one commit, a pass comes first.
    fn nearest(&self, position: usize, own: EnvironmentId, is_wanted: impl Fn(&Point) -> bool) -> [Option<&Point>; 2] {
        let (before, after) = self.commits.split_at(self.commits.partition_point(|point| point.position() <= position));
        let rank = |point: &&Point| (point.position().abs_diff(position), !point.is_in(own), point.is_red);
        [before, after].map(|side| {
            let mut side = Vec::from_iter(side);
            side.sort_by_key(rank);
            side.into_iter().find(|point| is_wanted(point))
        })
    }

    /// One environment speaks for another until they are seen to differ, but not with a failure that may be its own.
    fn speaks_for(&self, point: &Point, environment: EnvironmentId) -> bool {
        match point.is_red {
            _ if point.is_in(environment) => true,
            true => self.came_with_code(point),
            false => !self.differing.contains(&(point.cited.environment, environment)),
        }
    }

    /// Whether a failure was always there, or began in an environment that had passed; and has spared none.
    fn came_with_code(&self, red: &Point) -> bool {
        // After a proposal's base, trunk may have that very proposal in it.
        let known_up_to = if self.head.is_proposed() { self.head.position.max(red.position()) } else { usize::MAX };
        let known = &self.commits[..self.commits.partition_point(|point| point.position() <= known_up_to)];
        let is_own_row = |row: &&[Point]| row.iter().any(|point| point.cited == red.cited);
        let row = known.chunk_by(|a, b| a.is_red && b.is_red).find(is_own_row).unwrap_or_default();
        let had_passed = |failure: &Point| {
            let earlier = known.iter().take_while(|point| point.position() < failure.position());
            earlier.filter(|point| !point.is_red).any(|pass| pass.is_in(failure.cited.environment))
        };
        let has_spared_one = self.differing.iter().any(|(one, _)| row.iter().any(|point| point.is_in(*one)));
        !has_spared_one
            && (row.first().is_some_and(|first| first.cited == known[0].cited) || row.iter().any(had_passed))
    }

    /// If the failure has twice come with an environment since a position, and gone with another: the first such pass.
    pub fn pass_between_comings(&self, position: usize, environment: EnvironmentId) -> Option<Citation> {
        let since = self.commits.iter().filter(|point| point.position() > position);
        let following = Vec::from_iter(since.take_while(|point| point.is_red == point.is_in(environment)));
        let goings = Vec::from_iter(following.windows(2).filter(|pair| pair[0].is_red && !pair[1].is_red));
        (goings.len() >= REPEATED).then(|| goings[0][1].cited)
    }
}

/// Two environments differ if one only passed, while the other failed before and after, or at the same commit.
fn differing_environments(commits: &[Point]) -> HashSet<(EnvironmentId, EnvironmentId)> {
    let (mut differing, mut by_environment) = (HashSet::new(), commits.to_vec());
    by_environment.sort_by_key(|point| point.cited.environment);
    for row in by_environment.chunk_by(|a, b| a.is_red && b.is_red && a.is_in(b.cited.environment)) {
        let (first, last) = (row[0], row[row.len() - 1]);
        let during = commits
            .iter()
            .filter(|point| first.is_red && (first.position()..=last.position()).contains(&point.position()));
        let failing: HashSet<EnvironmentId> =
            during.clone().filter(|point| point.is_red).map(|red| red.cited.environment).collect();
        for spared in during.map(|point| point.cited.environment).filter(|other| !failing.contains(other)) {
            differing.extend([(spared, first.cited.environment), (first.cited.environment, spared)]);
        }
    }
    differing
}
