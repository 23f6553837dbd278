//! The console output of a dEQP binary, such as `deqp-vk`.

use super::deqp_qpa::case;
use super::{ENDED_EARLY, add, blame_stop, parse_count, stop_short};
use crate::formats::Fault;
use crate::formats::lines::{LineReader, Speaker};
use crate::model::text::Excerpt;
use crate::model::{Report, Status};

patterns! {
    HEADER = r"^dEQP Core .* starting\.\.$";
    START = r"^Test case '(.+)'\.\.$";
    /// A description can go on for several lines, and a driver's output can come before it.
    RESULT = r"(?:^ ?|  )(Pass|Fail|\w+Warning|Pending|NotSupported|ResourceError|InternalError|Crash|Timeout|Waiver|DeviceLost) \((.*?)\)?$";
    TOTAL = r"^ *(Failed|Warnings): +(\d+)/(\d+) \(";
}

pub fn opens(line: &str) -> bool {
    HEADER.is_match(line) || START.is_match(line)
}

/// The state of one run.
#[derive(Default)]
pub struct Console {
    running: bool,
    started: Option<String>,
    output: Excerpt,
    results: usize,
    failures: usize,
}

impl Console {
    /// Ends a run that the log shows to have died.
    fn crash(&mut self, status: Status, reason: &str, report: &mut Report) -> Result<(), Fault> {
        self.finish(report)?;
        blame_stop(report, status, reason)
    }

    fn check_counts(&self, failed: usize, executed: usize, report: &mut Report) {
        let (results, failures) = (self.results, self.failures);
        if failed > failures || executed > results {
            report.problem(format!(
                "dEQP counts {failed} failed of {executed}, but the log names {failures} of {results}"
            ));
        }
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if HEADER.is_match(line) {
            if self.running {
                self.crash(Status::Error, ENDED_EARLY, report)?;
            }
            self.running = true;
        } else if let Some(start) = START.captures(line) {
            if self.started.is_some() {
                self.crash(Status::Error, ENDED_EARLY, report)?;
            }
            (self.running, self.started, self.output) = (true, Some(start[1].to_owned()), Excerpt::default());
        } else if let Some(result) = RESULT.captures(line)
            && let Some(name) = self.started.take()
        {
            let case = case(name, &result[1], &format!("{}\n{}", &result[2], self.output.finish()));
            self.results += 1;
            self.failures += usize::from(case.status.is_failing());
            add(report, None, case)?;
        } else if let Some(total) = TOTAL.captures(line)
            && self.running
            && self.started.is_none()
        {
            match &total[1] {
                "Failed" => self.check_counts(parse_count(&total[2]), parse_count(&total[3]), report),
                _ => *self = Self::default(),
            }
        } else if let Some(reason) = line.strip_prefix("FATAL ERROR: ")
            && self.running
        {
            self.crash(if reason.starts_with("Watchdog") { Status::Timeout } else { Status::Error }, reason, report)?;
        } else if matches!(line, "Test run was ABORTED!" | "ABORTED!") {
            report.problem("dEQP aborted the run before its last test");
        } else if self.running {
            self.output.push_line(line);
        }
        Ok(())
    }

    fn speaker(&self) -> Speaker {
        Speaker::next_case_if(self.started.is_some())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        let mut run = std::mem::take(self);
        if !run.running {
            return Ok(());
        }
        stop_short(report, "the log is cut short, or dEQP crashed: it has no totals", run.started, run.output.finish())
    }

    fn is_between_runs(&self) -> bool {
        !self.running
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::{fixture, message, read_text, statuses};

    #[test]
    fn the_console_and_the_qpa_say_the_same() {
        for name in ["field/deqp.log", "field/TestResults.qpa"] {
            let report = read_text(&fixture(name));
            let expected = ["small pass", "large fail", "int64 skip"];
            assert_eq!(statuses(&report), expected.map(|case| format!("dEQP-VK.compute.basic.copy_{case}")));
            assert_eq!(message(&report, "dEQP-VK.compute.basic.copy_large"), "Comparison failed for value 9");
            assert!(report.is_complete());
        }
    }

    #[test]
    fn a_run_that_dies_names_the_victim() {
        for (ending, expected) in [
            ("FATAL ERROR: Watchdog timer timeout\n", "a timeout"),
            ("Segmentation fault (core dumped)\n", "a error"),
            (
                "  DeviceLost (VK_ERROR_DEVICE_LOST)\n  Failed: 1/1 (100%)\n  Warnings: 0/1 (0%)\nTest run was ABORTED!\n",
                "a error",
            ),
        ] {
            let report = read_text(&format!("Test case 'a'..\n{ending}"));
            assert_eq!((statuses(&report), report.is_complete()), (vec![expected.to_owned()], false));
        }
    }
}
