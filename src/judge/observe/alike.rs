//! Whether two failures are one.

use super::lesson::{BareLines, Lesson};
use super::results::{RunResults, TestResult};
use super::sample::{FailureId, RunIndex};
use crate::judge::thresholds::{NEAREST, REPEATS, STEADY_REPEATS, SWITCHES};
use crate::model::{Extent, Failure, Numbers, Status, count_parts};
use std::cell::OnceCell;
use std::sync::{Arc, LazyLock};

/// What a failure says: its status, and the digest of its `Failure`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Face(Status, u64);

/// Most harnesses keep nothing of a try that failed before a pass.
static SILENT_RETRY: LazyLock<Face> = LazyLock::new(|| Face::new(Status::Flaky, ""));

impl Face {
    pub fn new(status: Status, message: &str) -> Self {
        Self(status, Failure::of(message).digest)
    }

    /// Its message is read only if its likeness was not stored.
    pub fn of(results: &RunResults<'_>, result: TestResult) -> Self {
        match results.likeness(result) {
            Some(likeness) => Self(result.status, likeness.failure),
            None => Self(result.status, results.failure(result).digest),
        }
    }

    fn is_alike(self, other: Self) -> bool {
        match (self.0, other.0) {
            (Status::Xpass, _) | (_, Status::Xpass) => self.0 == other.0,
            _ => may_be_one(self.0, other.0) && self.1 == other.1 || [self, other].contains(&SILENT_RETRY),
        }
    }
}

fn may_be_one(a: Status, b: Status) -> bool {
    a == b || a == Status::Flaky || b == Status::Flaky
}

/// Whether two failures say the same once the noise is gone, or one is the other with some of its parts mended.
/// `parts` is asked only where that decides.
fn say_the_same(failures: [BareLines; 2], parts: impl FnOnce() -> [usize; 2]) -> bool {
    let [Some(a), Some(b)] = failures else {
        return false;
    };
    let is_fewer = |fewer: usize, more: usize| (1..more).contains(&fewer);
    match (a.is_subset(&b), b.is_subset(&a)) {
        (true, true) => true,
        (false, false) => false,
        (is_a_less, _) => {
            let [of_a, of_b] = parts();
            if is_a_less { is_fewer(of_a, of_b) } else { is_fewer(of_b, of_a) }
        }
    }
}

/// The same for two results with no history. One of them may still exceed the other in its `Extent`.
pub fn are_alike([a, b]: [(Status, &str); 2]) -> bool {
    let failures = [a, b].map(|(_, message)| Failure::of(message));
    let parts = || [a, b].map(|(_, message)| count_parts(message));
    Face(a.0, failures[0].digest).is_alike(Face(b.0, failures[1].digest))
        || (may_be_one(a.0, b.0) && say_the_same(failures.map(|failure| failure.lines.map(Arc::new)), parts))
}

/// The old code's failures of a test with the judged one's status, nearest first.
fn old_failures(results: &RunResults<'_>, judged: TestResult) -> impl Iterator<Item = TestResult> + Clone {
    let others = results.earlier.clone().rev().filter(move |run| *run != judged.run);
    others.filter_map(move |run| results.reported(run, judged.test)).filter(move |old| old.status == judged.status)
}

/// Those that teach what varies in it. Two environments can differ steadily, so each one's are together: first its
/// own, if the test is failing there, and then the nearest.
fn repeats(results: &RunResults<'_>, judged: TestResult) -> Vec<TestResult> {
    let environment = |run: RunIndex| results.environment(run, judged.test);
    let (own, failures) = (environment(judged.run), old_failures(results, judged));
    let nearest = Vec::from_iter(failures.clone().take(REPEATS));
    if nearest.iter().all(|old| environment(old.run) == own) {
        return nearest;
    }
    let mut here = results.earlier.clone().rev().filter(|run| *run != judged.run && environment(*run) == own);
    let latest_here = here.find_map(|run| results.reported(run, judged.test));
    let first = Vec::from_iter(latest_here.filter(|old| old.status == judged.status).into_iter().chain(nearest));
    let mut all = Vec::from_iter(failures);
    all.sort_by_cached_key(|old| {
        first.iter().position(|one| environment(one.run) == environment(old.run)).unwrap_or(first.len())
    });
    all.truncate(REPEATS);
    all
}

/// Whether a failure has a number that is far from one which the old code holds steady.
pub fn leaves_steady_numbers(results: &RunResults<'_>, result: TestResult) -> bool {
    if results.earlier.contains(&result.run) || !result.status.is_failing() {
        return false;
    }
    let repeats = repeats(results, result);
    let [latest, _, ..] = repeats[..] else { return false };
    let [own, usual] = [result, latest].map(|one| results.likeness(one).map(|likeness| likeness.scale));
    let numbers = |one: TestResult| Numbers::of(results.detail(one));
    (own.is_none() || own != usual)
        && numbers(result).is_far_from(repeats.into_iter().take(STEADY_REPEATS).map(numbers))
}

/// Gives each failure of one test its id.
pub struct FailureIds<'r, 'a> {
    results: &'r RunResults<'a>,
    judged: TestResult,
    /// The judged failure's first.
    faces: Vec<Face>,
    /// The failures of the old code, oldest first.
    earlier: Vec<(TestResult, Face)>,
    /// Found on first use: most failures repeat word for word, and their messages are never unpacked.
    taught: OnceCell<Taught>,
    is_far: OnceCell<bool>,
}

/// What the nearest repeats teach.
struct Taught {
    lesson: Arc<Lesson>,
    /// Of those and the latest others, the ones that say what the judged failure does, and the rest. No more are read.
    alike: Vec<Face>,
    unlike: Vec<Face>,
}

impl<'r, 'a> FailureIds<'r, 'a> {
    pub fn new(results: &'r RunResults<'a>, judged: TestResult) -> Self {
        let reported = results.earlier.clone().filter_map(|run| results.reported(run, judged.test));
        let failures = reported.filter(|result| result.status.is_failing());
        let earlier = failures.map(|failure| (failure, Face::of(results, failure))).collect();
        let (taught, is_far) = Default::default();
        Self { results, judged, faces: vec![Face::of(results, judged)], earlier, taught, is_far }
    }

    /// `None` if only reading it could tell, and it is too old for that.
    pub fn id(&mut self, failure: TestResult) -> Option<FailureId> {
        let face = Face::of(self.results, failure);
        if face.is_alike(self.faces[0]) || self.has_switched_to(face) || self.differs_by_noise(failure, face)? {
            return Some(FailureId { is_mild: self.is_mild(failure), ..FailureId::JUDGED });
        }
        let known = self.faces.iter().position(|known| *known == face);
        self.faces.extend(known.is_none().then_some(face));
        Some(FailureId { face: known.unwrap_or(self.faces.len() - 1), is_mild: false })
    }

    fn is_here(&self, other: TestResult) -> bool {
        self.results.environment(other.run, other.test) == self.results.environment(self.judged.run, other.test)
    }

    /// A race can have several faces.
    fn has_switched_to(&self, face: Face) -> bool {
        let of_both = self.earlier.iter().filter(|(_, own)| [face, self.faces[0]].contains(own));
        let here = Vec::from_iter(of_both.filter(|(old, _)| self.is_here(*old)));
        here.windows(2).filter(|step| step[0].1 != step[1].1).count() >= SWITCHES
    }

    fn differs_by_noise(&self, failure: TestResult, face: Face) -> Option<bool> {
        let results = self.results;
        let digest = |one: TestResult| Face::of(results, one).1;
        let is_alike = |other: TestResult, lesson: &Lesson| {
            let both = [self.judged, other];
            let parts = || both.map(|one| count_parts(&results.detail(one).message));
            say_the_same(both.map(|one| lesson.bare_lines(digest(one), || results.failure(one))), parts)
        };
        let learn = || {
            let repeats = repeats(results, self.judged);
            let read = || repeats.iter().map(|old| results.failure(*old)).collect();
            let lesson = Lesson::of(repeats.iter().copied().map(digest).collect(), read);
            let failures = old_failures(results, self.judged);
            let here = failures.clone().filter(|old| self.is_here(*old)).take(NEAREST);
            let compared = repeats.iter().copied().chain(here).chain(failures.take(NEAREST));
            let faces = |some: Vec<TestResult>| Vec::from_iter(some.into_iter().map(|old| Face::of(results, old)));
            let (alike, unlike) = compared.partition(|old| is_alike(*old, &lesson));
            Taught { alike: faces(alike), unlike: faces(unlike), lesson }
        };
        if !may_be_one(failure.status, self.judged.status) {
            return Some(false);
        }
        let Taught { lesson, alike, unlike } = self.taught.get_or_init(learn);
        if alike.contains(&face) {
            return Some(true);
        }
        if !results.earlier.contains(&failure.run) {
            return Some(is_alike(failure, lesson));
        }
        let is_noisy = alike.iter().any(|own| *own != self.faces[0]);
        (!is_noisy || unlike.contains(&face)).then_some(false)
    }

    /// Whether more fails inside the judged failure, or it is far worse than this one and than trunk's latest too.
    fn is_mild(&self, failure: TestResult) -> bool {
        if !failure.status.is_failing() || failure.run == self.judged.run {
            return false;
        }
        let results = self.results;
        if *self.is_far.get_or_init(|| leaves_steady_numbers(results, self.judged)) {
            return !leaves_steady_numbers(results, failure);
        }
        if results.likeness(failure).zip(results.likeness(self.judged)).is_some_and(|(a, b)| a.has_extent_of(b)) {
            return false;
        }
        let extent = |result: TestResult| Extent::of(results.detail(result));
        let (judged, own) = (extent(self.judged), extent(failure));
        // The latest speaks for the base. Of those before it, one may have been a spike.
        let dwarfs_trunk = || {
            let repeats = repeats(results, self.judged);
            let latest = repeats.chunk_by(|a, b| self.is_here(*a) == self.is_here(*b)).next().unwrap_or_default();
            let dwarfed = Vec::from_iter(latest.iter().take(NEAREST).map(|old| judged.dwarfs(&extent(*old))));
            dwarfed.first().is_none_or(|latest| *latest && 2 * dwarfed.iter().filter(|is| **is).count() > dwarfed.len())
        };
        let stops_much_earlier = || {
            let others =
                repeats(results, self.judged).into_iter().take(STEADY_REPEATS).filter(|old| old.run != failure.run);
            judged.stops_much_earlier(&Vec::from_iter(others.map(extent).chain([own])))
        };
        judged.has_more_parts(&own)
            || (judged.dwarfs(&own) && dwarfs_trunk())
            || (own.is_crash() && stops_much_earlier())
    }
}
