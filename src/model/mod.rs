//! The product's words as types. Nothing here does I/O.

mod cases;
mod failures;
mod hosts;
mod ids;
pub mod pattern;
mod runs;
mod settings;
pub mod text;
mod tracking;
mod verdicts;

pub use cases::benchmark_id;
pub use cases::case::{Case, Detail, Ending, Expected, InnerCases, Measurement};
pub use cases::condense::condensed;
pub use cases::limits;
pub use cases::report::{Report, Unfinished};
pub use cases::results::{Outcomes, Results, Statuses};
pub use cases::status::{Counts, Status, StatusSet};
pub use cases::table::Cases;
pub use cases::timing::{Timing, median};
pub use failures::device_error::DeviceError;
pub use failures::digest_memo::DigestMemo;
pub use failures::extent::{Extent, FAR_WORSE};
pub use failures::failure::Failure;
pub use failures::likeness::{LIKENESS_VERSION, Likeness, Sizes};
pub use failures::noise::Noise;
pub use failures::numbers::Numbers;
pub use failures::parts::{count_parts, stopped_line};
pub use failures::signature::{full_statement, gist, signature, statement};
pub use hosts::device::{Backend, Device, Slice, Tool, words};
pub use hosts::environment::{Environment, EnvironmentChange};
pub use hosts::machine::{Choice, Listed, Machine, Wanted};
pub use hosts::soft_keys::SoftKeys;
pub use hosts::version;
pub use ids::{FindingId, Invalid, IssueId, LaneId, RepoId, RepoName, RunId, Sha, TestId};
pub use runs::access::{Claims, Scope};
pub use runs::clock;
pub use runs::flags::Flags;
pub use runs::lane::Lane;
pub use runs::lit::LitSetup;
pub use runs::manifest::{Manifest, Role, Shard};
pub use runs::nesting::Nesting;
pub use runs::recipe::Recipe;
pub use runs::run::{Commit, HealthFailure, Part, Run};
pub use runs::selector::{MOST_FILTERED_TESTS, Selection, Selector, picks_pytest_cases, plain_command};
pub use settings::expectation::{Expectation, Lapse, LapsedExpectation, Tests, is_added};
pub use settings::{
    Api, CommentWhen, HarnessPatterns, Library, Metric, Policy, ProbeSettings, ReadSettings, Settings, SettingsError,
    SettingsPart, Tolerance, Toolkit,
};
pub use tracking::background::{Background, MendPatch, RangeCommit, SourceMark};
pub use tracking::card::{Card, Search};
pub use tracking::issue::{
    Finding, Issue, IssueState, Onset, Outage, Pattern, Standing, Symptom, Withdrawal, count_tests, distinct,
    still_broken,
};
pub use tracking::keys::{EventKey, NoticeKey, Origin, Patch, PostKey, PostKeyKind, Proposed, RequestKey, Thread};
pub use tracking::owners::{Owners, code_owners};
pub use tracking::post::{Annotation, FileChange, Post, PostKind, PostState};
pub use tracking::quarantine::{Quarantine, QuarantineTerm, QuarantinedTests};
pub use tracking::request::{Ask, LapseReason, Progress, RefusalReason, Request};
pub use verdicts::kind::{Cause, Kind};
pub use verdicts::reason::{Flips, IncidentTrigger, MeasurementChange, MissingRun, Reason, Stage};
pub use verdicts::remark::{Note, Problem, Warning};
pub use verdicts::speed::{Method, Slowdown, SpeedChange};
pub use verdicts::verdict::{
    Change, Conclusion, Evidence, Gist, Incident, Judgement, Narrowing, Rename, Square, SquareCell, Tally, Verdict,
    stored_changes,
};
