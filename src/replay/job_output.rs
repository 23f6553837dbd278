//! What a job's log says: its tests' output, how they ended, and the machine that they ran on.

use super::past_run::Why;
use crate::formats::job_log::{Step, StepFailure};
use crate::formats::probe;
use crate::formats::survey::{self, Content};
use crate::model::text::shorten;
use crate::model::{Environment, Machine, ReadSettings, RepoName, Sha, Wanted};
use crate::runner::execute::Ending;

patterns! {
    /// Unlike `BUILD PASSED` or `Task :compile FAILED`.
    PROGRAMS_VERDICT = r"(?m)(?:^ *|[:=] *|\.\. *|\b(?i:tests?) )(?:PASS|FAIL)(?:ED)?[.!]?$";
    SYNCED_REPOSITORY = r"(?m)^Syncing repository: (\S+)$";
    /// actions/checkout ends by printing its commit, which older versions quote.
    CHECKED_OUT = r"(?m)^'?([0-9a-f]{40,64})'?$";
    UPLOADED_ARTIFACT = r"(?m)^Artifact (.+) has been successfully uploaded!";
}

pub struct JobOutput {
    /// Of the steps that ran tests, one after the other.
    pub tests: String,
    pub summaries: usize,
    pub ending: Ending,
    /// Why the tests are not all that the job ran.
    pub problems: Vec<String>,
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
        let wanted = if contents.contains(&Content::Tests) { Content::Tests } else { Content::Verdicts };
        let each = || steps.iter().zip(contents.iter().copied());
        let test_steps = || each().filter(|(_, content)| *content == wanted).map(|(step, _)| step);
        let tests = String::from_iter(test_steps().map(|step| step.output.as_str()));
        let unread_failures = each().filter(|(step, content)| {
            step.failure.is_some() && !matches!(content, Content::Other) && *content != wanted
        });
        let problem = |(step, _): (&Step, Content)| {
            format!("the step {:?} failed, and its results were not read", shorten(&step.title, 100))
        };

        // What is probed only after a failure would pass for its cause.
        let first = each().position(|(step, content)| content == wanted || (is_red && step.failure.is_some()));
        let before = &steps[..first.map_or(steps.len(), |first| first + 1)];
        let preambles = before.iter().map(|step| survey::extent(&step.output, settings).preamble);
        Self {
            summaries: survey::extent(&tests, settings).summaries,
            ending: ending(test_steps(), steps, is_red),
            problems: unread_failures.map(problem).collect(),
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
            tests,
        }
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
