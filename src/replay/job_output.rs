//! What a job's log says: its tests' output, how they ended, and the machine that they ran on.

use super::past_run::Why;
use crate::formats::job_log::{Step, StepFailure};
use crate::formats::survey::{self, Content};
use crate::formats::{Harness, probe};
use crate::model::text::shorten;
use crate::model::{Environment, Machine, ReadSettings, RepoName, Sha, Wanted};
use crate::runner::execute::Ending;
use std::collections::BTreeMap;

patterns! {
    /// Unlike `BUILD PASSED` or `Task :compile FAILED`.
    PROGRAMS_VERDICT = r"(?m)(?:^ *|[:=] *|\.\. *|\b(?i:tests?) )(?:PASS|FAIL)(?:ED)?[.!]?$";
    SYNCED_REPOSITORY = r"(?m)^Syncing repository: (\S+)$";
    /// actions/checkout ends by printing its commit, which older versions quote.
    CHECKED_OUT = r"(?m)^'?([0-9a-f]{40,64})'?$";
    UPLOADED_ARTIFACT = r"(?m)^Artifact (.+) has been successfully uploaded!";
}

pub struct JobOutput {
    /// What each step that ran tests printed.
    pub tests: Vec<(Harness, String)>,
    pub ending: Ending,
    /// The other steps that crashed or timed out, each as a problem.
    pub crashes: Vec<String>,
    /// The same for those that failed in a harness whose console is not read.
    pub unread_failures: Vec<String>,
    pub environment: Environment,
    /// The names of the artifacts that it uploaded.
    pub artifacts: Vec<String>,
    /// The way to a report, if some step ran a harness whose console we do not read.
    advice: Option<&'static str>,
    checkouts: Vec<(RepoName, Sha)>,
}

impl JobOutput {
    /// `device` is the job's name, whose words may pick one of several cards.
    pub fn of(steps: &[Step], is_red: bool, device: &str, settings: &ReadSettings) -> Self {
        let contents = Vec::from_iter(steps.iter().map(|step| content(step, settings)));
        let has_harness = contents.iter().any(|content| matches!(content, Content::Tests { .. }));
        let harness_of = |content: Content| match content {
            Content::Tests { harness, .. } => Some(harness),
            Content::Verdicts if !has_harness => Some(Harness::PassFail),
            _ => None,
        };
        let each = || steps.iter().zip(contents.iter().copied());
        let test_steps = || each().filter_map(|(step, content)| Some((harness_of(content)?, step)));
        let failed_others =
            || each().filter(|(step, content)| step.failure.is_some() && harness_of(*content).is_none());
        let problem = |step: &Step, what: &str| format!("the step {:?} {what}", shorten(&step.title, 100));
        let crashed = failed_others().filter(|(step, _)| is_red && step.failure.is_some_and(is_crash));
        let unread = failed_others().filter(|(_, content)| *content != Content::Other);

        // What is probed only after a failure would pass for its cause.
        let first =
            each().position(|(step, content)| harness_of(content).is_some() || (is_red && step.failure.is_some()));
        let before = &steps[..first.map_or(steps.len(), |first| first + 1)];
        let preambles = before.iter().map(|step| survey::preamble(&step.output, settings));
        Self {
            tests: test_steps().map(|(harness, step)| (harness, step.output.clone())).collect(),
            ending: ending(test_steps().map(|(_, step)| step), steps, is_red),
            crashes: crashed.map(|(step, _)| problem(step, "crashed or timed out")).collect(),
            unread_failures: unread.map(|(step, _)| problem(step, "failed, and its results were not read")).collect(),
            environment: environment(preambles, device),
            artifacts: steps
                .iter()
                .flat_map(|step| UPLOADED_ARTIFACT.captures_iter(&step.output))
                .map(|found| found[1].to_owned())
                .collect(),
            advice: contents
                .iter()
                .find_map(|content| if let Content::Unread(advice) = content { Some(*advice) } else { None }),
            checkouts: steps.iter().filter_map(checkout).collect(),
        }
    }

    /// The output of the harnesses that have more steps than there are `reports` of theirs.
    pub fn tests_beyond(&self, reports: &[Harness]) -> BTreeMap<Harness, String> {
        let mut by_harness = BTreeMap::<Harness, Vec<&str>>::new();
        self.tests.iter().for_each(|(harness, output)| by_harness.entry(*harness).or_default().push(output));
        // A harness that we know only by its report may well print PASS and FAIL.
        by_harness.retain(|harness, steps| {
            *harness != Harness::PassFail && steps.len() > reports.iter().filter(|own| *own == harness).count()
        });
        by_harness.into_iter().map(|(harness, steps)| (harness, steps.concat())).collect()
    }

    /// Whether it checked the repository out, and never at `commit`.
    pub fn tested_other_code(&self, repo: &RepoName, commit: &Sha) -> bool {
        let own = || self.checkouts.iter().filter(|(name, _)| name.key() == repo.key());
        own().next().is_some() && own().all(|(_, checked_out)| checked_out != commit)
    }

    pub fn why_no_tests(&self) -> Why {
        match (self.advice, &self.ending) {
            (Some(advice), _) => Why::UnreadConsole(advice.to_owned()),
            (None, Ending::Exited(0)) => Why::NoTests,
            (None, _) => Why::EndedWithNoTests,
        }
    }
}

fn content(step: &Step, settings: &ReadSettings) -> Content {
    let has_own_verdicts = settings.pass.is_some() || settings.fail.is_some();
    match survey::content(step.output.as_bytes(), settings) {
        Content::Verdicts if !has_own_verdicts && !PROGRAMS_VERDICT.is_match(&step.output) => Content::Other,
        content => content,
    }
}

fn is_crash(failure: StepFailure) -> bool {
    match failure {
        StepFailure::Exited(code) => Ending::Exited(code).problem(true).is_some(),
        StepFailure::TimedOut(_) => true,
        StepFailure::Cancelled => false,
    }
}

/// The job ends as a script would: by its last test step that failed or, if it is red, by any other step.
fn ending<'a>(test_steps: impl Iterator<Item = &'a Step>, all: &[Step], is_red: bool) -> Ending {
    let of_tests = test_steps.filter_map(|step| step.failure).last();
    let of_job = is_red.then(|| all.iter().find_map(|step| step.failure).unwrap_or(StepFailure::Exited(1)));
    match of_tests.or(of_job) {
        None => Ending::Exited(0),
        Some(StepFailure::Exited(code)) => Ending::Exited(code),
        Some(StepFailure::TimedOut(Some(limit))) => Ending::TimedOut(limit),
        Some(StepFailure::TimedOut(None) | StepFailure::Cancelled) => Ending::Cancelled,
    }
}

fn environment<'a>(outputs: impl Iterator<Item = &'a str>, device: &str) -> Environment {
    let mut machine = Machine::default();
    outputs.for_each(|output| machine.absorb(probe::read("a step", output.as_bytes())));
    // Most steps probe nothing, which is no fault of the machine.
    machine.problems.clear();
    machine.choose(Wanted { device: Some(device), ..Wanted::default() }).environment
}

fn checkout(step: &Step) -> Option<(RepoName, Sha)> {
    let repo = SYNCED_REPOSITORY.captures(&step.output)?[1].parse().ok()?;
    Some((repo, CHECKED_OUT.captures_iter(&step.output).last()?[1].parse().ok()?))
}
