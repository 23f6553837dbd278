//! Finds where a run comes from, in GitHub Actions' variables and the git checkout.

use super::base::{PullEvent, tested_base};
use super::console::say;
use super::git;
use crate::formats::bundle::read_text;
use crate::model::{Flags, Manifest, Settings, Sha};
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;

fn variable<T: FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok().filter(|value| !value.is_empty())?.parse().ok()
}

pub fn discover(flags: &Flags) -> Result<Manifest> {
    let in_actions =
        variable::<String>("GITHUB_ACTIONS").is_some() || variable::<String>("GITHUB_EVENT_NAME").is_some();
    let event = if in_actions { event() } else { Value::Null };
    let mut manifest = match in_actions {
        true => from_actions(&event),
        false => Manifest { repo: git::repo(), commit: git::head(), branch: git::branch(), ..Manifest::default() },
    };
    manifest.job = variable("KERNELWATCH_JOB");
    let tested_merge = if flags.base.is_none() { find_base(&mut manifest, &event) } else { None };
    let event_head = manifest.commit.clone();
    flags.apply(&mut manifest)?;
    if let (Some(_), None, Some(commit)) = (manifest.pr, &manifest.base, &manifest.commit) {
        manifest.base = git::fork_point(commit, manifest.target.as_deref());
    }
    if let Some(commit) = &manifest.commit {
        manifest.committed = git::time(commit);
        let known = git::ancestors(commit);
        if flags.parent.is_none() || flags.parent.as_ref() == known.first() {
            manifest.ancestors = known;
        }
    }
    if let (Some(base), Some(commit)) = (&manifest.base, &manifest.commit) {
        (manifest.base_committed, manifest.base_ancestors) = (git::time(base), git::ancestors(base));
        let changed = match tested_merge {
            Some(merge) if manifest.commit == event_head => git::changed(base, &merge),
            _ => git::merge_base(base, &[commit]).and_then(|fork| git::changed(&fork, commit)),
        };
        manifest.changed.extend(changed.into_iter().flatten());
    }
    Ok(manifest)
}

/// Why the commits before a run are not known, if they are not. Without them, a failure can be blamed on the wrong one.
pub fn missing_ancestry(manifest: &Manifest) -> Option<String> {
    let (commit, ancestors) = match &manifest.base {
        Some(base) => (base, &manifest.base_ancestors),
        None => (manifest.commit.as_ref()?, &manifest.ancestors),
    };
    let advice = "in Actions, check out with `fetch-depth: 50`";
    match git::run(Path::new("."), &["rev-parse", "--is-shallow-repository"]).as_deref() {
        Err(_) if !ancestors.is_empty() => None,
        Err(error) if manifest.base.is_some() => Some(format!("{error:#}; run in the checkout")),
        Err(error) => Some(format!("{error:#}; run in the checkout, or give --parent")),
        Ok(_) if ancestors.is_empty() && git::time(commit).is_none() => {
            Some(format!("the checkout does not have {}; {advice}", commit.short()))
        }
        Ok("true") if ancestors.len() < 10 => Some(format!("the clone is shallow; {advice}")),
        Ok(_) => None,
    }
}

/// Says so where the ancestry is missing.
pub fn warn_of_ancestry(manifest: &Manifest) {
    if let Some(why) = missing_ancestry(manifest) {
        say(&format!("warning: the commits before this one are unknown: {why}"));
    }
}

/// Gives a PR the base that its checkout contains. Returns the merge of the two, if that is what is tested.
fn find_base(manifest: &mut Manifest, event: &Value) -> Option<Sha> {
    manifest.pr?;
    let (head, base, target) = (manifest.commit.as_ref()?, manifest.base.as_ref()?, manifest.target.as_deref());
    let commits = event["pull_request"]["commits"].as_u64().filter(|count| *count > 0).map(|count| count as usize);
    match tested_base(&PullEvent { head, base, merge: variable("GITHUB_SHA"), target, commits }) {
        Ok(tested) => {
            manifest.base = Some(tested.base);
            tested.merge
        }
        Err(unknown) => {
            manifest.problems.push(unknown.to_string());
            None
        }
    }
}

/// The webhook's payload that started the job.
fn event() -> Value {
    let read = |path: String| serde_json::from_slice(&std::fs::read(path).ok()?).ok();
    variable("GITHUB_EVENT_PATH").and_then(read).unwrap_or_default()
}

fn from_actions(event: &Value) -> Manifest {
    let sha = |pointer: &str| event.pointer(pointer)?.as_str()?.parse::<Sha>().ok();
    let mut manifest = Manifest {
        repo: variable("GITHUB_REPOSITORY"),
        commit: variable("GITHUB_SHA"),
        event: variable("GITHUB_EVENT_NAME"),
        attempt: variable("GITHUB_RUN_ATTEMPT"),
        workflow_run: variable("GITHUB_RUN_ID"),
        runner: variable("RUNNER_NAME"),
        ..Manifest::default()
    };
    let branch = variable::<String>("GITHUB_REF")
        .map(|name| name.trim_start_matches("refs/heads/").to_owned())
        .or_else(|| variable("GITHUB_REF_NAME"));
    match manifest.event.as_deref() {
        Some("pull_request") => {
            (manifest.commit, manifest.base) = (sha("/pull_request/head/sha"), sha("/pull_request/base/sha"));
            manifest.pr = event["pull_request"]["number"].as_u64().or(event["number"].as_u64());
            manifest.target = variable("GITHUB_BASE_REF");
        }
        Some("merge_group") => (manifest.branch, manifest.base) = (branch, sha("/merge_group/base_sha")),
        Some("push" | "schedule" | "workflow_dispatch") | None => manifest.branch = branch,
        // Other events carry the default branch whatever code they check out, so flags must say.
        Some(_) => {}
    }
    manifest
}

/// The settings file in this folder or at the checkout's root.
pub fn settings_path() -> Option<PathBuf> {
    [PathBuf::new(), git::root().unwrap_or_default()]
        .map(|root| root.join(Settings::PATH))
        .into_iter()
        .find(|path| path.exists())
}

/// The settings file's text: empty in a checkout that has none, and `None` outside a checkout.
pub fn settings_text(given: Option<&Path>) -> Result<Option<String>> {
    let Some(path) = given.map(Path::to_owned).or_else(settings_path) else {
        return Ok(git::root().map(|_| String::new()));
    };
    let name = path.display().to_string();
    Ok(Some(read_text(&name, File::open(&path).with_context(|| format!("cannot read {name}"))?)?))
}
