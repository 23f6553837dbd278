//! `kernelwatch mend`

use super::files;
use super::options::{Destination, ReadOptions, print_json, settings};
use crate::formats::bundle::Upload;
use crate::mend::{self, Files, Listing, Plan, Proof, TestedOn};
use crate::model::text::one_line;
use crate::model::{Case, Expectation, Manifest, Shard, Status, picks_pytest_cases};
use crate::runner::console::say;
use crate::runner::git;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Removes the XFAIL marks that results have outdated, in this checkout
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch mend arc.json pvc.json | git apply
  kernelwatch mend --issue 12 --write --server https://ci.example.org

Give the results of every device: a mark goes only if all that are given pass.")]
#[command(group = clap::ArgGroup::new("results").args(["reports", "issue"]).required(true).multiple(true))]
pub struct Mend {
    /// A report or a bundle for each lane and environment, or a folder of them
    #[arg(value_name = "REPORT_OR_BUNDLE")]
    reports: Vec<PathBuf>,
    /// One of kernelwatch's issues; the server has every lane's results
    #[arg(long, value_name = "N")]
    issue: Option<u32>,
    /// Changes the files, instead of printing the patch
    #[arg(long)]
    write: bool,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    destination: Destination,
}

/// Whether every shard of a run is among the uploads that were `given`.
fn has_all_shards(run: &Manifest, given: &[(PathBuf, Upload)]) -> bool {
    let Some(Shard { total, .. }) = run.shard else { return true };
    let is_same_run = |other: &&Manifest| other.lane(None).ok() == run.lane(None).ok() && other.commit == run.commit;
    let own = || given.iter().map(|(_, upload)| &upload.manifest).filter(is_same_run);
    (1..=total).all(|index| own().any(|other| other.shard == Some(Shard { index, total })))
}

/// One for each device in an upload.
fn places(path: &Path, Upload { manifest, report, .. }: &Upload, has_all_shards: bool) -> Vec<TestedOn> {
    let is_filtered =
        report.filtered || manifest.filtered || manifest.command.as_deref().is_some_and(picks_pytest_cases);
    let place = |(device, cases): (&Option<String>, &crate::model::Cases)| TestedOn {
        name: Vec::from_iter([path.display().to_string()].into_iter().chain(device.clone())).join(" on "),
        lane: manifest.lane(if manifest.device.is_none() { device.as_deref() } else { None }).ok(),
        environment: manifest.environment.clone(),
        command: manifest.command.clone(),
        commit: manifest.commit.clone(),
        is_replaced: false,
        is_whole: report.is_complete() && has_all_shards && !is_filtered,
        hides_xfail: report.hides_xfail,
        tests: (0..cases.len()).map(|row| (cases.id(row), cases.status(row))).collect(),
    };
    let unread = TestedOn { name: path.display().to_string(), lane: manifest.lane(None).ok(), ..TestedOn::default() };
    Some(Vec::from_iter(report.devices.iter().map(place))).filter(|places| !places.is_empty()).unwrap_or(vec![unread])
}

/// Seeks each XPASS, and each pass that an expectation covers. Tests that pass everywhere are dropped.
fn seek(proof: &mut Proof, expectations: &[Expectation]) {
    let mut notable = BTreeSet::new();
    for (place, (test, status)) in
        proof.places.iter().flat_map(|place| place.tests.iter().map(move |test| (place, test)))
    {
        let covers = |entry: &Expectation| {
            entry.tests.matches(test)
                && place.lane.as_ref().is_none_or(|lane| {
                    entry.covers(lane) && entry.lapse(&place.environment, jiff::civil::Date::MIN).is_none()
                })
        };
        let is_sought = *status == Status::Xpass || (*status == Status::Pass && expectations.iter().any(covers));
        let reported = || Case::reported_id(test).to_owned();
        proof.sought.extend(is_sought.then(reported));
        notable.extend((is_sought || *status != Status::Pass).then(reported));
    }
    proof.places.iter_mut().for_each(|place| place.tests.retain(|test, _| notable.contains(Case::reported_id(test))));
}

/// The files that git knows or would take, or outside a repository all that are here.
fn paths(root: &Path) -> Result<BTreeSet<String>> {
    if let Ok(listed) = git::run(root, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]) {
        return Ok(listed.split_terminator('\0').map(str::to_owned).collect());
    }
    Ok(glob::glob("**/*")?.flatten().map(|path| path.to_string_lossy().replace('\\', "/")).collect())
}

/// Those of the paths that are files, and that no link leads to.
fn read(root: &Path, paths: BTreeSet<String>) -> Result<Files> {
    let is_own =
        |path: &String| root.join(path).canonicalize().is_ok_and(|real| real == root.join(path) && real.is_file());
    let read = |path: String| {
        Ok((path.clone(), std::fs::read(root.join(&path)).with_context(|| format!("cannot read {path}"))?))
    };
    paths.into_iter().filter(is_own).map(read).collect()
}

/// Those of the files that may not be as they were tested. Raw reports name no commit, and are taken to be of HEAD.
fn changed_since(root: &Path, proof: &Proof, files: &Files) -> BTreeSet<String> {
    // `None` where git does not have the file at that commit.
    let differs_from = |commit: &str, path: &str| {
        let tested = git::run(root, &["rev-parse", &format!("{commit}:{path}")]).ok()?;
        Some(git::run(root, &["hash-object", "--", path]).ok() != Some(tested))
    };
    let (commits, are_all_raw) = (proof.tested_commits(), !proof.places.iter().any(TestedOn::has_names));
    let has_changed = |path: &&String| match commits.is_empty() {
        true => !are_all_raw || differs_from("HEAD", path) == Some(true),
        false => commits.iter().any(|commit| differs_from(commit.as_str(), path) != Some(false)),
    };
    files.keys().filter(has_changed).cloned().collect()
}

fn write(root: &Path, plan: &Plan) -> Result<()> {
    for (path, bytes) in &plan.edited {
        let (path, mut new) = (root.join(path), files::beside(&root.join(path))?);
        new.write_all(bytes)?;
        new.as_file().set_permissions(path.metadata()?.permissions())?;
        new.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

impl Mend {
    pub async fn run(self) -> Result<ExitCode> {
        let root = git::root().unwrap_or(".".into()).canonicalize()?;
        let given = self.destination.settings.as_deref();
        let (expectations, policy) =
            settings(given, |settings| Ok((settings.expectations?, settings.policy.unwrap_or_default())))?;
        let read_alone = |path: PathBuf| {
            ReadOptions::by_settings(given).read(std::slice::from_ref(&path)).map(|upload| (path, upload))
        };
        let uploads: Vec<_> = files::in_folders(&self.reports).into_iter().map(read_alone).collect::<Result<_>>()?;
        let mut proof = Proof::default();
        for (path, upload) in &uploads {
            proof.places.extend(places(path, upload, has_all_shards(&upload.manifest, &uploads)));
        }
        seek(&mut proof, &expectations);
        if let Some(issue) = self.issue {
            let repo = self.destination.repo.clone().or_else(git::repo).context("name the repository with --repo")?;
            let of_trunk: Proof =
                self.destination.any_client()?.get(&format!("/api/v1/repos/{repo}/issues/{issue}/proof")).await?;
            proof.sought.extend(of_trunk.sought);
            proof.places.extend(of_trunk.places);
        }

        let listing = Listing { paths: &paths(&root)?, folders: &policy.test_folders };
        let files = read(&root, listing.wanted(&proof))?;
        let plan = mend::plan(&proof, &listing, &files, &changed_since(&root, &proof, &files));
        if self.write {
            write(&root, &plan)?;
        }
        let patch = plan.patch(&files);
        if self.json {
            print_json(
                &serde_json::json!({"marks": plan.marks, "patch": String::from_utf8_lossy(&patch), "written": self.write}),
            )?;
            return Ok(ExitCode::SUCCESS);
        }
        if !self.write {
            std::io::stdout().write_all(&patch)?;
        }
        for mark in &plan.marks {
            let tests = Vec::from_iter(mark.tests.iter().take(5).map(String::as_str)).join(", ");
            let place = mark.file.as_ref().zip(mark.line).map_or(tests, |(file, line)| format!("{file}:{line}"));
            let trackers: String = mark.trackers.iter().map(|tracker| format!(" ({tracker})")).collect();
            writeln!(super::terminal::stderr(), "{}", one_line(&format!("{place}: {}{trackers}", mark.fate)))?;
        }
        match (plan.edited.is_empty(), self.write) {
            (true, _) => say(if proof.sought.is_empty() {
                "no test is an XPASS, so there is nothing to mend"
            } else {
                "nothing changes"
            }),
            (false, false) => say("no file was changed; --write does that"),
            (false, true) => {}
        }
        Ok(ExitCode::SUCCESS)
    }
}
