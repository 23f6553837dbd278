//! What an upload may claim, given who sends it.

use crate::model::{Ask, Claims, Manifest, Progress, Request, Role, Scope, Sha};
use jiff::Timestamp;

#[derive(Debug, Clone)]
pub enum Sender {
    Token(Scope),
    Job(Box<Claims>),
}

/// Holds a manifest to its sender's rights, and fills in what is known better than it says.
/// `request` is the stored one that the manifest names. An error says what is not allowed.
pub fn hold(manifest: &mut Manifest, sender: &Sender, request: Option<&Request>) -> Result<(), String> {
    match sender {
        Sender::Token(Scope::Read) => Err("this token can only read".to_owned()),
        Sender::Token(Scope::Pr) => match manifest.role() {
            Ok(Role::Branch { .. } | Role::Control { .. }) => Err("this token is limited to PRs".to_owned()),
            _ => Ok(()),
        },
        Sender::Token(Scope::All) => {
            // Such a token may say what it likes, so a request that has lapsed is no reason to refuse.
            request.iter().try_for_each(|request| answer(manifest, request))
        }
        Sender::Job(claims) => hold_to_job(manifest, claims, request),
    }
}

/// Takes the signed value, and refuses a manifest that says another.
fn pin<T: PartialEq + ToString>(what: &str, said: &mut Option<T>, signed: Option<T>) -> Result<(), String> {
    let signed = signed.ok_or_else(|| format!("the OIDC token has no usable {what}"))?;
    if let Some(said) = said.as_ref().filter(|said| **said != signed) {
        return Err(format!("the upload's {what} is {}, but the job's is {}", said.to_string(), signed.to_string()));
    }
    *said = Some(signed);
    Ok(())
}

fn hold_to_job(manifest: &mut Manifest, claims: &Claims, request: Option<&Request>) -> Result<(), String> {
    pin("workflow run", &mut manifest.workflow_run, claims.run_id.parse().ok())?;
    // A later attempt may send the bundle that an earlier one left.
    let attempt = claims.run_attempt.parse().ok();
    manifest.attempt = manifest.attempt.or(attempt).min(attempt);
    manifest.job = claims.check_run_id.as_ref().and_then(|job| job.parse().ok()).or(manifest.job);
    manifest.event = Some(claims.event_name.clone());
    let branch = claims.reference.strip_prefix("refs/heads/").unwrap_or(&claims.reference);
    match claims.event_name.as_str() {
        "pull_request" if manifest.branch.is_some() || manifest.control => {
            Err("a PR's job cannot upload for a branch".to_owned())
        }
        "pull_request" => {
            let number =
                claims.reference.strip_prefix("refs/pull/").and_then(|rest| rest.strip_suffix("/merge")?.parse().ok());
            pin("pr", &mut manifest.pr, number)
        }
        "push" | "schedule" | "merge_group" if manifest.pr.is_some() => {
            Err("a branch's job cannot upload for a PR".to_owned())
        }
        "push" | "schedule" | "merge_group" => {
            pin("branch", &mut manifest.branch, Some(branch.to_owned()))?;
            pin("commit", &mut manifest.commit, claims.sha.parse().ok())
        }
        "workflow_dispatch" => {
            let serves = |request: &&Request| match (&request.ask, &request.progress) {
                (Ask::Dispatch { branch: asked, .. }, Progress::Tried | Progress::Sent) => asked == branch,
                // More shards, or the same upload again.
                (Ask::Dispatch { .. }, Progress::Answered) => request.workflow_run == manifest.workflow_run,
                _ => false,
            };
            let refusal = "a dispatched run is taken only for a pending request, on the branch that was asked for; give it an upload token instead";
            answer(manifest, request.filter(serves).ok_or(refusal)?)
        }
        other => Err(format!("a job that {other} started may have checked out any code, so it needs an upload token")),
    }
}

fn answer(manifest: &mut Manifest, request: &Request) -> Result<(), String> {
    let Ask::Dispatch { commit, branch, control } = &request.ask else { return Ok(()) };
    pin("commit", &mut manifest.commit, Some(commit.clone()))?;
    pin("suite", &mut manifest.suite, Some(request.lane.suite.clone()))?;
    (manifest.branch, manifest.control) = (Some(branch.clone()), *control);
    (manifest.pr, manifest.base) = (None, None);
    Ok(())
}

/// What GitHub says of the job that left an artifact.
pub struct Vouched {
    pub pr: u64,
    pub head: Sha,
    pub base: Sha,
    pub target: String,
    pub changed: Vec<String>,
    pub workflow_run: u64,
    pub attempt: u32,
    pub job: Option<u64>,
    pub runner: Option<String>,
    /// When the job began, and when the artifact was fetched.
    pub between: (Timestamp, Timestamp),
}

/// An artifact's manifest: its own word on the tests, and GitHub's on everything else.
pub fn vouch(said: Manifest, github: Vouched) -> Manifest {
    let Manifest {
        suite,
        device,
        variant,
        environment,
        shard,
        command,
        format,
        filtered,
        problems,
        notes,
        log_tail,
        sickness,
        started,
        ..
    } = said;
    let (began, fetched) = github.between;
    Manifest {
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
        started: started.filter(|started| (began..=fetched).contains(started)).or(Some(began)),
        suite,
        device,
        variant,
        environment,
        shard,
        command,
        format,
        filtered,
        problems,
        notes,
        log_tail,
        sickness,
        ..Manifest::default()
    }
}
