//! `kernelwatch mend`

mod checkout;

use super::files;
use super::options::{Destination, ReadOptions, print_json, settings};
use crate::formats::bundle::Upload;
use crate::mend::{self, Listing, Proof, Source, TestedOn, Wanted};
use crate::model::text::one_line;
use crate::model::{Case, Cases, Expectation, Manifest, Shard, Status, picks_pytest_cases};
use crate::runner::console::say;
use crate::runner::{facts, git};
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
    let written = files::last_written(path);
    let mut lit = report.lit.clone();
    if manifest.command.is_none() {
        // A raw report is taken to be from here.
        facts::lit_variables().iter().for_each(|variable| lit.read_xfail(variable));
    }
    let empty = |device: &Option<String>| TestedOn {
        name: Vec::from_iter([path.display().to_string()].into_iter().chain(device.clone())).join(" on "),
        lane: manifest.lane(if manifest.device.is_none() { device.as_deref() } else { None }).ok(),
        environment: manifest.environment.clone(),
        command: manifest.command.clone(),
        commit: manifest.commit.clone(),
        is_replaced: false,
        is_whole: report.is_complete() && has_all_shards && !is_filtered,
        hides_xfail: report.hides_xfail,
        lit: lit.clone(),
        time: manifest.started.or(written),
        ..TestedOn::default()
    };
    let place = |(device, cases): (&Option<String>, &Cases)| {
        let mut place = empty(device);
        (0..cases.len()).for_each(|row| place.add(cases.id(row), cases.status(row), &cases.detail(row).message));
        place
    };
    let unread = TestedOn { name: path.display().to_string(), lane: manifest.lane(None).ok(), ..TestedOn::default() };
    Some(Vec::from_iter(report.devices.iter().map(place))).filter(|places| !places.is_empty()).unwrap_or(vec![unread])
}

/// Seeks each XPASS, and each pass that an expectation covers. Tests that pass everywhere are dropped, unless
/// their files can tell which conditions held.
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
        notable.extend((is_sought || *status != Status::Pass || Source::of(test).is_some()).then(reported));
    }
    proof.places.iter_mut().for_each(|place| place.tests.retain(|test, _| notable.contains(Case::reported_id(test))));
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

        let paths = checkout::paths(&root)?;
        let listing = Listing::new(&paths, &policy.test_folders, &proof.tests());
        let plan = mend::plan(&proof, &listing, &checkout::read(&root, &proof, &Wanted::of(&proof, &listing))?);
        if self.write {
            checkout::write(&root, &plan.edited)?;
        }
        let patch = &plan.patch;
        if self.json {
            print_json(
                &serde_json::json!({"marks": plan.marks, "patch": String::from_utf8_lossy(patch), "written": self.write}),
            )?;
            return Ok(ExitCode::SUCCESS);
        }
        if !self.write {
            std::io::stdout().write_all(patch)?;
        }
        for mark in &plan.marks {
            let places = match mark.file.as_ref().zip(mark.line) {
                Some((file, line)) => vec![format!("{file}:{line}")],
                None => mark.tests.iter().cloned().collect(),
            };
            let trackers: String = mark.trackers.iter().map(|tracker| format!(" ({tracker})")).collect();
            for place in places {
                writeln!(super::terminal::stderr(), "{}", one_line(&format!("{place}: {}{trackers}", mark.fate)))?;
            }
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
