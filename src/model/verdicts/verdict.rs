//! What changed in a run, and why.
//!
//! The JSON of a `Verdict` is for its cache alone, where a row with an unknown field is a miss. So any field can be renamed.

use crate::model::{
    Cause, EnvironmentChange, Flips, IncidentTrigger, Kind, Lane, Note, Problem, QuarantineTerm, Reason, Run, RunId,
    Sha, SpeedChange, Status, TestId,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::collections::HashMap;
use std::sync::Arc;

/// Best first, so the greatest of several decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Conclusion {
    Success,
    Incomplete,
    Failure,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    pub conclusion: Conclusion,
    pub baseline: Option<RunId>,
    pub environment_changes: Vec<EnvironmentChange>,
    /// Ordered by kind, cause and test.
    #[serde(with = "stored_changes")]
    pub changes: Vec<Change>,
    /// Why the run is incomplete.
    pub problems: Vec<Problem>,
    pub notes: Vec<Note>,
    pub incidents: Vec<Incident>,
    /// The tests that are judged, and at which the run lost its coverage.
    pub first_victims: Vec<TestId>,
    /// Expectations that the baseline did not have.
    pub added_expectations: Vec<String>,
    /// It holds whatever trunk's later commits show.
    pub ignores_later_commits: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub test: TestId,
    pub kind: Kind,
    pub before: Option<Status>,
    pub after: Option<Status>,
    /// Thousands of changes can share it.
    pub evidence: Option<Arc<Evidence>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub cause: Option<Cause>,
    pub reason: Reason,
    /// Empty once a verdict has a thousand others.
    pub signature: String,
    /// The telling part of the failure's message. Only the first of each signature has it.
    pub excerpt: String,
    /// The runs that the reason rests on.
    pub runs: Vec<RunId>,
    /// Those of `runs` that are trials.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<RunId>,
    /// The run that holds the result; an earlier attempt when the failure is inherited.
    pub shown_in: Option<RunId>,
    /// Its shard, if that run has several.
    pub shard: Option<u32>,
    /// The run that the test was compared with, and its commit.
    pub compared_with: Option<(RunId, Sha)>,
    pub environment_changes: Vec<EnvironmentChange>,
    pub square: Option<Square>,
    /// The change makes the conclusion `failure`.
    pub blocks: bool,
    pub awaits_retest: bool,
    /// It would block, or wait for a retest, but for this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quarantine: Option<QuarantineTerm>,
    /// The test is the case that a binary crashed in, and that binary's change says all there is to say.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_echo: bool,
    /// On trunk, for a test with a flaky history.
    pub flaky: Option<Flips>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowing: Option<Box<Narrowing>>,
    /// The one trunk commit that can have brought it.
    pub culprit: Option<Sha>,
}

/// The part of a range that runs inside it have left.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Narrowing {
    pub last_good: Sha,
    pub first_bad: Sha,
    /// How many of those runs were trials.
    pub trials: usize,
}

/// Old and new code on the old and new environment. `None` is a cell that nothing has run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Square {
    pub old_environment: String,
    pub new_environment: String,
    /// In the old environment, then the new.
    pub old_code: [SquareCell; 2],
    pub new_code: [SquareCell; 2],
}

/// A run, and the status of the test in it.
pub type SquareCell = Option<(RunId, Option<Status>)>;

/// A lost or sick device and the tests that it took with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Incident {
    pub first_victim: Option<TestId>,
    pub victims: usize,
    pub trigger: IncidentTrigger,
    pub runner: Option<String>,
}

/// Two ids of one test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rename {
    pub old: TestId,
    pub new: TestId,
}

impl Conclusion {
    pub fn glyph(self) -> &'static str {
        match self {
            Self::Success => "✓",
            Self::Incomplete => "◐",
            Self::Failure => "✗",
        }
    }
}

impl Evidence {
    /// Evidence with no cause, which does not block.
    pub fn new(reason: Reason) -> Self {
        Self {
            cause: None,
            reason,
            signature: String::new(),
            excerpt: String::new(),
            runs: Vec::new(),
            trials: Vec::new(),
            shown_in: None,
            shard: None,
            compared_with: None,
            environment_changes: Vec::new(),
            square: None,
            blocks: false,
            awaits_retest: false,
            quarantine: None,
            is_echo: false,
            flaky: None,
            narrowing: None,
            culprit: None,
        }
    }
}

impl Change {
    /// The run that has its red result: the judged one, or another attempt of that.
    pub fn shown_in(&self, judged: RunId) -> RunId {
        self.evidence.as_ref().and_then(|evidence| evidence.shown_in).unwrap_or(judged)
    }

    pub fn cause(&self) -> Option<Cause> {
        self.evidence.as_ref()?.cause
    }

    pub fn blocks(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.blocks)
    }

    pub fn speed(&self) -> Option<&SpeedChange> {
        self.evidence.as_ref()?.reason.speed()
    }

    /// Whether it is already failing by a run that trials of the base could overrule.
    pub fn is_excused_by_older_run(&self) -> bool {
        let reason = self.evidence.as_ref().map(|evidence| &evidence.reason);
        matches!(reason, Some(Reason::FailedNearBase(_) | Reason::FailedOnceAtBase))
    }

    pub fn is_quarantined(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.quarantine.is_some())
    }

    pub fn is_echo(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.is_echo)
    }

    pub fn awaits_retest(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.awaits_retest)
    }
}

impl Verdict {
    /// Whether the run tested what its lane normally tests.
    pub fn has_coverage(&self) -> bool {
        self.problems.is_empty()
    }

    /// Whether any test has turned red, slower or flaky.
    pub fn has_news(&self) -> bool {
        self.changes.first().is_some_and(|change| change.kind.is_newly_red())
    }

    /// Whether trials could yet show a benchmark to be slower.
    pub fn doubts_speed(&self) -> bool {
        self.changes.iter().any(|change| change.kind == Kind::MaybeSlower)
            || self.notes.iter().any(|note| matches!(note, Note::Unscreened { .. }))
    }

    /// The trunk run from which a PR inherits its lack of coverage, so that a retest would not help.
    pub fn broken_trunk_run(&self) -> Option<RunId> {
        self.notes.iter().find_map(|note| if let Note::TrunkLacksCoverage(run) = note { Some(*run) } else { None })
    }

    /// The change of a test that has turned red or flaky.
    pub fn red_change(&self, test: TestId) -> Option<&Change> {
        <Cause as strum::VariantArray>::VARIANTS.iter().find_map(|cause| self.red_change_with(*cause, test))
    }

    /// The same, if it has this cause.
    pub fn red_change_with(&self, cause: Cause, test: TestId) -> Option<&Change> {
        let order = |change: &Change| (change.kind, change.cause(), change.test);
        let find = |kind: Kind| self.changes.binary_search_by_key(&(kind, Some(cause), test), order).ok();
        [Kind::NewFail, Kind::NewXpass, Kind::Slower, Kind::NewFlaky]
            .into_iter()
            .find_map(find)
            .map(|index| &self.changes[index])
    }

    /// The old and the new id of each renamed test.
    pub fn renames(&self) -> impl Iterator<Item = Rename> {
        self.changes.iter().filter_map(|change| match change.evidence.as_ref()?.reason {
            Reason::RenamedFrom { test: old, .. } => Some(Rename { old, new: change.test }),
            _ => None,
        })
    }

    /// Every test that it mentions.
    pub fn tests(&self) -> Vec<TestId> {
        let victims = self.incidents.iter().filter_map(|incident| incident.first_victim);
        self.changes.iter().map(|change| change.test).chain(victims).collect()
    }

    pub fn tally(&self) -> Tally {
        Tally(self.changes.chunk_by(|a, b| a.kind == b.kind).map(|same| (same[0].kind, same.len())).collect())
    }
}

/// A verdict without its tests. It is as small on a red day as on a green one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gist {
    pub conclusion: Conclusion,
    pub tally: Tally,
    pub problems: Vec<Problem>,
    /// The first few.
    pub incidents: Vec<Incident>,
    /// How many new FAILs and XPASSes of each cause do not block.
    pub excused: BTreeMap<Cause, usize>,
    /// And how many more do not, since they are quarantined.
    #[serde(default)]
    pub quarantined: usize,
}

impl Gist {
    /// `unblocking` has, for each new FAIL or XPASS that does not block, its cause and whether it is quarantined.
    pub fn new(conclusion: Conclusion, tally: Tally, unblocking: impl Iterator<Item = (Option<Cause>, bool)>) -> Self {
        let (mut excused, mut quarantined) = (BTreeMap::new(), 0);
        for change in unblocking {
            match change {
                (_, true) => quarantined += 1,
                (Some(cause), false) => *excused.entry(cause).or_default() += 1,
                (None, false) => {}
            }
        }
        Self { conclusion, tally, problems: Vec::new(), incidents: Vec::new(), excused, quarantined }
    }

    /// `tally` counts the changes that `verdict` may have dropped too.
    pub fn of(verdict: &Verdict, tally: Tally) -> Self {
        let unblocking = verdict.changes.iter().filter(|change| change.kind.is_new() && !change.blocks());
        Self {
            problems: verdict.problems.clone(),
            incidents: verdict.incidents.iter().take(5).cloned().collect(),
            ..Self::new(verdict.conclusion, tally, unblocking.map(|change| (change.cause(), change.is_quarantined())))
        }
    }
}

/// How many changes there are of each kind that occurs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally(pub BTreeMap<Kind, usize>);

impl Tally {
    pub fn of(&self, kind: Kind) -> usize {
        self.0.get(&kind).copied().unwrap_or(0)
    }
}

/// "1 new FAIL, 6 already failing".
impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<String> = self.0.iter().map(|(kind, n)| format!("{n} {}", kind.label())).collect();
        f.write_str(&if parts.is_empty() { "no change".to_owned() } else { parts.join(", ") })
    }
}

/// A verdict with what it takes to tell a person about it.
#[derive(Debug, Clone)]
pub struct Judgement {
    pub lane: Lane,
    pub run: Run,
    /// It may list only the first of the tests that are still failing, and none of those added.
    pub verdict: Verdict,
    pub tally: Tally,
    /// The name of every test in `verdict`.
    pub names: HashMap<TestId, String>,
    /// This run's status of the tests that are red on other lanes.
    pub statuses: HashMap<String, Status>,
}

impl Judgement {
    pub fn gist(&self) -> Gist {
        Gist::of(&self.verdict, self.tally.clone())
    }

    /// The first of the listed tests that fail: those to look up on other lanes.
    pub fn failing(&self) -> impl Iterator<Item = TestId> {
        let changes = self.verdict.changes.iter().filter(|change| change.after.is_some_and(Status::is_failing));
        changes.map(|change| change.test).take(500)
    }

    pub fn name(&self, test: TestId) -> &str {
        self.names.get(&test).map_or("", String::as_str)
    }
}

/// A list of changes as JSON in which each evidence stands once.
pub mod stored_changes {
    use super::{Arc, Change, Evidence, Kind, Status, TestId};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    type Shape<E> = (Kind, Option<Status>, Option<Status>, Option<E>);

    pub fn serialize<S: Serializer>(changes: &[Change], out: S) -> Result<S::Ok, S::Error> {
        let (mut shapes, mut known) = (Vec::<Shape<&Evidence>>::new(), hashbrown::HashMap::new());
        let mut rows: Vec<(TestId, usize)> = Vec::with_capacity(changes.len());
        for change in changes {
            let key = (change.kind, change.before, change.after, change.evidence.as_ref().map(Arc::as_ptr));
            let shape = known.entry(key).or_insert_with(|| {
                shapes.push((change.kind, change.before, change.after, change.evidence.as_deref()));
                shapes.len() - 1
            });
            rows.push((change.test, *shape));
        }
        (shapes, rows).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Change>, D::Error> {
        let (shapes, rows) = <(Vec<Shape<Evidence>>, Vec<(TestId, usize)>)>::deserialize(input)?;
        let shared = |(kind, before, after, evidence): Shape<Evidence>| (kind, before, after, evidence.map(Arc::new));
        let shapes: Vec<Shape<Arc<Evidence>>> = shapes.into_iter().map(shared).collect();
        let change = |(test, shape): (TestId, usize)| {
            let (kind, before, after, evidence) =
                shapes.get(shape).ok_or_else(|| D::Error::custom("no such shape"))?.clone();
            Ok(Change { test, kind, before, after, evidence })
        };
        rows.into_iter().map(change).collect()
    }
}
