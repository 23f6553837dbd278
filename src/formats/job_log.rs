//! The steps in the log of a GitHub Actions job, without what the Actions runner wrote around their output.

use super::input::{Budget, Input};
use super::lines::Lines;
use std::io::Read;
use std::time::Duration;

patterns! {
    /// A problem matcher puts its mark before a line of the command's own.
    MARK = r"^##\[(?:error|warning|notice|group)\]";
    RUNNERS_OWN = r"^(?:##\[(?:endgroup|debug|command|start-action|end-action|add-matcher|remove-matcher)\b|\[command\])";
    EXITED = r"^##\[error\]Process completed with exit code (-?\d+)\.$";
    TIMED_OUT = r"^##\[error\]The action (?:'.*' )?has timed out(?: after (\d+) minutes?)?\.$";
    CANCELLED = r"^##\[error\](?:The operation was canceled\.|The runner has received a shutdown signal)";
}

const END_OF_GROUP: &str = "##[endgroup]";

#[derive(Debug, Default, PartialEq)]
pub struct Step {
    /// The action, or the first line of the script. The job's set-up has none.
    pub title: String,
    pub output: String,
    /// An action that fails says so in words of its own, and has none.
    pub failure: Option<StepFailure>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StepFailure {
    Exited(i32),
    /// Older runners do not say after how long.
    TimedOut(Option<Duration>),
    /// By a person, by a newer run, or by the job's time limit.
    Cancelled,
}

impl StepFailure {
    fn told_by(line: &str) -> Option<Self> {
        if let Some(found) = EXITED.captures(line) {
            return Some(Self::Exited(found[1].parse().unwrap_or(1)));
        }
        if let Some(found) = TIMED_OUT.captures(line) {
            let minutes = found.get(1).and_then(|minutes| minutes.as_str().parse::<u16>().ok());
            return Some(Self::TimedOut(minutes.map(|minutes| Duration::from_mins(minutes.into()))));
        }
        CANCELLED.is_match(line).then_some(Self::Cancelled)
    }
}

/// Whether a group named `Run …`, whose lines follow, echoes a step's script or inputs. A step can open such a group too.
fn is_header<'a>(following: impl Iterator<Item = &'a str>) -> bool {
    let mut inside = following.take_while(|line| *line != END_OF_GROUP && !line.starts_with("##[group]")).peekable();
    matches!(inside.peek(), None | Some(&("with:" | "env:"))) || inside.any(|line| line.starts_with("shell: "))
}

/// The set-up, and then each step. Those of a composite action count one by one.
pub fn steps(log: impl Read) -> Vec<Step> {
    let (budget, mut reader, mut text) = (Budget::default(), Lines::default(), String::new());
    let mut input = Input::new(log, &budget);
    while let Some(line) = reader.next(&mut input) {
        text.extend([line, "\n"]);
    }

    let (mut steps, mut step, mut lines) = (Vec::new(), Step::default(), text.lines());
    let titled = |title: &str| Step { title: title.to_owned(), ..Step::default() };
    while let Some(line) = lines.next() {
        if let Some(title) = line.strip_prefix("##[group]Run ")
            && is_header(lines.clone())
        {
            lines.find(|line| *line == END_OF_GROUP);
            steps.push(std::mem::replace(&mut step, titled(title)));
        } else if line == "Post job cleanup." {
            steps.push(std::mem::replace(&mut step, titled(line)));
        } else if let Some(failure) = StepFailure::told_by(line) {
            // A step that is stopped may also report its exit code.
            step.failure = step.failure.filter(|earlier| !matches!(earlier, StepFailure::Exited(_))).or(Some(failure));
        } else if !RUNNERS_OWN.is_match(line) {
            step.output.extend([&MARK.replace(line, ""), "\n"]);
        }
    }
    steps.push(step);
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(log: &str) -> Vec<(String, String, Option<StepFailure>)> {
        let stamped = String::from_iter(log.lines().map(|line| format!("2026-03-01T10:00:00.1234567Z {line}\r\n")));
        let steps = steps(format!("\u{feff}{stamped}").as_bytes());
        steps.into_iter().map(|step| (step.title, step.output, step.failure)).collect()
    }

    #[test]
    fn a_step_has_its_output_and_not_its_script() {
        let log = "Runner name: 'a'\n\
            ##[group]Run echo PASS\n\x1b[36;1mecho PASS\x1b[0m\nshell: /usr/bin/bash -e {0}\n##[endgroup]\n\
            ##[group]Run the suite\n  indented\n##[error]a.cpp:1: wrong\n##[endgroup]\n\
            ##[error]Process completed with exit code 8.\n\
            ##[group]Run actions/upload-artifact@v4\nwith:\n  name: FAIL\n##[endgroup]\ndone\n\
            Post job cleanup.\n[command]/usr/bin/git version";
        let step = |title: &str, output: &str, failure| (title.to_owned(), output.to_owned(), failure);
        assert_eq!(
            read(log),
            [
                step("", "Runner name: 'a'\n", None),
                step("echo PASS", "Run the suite\n  indented\na.cpp:1: wrong\n", Some(StepFailure::Exited(8))),
                step("actions/upload-artifact@v4", "done\n", None),
                step("Post job cleanup.", "", None),
            ]
        );
    }

    #[test]
    fn a_step_that_was_stopped_did_not_end_by_itself() {
        let failure = |lines: &str| read(lines)[0].2;
        let exited = "##[error]Process completed with exit code 143.";
        let timed_out = "##[error]The action 'Test' has timed out after 2 minutes.";
        assert_eq!(
            failure(&format!("{exited}\n{timed_out}")),
            Some(StepFailure::TimedOut(Some(Duration::from_mins(2))))
        );
        assert_eq!(failure(&format!("##[error]The operation was canceled.\n{exited}")), Some(StepFailure::Cancelled));
    }
}
