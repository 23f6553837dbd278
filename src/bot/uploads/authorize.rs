//! What an upload may claim, given who sends it.

use crate::model::Run;
use crate::model::{Ask, Claims, Manifest, Progress, Request, Role, Scope, Sha};
use crate::store::KnownPull;
use jiff::Timestamp;

/// Who sends an upload: the holder of a token, or an Actions job with its OIDC claims.
#[derive(Debug, Clone)]
pub enum Sender {
    Token(Scope),
    Job(Box<Claims>),
}

/// What a sender may not do.
#[derive(Debug, thiserror::Error)]
pub enum Forbidden {
    #[error("this token can only read")]
    ReadOnlyToken,
    #[error("this token is limited to PRs")]
    PrOnlyToken,
    #[error("the OIDC token has no usable {0}")]
    MissingClaim(&'static str),
    #[error("the upload's {what} is {claimed}, but the job's is {signed}")]
    Contradiction { what: &'static str, claimed: String, signed: String },
    #[error("a PR's job cannot upload for a branch")]
    BranchFromPrJob,
    #[error("a branch's job cannot upload for a PR")]
    PrFromBranchJob,
    #[error(
        "a dispatched run is taken only for a pending request, on the branch that was asked for; give it an upload token instead"
    )]
    UnrequestedDispatch,
    #[error("a job that {0} started may have checked out any code, so it needs an upload token")]
    UntrustedEvent(String),
    #[error("a trial is taken only from the job of the run that it is for, or from one that was asked to search")]
    TrialForAnotherJob,
}

/// The manifest as far as its sender may claim it, with what is known better than it says filled in.
/// `request` is the stored one that the manifest names.
pub fn authorize(mut manifest: Manifest, sender: &Sender, request: Option<&Request>) -> Result<Manifest, Forbidden> {
    match sender {
        Sender::Token(Scope::Read) => return Err(Forbidden::ReadOnlyToken),
        Sender::Token(Scope::Pr) if matches!(manifest.role(), Ok(Role::Branch { .. } | Role::Control { .. })) => {
            return Err(Forbidden::PrOnlyToken);
        }
        Sender::Token(Scope::Pr) => {}
        // Such a token may say what it likes, so a request that has lapsed is no reason to refuse.
        Sender::Token(Scope::All) => request.iter().try_for_each(|request| pin_to_request(&mut manifest, request))?,
        Sender::Job(claims) => pin_to_job(&mut manifest, claims, request)?,
    }
    Ok(manifest)
}

/// Whether a sender may add a trial to a run: it could have uploaded that run, or was dispatched to search for it.
pub fn authorize_trial(tried: &Run, sender: &Sender, request: Option<&Request>) -> Result<(), Forbidden> {
    match sender {
        Sender::Token(Scope::Read) => Err(Forbidden::ReadOnlyToken),
        Sender::Token(Scope::Pr) if tried.role.base().is_none() => Err(Forbidden::PrOnlyToken),
        Sender::Token(_) => Ok(()),
        Sender::Job(claims) => {
            let is_own = tried.workflow_run.is_some() && tried.workflow_run == claims.run_id.parse().ok();
            let is_search =
                request.is_some_and(|request| request.ask.search() == Some(tried.id) && serves(claims, request));
            (is_own || is_search).then_some(()).ok_or(Forbidden::TrialForAnotherJob)
        }
    }
}

/// Whether a job is the one that was dispatched for a request.
fn serves(claims: &Claims, request: &Request) -> bool {
    let Ask::Dispatch { branch, .. } = &request.ask else { return false };
    let is_its_run = match (request.workflow_run, &request.progress) {
        // More shards or trials follow the first upload.
        (Some(run), Progress::Tried | Progress::Sent | Progress::Answered) => claims.run_id == run.to_string(),
        (None, Progress::Tried | Progress::Sent) => true,
        _ => false,
    };
    claims.event_name == "workflow_dispatch"
        && claims.reference.strip_prefix("refs/heads/") == Some(branch)
        && is_its_run
}

/// Takes the signed value, and refuses a manifest that says another.
fn pin<T: PartialEq + ToString>(
    what: &'static str,
    claimed: &mut Option<T>,
    signed: Option<T>,
) -> Result<(), Forbidden> {
    let signed = signed.ok_or(Forbidden::MissingClaim(what))?;
    if let Some(claimed) = claimed.as_ref().filter(|claimed| **claimed != signed) {
        return Err(Forbidden::Contradiction { what, claimed: claimed.to_string(), signed: signed.to_string() });
    }
    *claimed = Some(signed);
    Ok(())
}

fn pin_to_job(manifest: &mut Manifest, claims: &Claims, request: Option<&Request>) -> Result<(), Forbidden> {
    pin("workflow run", &mut manifest.workflow_run, claims.run_id.parse().ok())?;
    // A later attempt may send the bundle that an earlier one left.
    let attempt = claims.run_attempt.parse().ok();
    manifest.attempt = manifest.attempt.or(attempt).min(attempt);
    manifest.job = claims.check_run_id.as_ref().and_then(|job| job.parse().ok()).or(manifest.job);
    manifest.event = Some(claims.event_name.clone());
    let branch = claims.reference.strip_prefix("refs/heads/").unwrap_or(&claims.reference);
    match claims.event_name.as_str() {
        "pull_request" if manifest.branch.is_some() || manifest.control => Err(Forbidden::BranchFromPrJob),
        "pull_request" => {
            let number =
                claims.reference.strip_prefix("refs/pull/").and_then(|rest| rest.strip_suffix("/merge")?.parse().ok());
            pin("pr", &mut manifest.pr, number)
        }
        "push" | "schedule" | "merge_group" if manifest.pr.is_some() => Err(Forbidden::PrFromBranchJob),
        "push" | "schedule" | "merge_group" => {
            pin("branch", &mut manifest.branch, Some(branch.to_owned()))?;
            pin("commit", &mut manifest.commit, claims.sha.parse().ok())
        }
        "workflow_dispatch" => pin_to_request(
            manifest,
            request.filter(|request| serves(claims, request)).ok_or(Forbidden::UnrequestedDispatch)?,
        ),
        other => Err(Forbidden::UntrustedEvent(other.to_owned())),
    }
}

fn pin_to_request(manifest: &mut Manifest, request: &Request) -> Result<(), Forbidden> {
    let Ask::Dispatch { commit, branch, control, .. } = &request.ask else { return Ok(()) };
    pin("commit", &mut manifest.commit, Some(commit.clone()))?;
    pin("suite", &mut manifest.suite, Some(request.lane.suite.clone()))?;
    manifest.branch = Some(branch.clone());
    manifest.control = *control;
    manifest.pr = None;
    manifest.base = None;
    Ok(())
}

/// What GitHub says of the job that left an artifact.
pub struct Vouched {
    pub pr: u64,
    pub head: Sha,
    pub from_fork: bool,
    pub base: Sha,
    pub target: String,
    pub changed: Vec<String>,
    pub workflow_run: u64,
    pub attempt: u32,
    pub job: Option<u64>,
    pub runner: Option<String>,
    pub job_started: Timestamp,
    /// When the artifact was fetched.
    pub fetched: Timestamp,
}

/// An artifact's manifest: its own word on the tests, and GitHub's on everything else.
pub fn vouch(claimed: Manifest, github: Vouched) -> Manifest {
    let Manifest {
        suite,
        device,
        variant,
        environment,
        shard,
        command,
        build,
        reports,
        format,
        filtered,
        problems,
        notes,
        log_tail,
        exit_code,
        timed_out_after,
        health_failure,
        started,
        ..
    } = claimed;
    let is_plausible = |started: &Timestamp| (github.job_started..=github.fetched).contains(started);
    let started = started.filter(is_plausible).unwrap_or(github.job_started);
    Manifest {
        from_fork: github.from_fork,
        commit: Some(github.head),
        pr: Some(github.pr),
        base: Some(github.base),
        target: Some(github.target),
        changed: github.changed,
        event: Some("pull_request".to_owned()),
        attempt: Some(github.attempt),
        workflow_run: Some(github.workflow_run),
        job: github.job,
        runner: github.runner,
        started: Some(started),
        suite,
        device,
        variant,
        environment,
        shard,
        command,
        build,
        reports,
        format,
        filtered,
        problems,
        notes,
        log_tail,
        exit_code,
        timed_out_after,
        health_failure,
        ..Manifest::default()
    }
}

/// Of the open PRs with one head, the one whose check that commit shows. Anyone can open a PR with another's commit.
pub fn check_owner(pulls: &[(u64, KnownPull)]) -> Option<&(u64, KnownPull)> {
    pulls.iter().min_by_key(|(_, pull)| (pull.from_fork, pull.pushed))
}
