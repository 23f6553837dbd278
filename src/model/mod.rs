//! The product's words as types. Nothing here does I/O.

mod access;
mod device_error;
mod keys;
mod reason;
mod remark;
mod signature_memo;
mod soft_keys;

mod background;
mod card;
mod case;
mod cases;
pub mod clock;
mod condense;
mod details;
mod device;
mod environment;
mod expectation;
mod extent;
mod flags;
mod id_list;
mod ids;
mod inner_cases;
mod issue;
mod lane;
mod likeness;
pub mod limits;
mod machine;
mod manifest;
mod owners;
mod post;

mod recipe;
mod report;
mod request;
mod results;
mod run;
mod selector;
mod settings;
mod signature;
mod status;
pub mod text;
mod verdict;
pub mod version;

pub use access::{Claims, Scope};

pub use background::{Background, RangeCommit, SourceMark};
pub use card::{Card, Search};
pub use case::{Case, Detail, Expected, Measurement};
pub use cases::Cases;
pub use device::{Backend, Device, Tool};
pub use device_error::DeviceError;
pub use environment::{Environment, EnvironmentChange};
pub use expectation::{Expectation, Lapse, LapsedExpectation, Tests};
pub use extent::{Extent, FAR_WORSE};
pub use flags::Flags;
pub use ids::{FindingId, Invalid, IssueId, LaneId, RepoId, RepoName, RunId, Sha, TestId};
pub use issue::{
    Finding, Issue, IssueState, Onset, Outage, Pattern, Standing, Symptom, Withdrawal, count_tests, count_unnamed,
};
pub use keys::{EventKey, NoticeKey, Origin, Patch, PostKey, PostKeyKind, Proposed, RequestKey, Thread};
pub use lane::Lane;
pub use likeness::{LIKENESS_VERSION, Likeness, Sizes, signature_digest};
pub use machine::{Choice, Listed, Machine, Wanted};
pub use manifest::{Manifest, Role, Shard};
pub use owners::{Owners, code_owners};
pub use post::{Annotation, FileChange, Post, PostKind, PostState};
pub use reason::{Flips, IncidentTrigger, MeasurementChange, MissingRun, Reason, Stage};
pub use recipe::Recipe;
pub use remark::{Note, Problem, Warning};

pub use report::{Report, Unfinished};
pub use request::{Ask, LapseReason, Progress, RefusalReason, Request};
pub use results::{Outcomes, Results, Statuses};
pub use run::{Commit, HealthFailure, Part, Run};
pub use selector::{MOST_FILTERED_TESTS, Selection, Selector, picks_pytest_cases, plain_command};
pub use settings::{
    Api, CommentWhen, Library, Metric, Policy, ProbeSettings, ReadSettings, Settings, SettingsError, SettingsPart,
    Tolerance, Toolkit,
};
pub use signature::{full_statement, gist, signature, statement};
pub use signature_memo::SignatureMemo;
pub use soft_keys::SoftKeys;
pub use status::{Counts, Status, StatusSet};
pub use verdict::{
    Cause, Change, Conclusion, Evidence, Gist, Incident, Judgement, Kind, Narrowing, Rename, Square, SquareCell, Tally,
    Verdict, stored_changes,
};
