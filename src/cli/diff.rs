//! `kernelwatch diff`

use super::options::{ReadOptions, exit_code, print_json};
use super::terminal::{self, BOLD};
use crate::formats::bundle::Upload;
use crate::github::posts::{Extras, comment};
use crate::judge::decide::local::{Side, compare};
use crate::judge::decide::pull::Pull;
use crate::model::text::one_line;
use crate::model::{Cases, Conclusion, Judgement, Lane, Manifest, Note, Policy, Run};
use crate::report::published::PublishedVerdict;
use anyhow::Result;
use jiff::Timestamp;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Compares two runs and gives a verdict, with no server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch diff yesterday.xml today.xml
  kernelwatch diff base-bundle.zip head-bundle.zip --markdown >> \"$GITHUB_STEP_SUMMARY\"

Bundles know their commit and environment, so their changes get a cause.")]
pub struct Diff {
    /// The earlier run: a report, a folder of reports or a bundle
    base: PathBuf,
    /// The later run
    head: PathBuf,
    #[command(flatten)]
    options: ReadOptions,
    /// Prints the verdict as JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Prints Markdown, for a job summary
    #[arg(long)]
    markdown: bool,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        let (base, head) = (self.options.read(&[self.base])?, self.options.read(&[self.head])?);
        let (devices, judgements): (Vec<Option<String>>, Vec<Judgement>) =
            judge_devices(base, head)?.into_iter().unzip();
        let worst = judgements.iter().map(|judgement| judgement.verdict.conclusion).max();
        let mut out = terminal::stdout();
        if self.json {
            print_json(&PublishedVerdict::of_devices(devices.into_iter().zip(judgements)))?;
        } else if self.markdown {
            let (policy, extras) = (Policy::default(), Extras::default());
            writeln!(out, "{}", comment(&Pull::new(&judgements, Vec::new(), false, &policy), &extras)?)?;
        } else {
            for (device, judgement) in devices.iter().zip(&judgements) {
                device.iter().try_for_each(|device| writeln!(out, "{BOLD}{}{BOLD:#}", one_line(device)))?;
                terminal::judgement(&mut out, judgement)?;
            }
        }
        out.flush()?;
        Ok(exit_code(worst == Some(Conclusion::Success)))
    }
}

fn judge_devices(mut base: Upload, mut head: Upload) -> Result<Vec<(Option<String>, Judgement)>> {
    let (mut before, mut after) = (std::mem::take(&mut base.report.devices), std::mem::take(&mut head.report.devices));
    // One device on each side is one comparison, whatever each calls it.
    if before.len() == 1 && after.len() == 1 {
        before = after.keys().cloned().zip(before.into_values()).collect();
    }
    let mut devices: BTreeSet<Option<String>> = before.keys().chain(after.keys()).cloned().collect();
    devices.extend(devices.is_empty().then_some(None));
    let commits = base.manifest.commit.is_some() && head.manifest.commit.is_some();
    let failing = after.values().flat_map(|cases| {
        (0..cases.len()).filter(|row| cases.status(*row).is_failing()).take(500).map(|row| cases.id(row))
    });
    let witnessed: Vec<String> = failing.collect();
    let judge = |device: Option<String>| {
        let Manifest { suite, variant, .. } = &head.manifest;
        let name =
            if after.len() <= 1 && device.is_none() { head.manifest.device.as_deref() } else { device.as_deref() };
        let lane = Lane {
            suite: suite.clone().unwrap_or(Lane::UNNAMED.to_owned()),
            device: name.unwrap_or("run").to_owned(),
            variant: variant.clone().unwrap_or_default(),
        };
        let (old, new) = (side(&base, before.remove(&device))?, side(&head, after.remove(&device))?);
        let mut judgement = compare(lane, old, new, commits, &witnessed);
        judgement.verdict.notes.extend(head.report.notes.iter().cloned().map(Note::Reported));
        Ok((device, judgement))
    };
    devices.into_iter().map(judge).collect()
}

fn side(upload: &Upload, cases: Option<Cases>) -> Result<Side<'_>> {
    let commit = upload.manifest.commit.clone().map_or_else(|| "0".parse(), Ok)?;
    let manifest = Manifest {
        commit: Some(commit),
        branch: Some("local".to_owned()),
        pr: None,
        control: false,
        ..upload.manifest.clone()
    };
    let (mut run, mut cases) = (Run::new(&manifest, Timestamp::now())?, cases.unwrap_or_default());
    run.add_part(&manifest, &upload.report, &mut cases);
    Ok(Side { run, cases, settings: &upload.settings })
}
