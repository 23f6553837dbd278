//! The `.qpa` log of a dEQP binary. Each case holds XML that a crash leaves open, so it is read by lines.

use super::{ENDED_EARLY, add, blame_stop, stop_short};
use crate::formats::Fault;
use crate::formats::lines::LineReader;
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status};

patterns! {
    RESULT = r#"<Result StatusCode="(\w+)"(?:>([^<]*))?"#;
    MICROSECONDS = r#"<Number Name="TestDuration"[^>]*>(\d+)<"#;
}

pub fn opens(line: &str) -> bool {
    line.starts_with("#sessionInfo ") || line == "#beginSession" || line.starts_with("#beginTestCaseResult ")
}

/// A case from one of dEQP's result codes.
pub fn case(name: String, code: &str, description: &str) -> Case {
    let status = match code {
        "Pass" | "QualityWarning" | "CompatibilityWarning" | "CapabilityWarning" => Status::Pass,
        "NotSupported" | "Waiver" => Status::Skip,
        "Fail" => Status::Fail,
        "Timeout" => Status::Timeout,
        _ => return Case::new(name, Status::Error).with_message(format!("{code}: {description}")),
    };
    Case::new(name, status).with_message(description)
}

fn unescape(text: &str) -> String {
    quick_xml::escape::unescape(text).map_or_else(|_| text.to_owned(), String::from)
}

#[derive(Default)]
struct Started {
    name: String,
    /// The code and its description.
    result: Option<(String, String)>,
    seconds: Option<f32>,
    /// The `<Text>` elements, which are the last words of a case that dies.
    messages: Excerpt,
    in_message: bool,
}

impl Started {
    fn xml(&mut self, line: &str) {
        let opened = line.trim_start().strip_prefix("<Text>");
        let goes_on = self.in_message && !line.trim_start().starts_with('<');
        if let Some(text) = opened.or(goes_on.then_some(line)) {
            let closed = text.split_once("</Text>");
            self.messages.push_line(&unescape(closed.map_or(text, |(text, _)| text)));
            self.in_message = closed.is_none();
            return;
        }
        self.in_message = false;
        if let Some(result) = RESULT.captures(line) {
            self.result = Some((result[1].to_owned(), unescape(result.get(2).map_or("", |text| text.as_str()))));
        } else if let Some(duration) = MICROSECONDS.captures(line) {
            self.seconds = duration[1].parse::<f32>().ok().map(|microseconds| microseconds / 1e6);
        }
    }
}

#[derive(Default)]
pub struct Log {
    in_session: bool,
    started: Option<Started>,
    /// dEQP gives up after some results, and still ends the session as usual.
    last_was_fatal: bool,
}

impl Log {
    fn end_case(&mut self, report: &mut Report) -> Result<(), Fault> {
        let Some(started) = self.started.take() else { return Ok(()) };
        let (code, description) = started.result.unwrap_or_else(|| ("Pending".to_owned(), "no result".to_owned()));
        self.last_was_fatal = matches!(code.as_str(), "ResourceError" | "DeviceLost");
        add(report, None, Case { seconds: started.seconds, ..case(started.name, &code, &description) }).map(drop)
    }

    /// Blames the case that had started, if any, for the end of its process.
    fn crash(&mut self, status: Status, reason: &str, report: &mut Report) -> Result<(), Fault> {
        if self.started.is_none() {
            return Ok(());
        }
        self.finish(report)?;
        blame_stop(report, status, reason)
    }
}

impl LineReader for Log {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("#beginSession", _) => {
                self.crash(Status::Error, ENDED_EARLY, report)?;
                self.finish(report)?;
                self.in_session = true;
            }
            ("#beginTestCaseResult", name) => {
                self.crash(Status::Error, ENDED_EARLY, report)?;
                (self.in_session, self.started) = (true, Some(Started { name: name.to_owned(), ..Started::default() }));
            }
            ("#endTestCaseResult", _) => self.end_case(report)?,
            ("#terminateTestCaseResult", "Timeout") => self.crash(Status::Timeout, "Timeout", report)?,
            ("#terminateTestCaseResult", reason) => self.crash(Status::Error, reason, report)?,
            ("#endSession", _) => {
                self.crash(Status::Error, ENDED_EARLY, report)?;
                if std::mem::take(self).last_was_fatal {
                    report.problem("dEQP stopped at a lost device or a lack of resources");
                }
            }
            _ => self.started.iter_mut().for_each(|started| started.xml(line)),
        }
        Ok(())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        let session = std::mem::take(self);
        if !session.in_session {
            return Ok(());
        }
        let (test, output) = session.started.map(|mut started| (started.name, started.messages.finish())).unzip();
        let problem = "the log is cut short, or dEQP crashed before the end of its session";
        stop_short(report, problem, test, output.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::{message, read_text, statuses};

    #[test]
    fn a_case_that_ends_the_session_is_blamed_and_the_run_is_incomplete() {
        for (ending, expected, words) in [
            ("#terminateTestCaseResult Crash", "a error", "x < y"),
            ("#terminateTestCaseResult Timeout\n#endSession", "a timeout", "x < y"),
            (
                "<Result StatusCode=\"DeviceLost\">VK_ERROR_DEVICE_LOST</Result>\n#endTestCaseResult\n#endSession",
                "a error",
                "VK_ERROR_DEVICE_LOST",
            ),
        ] {
            let report =
                read_text(&format!("#beginSession\n#beginTestCaseResult a\n <Text>x &lt; y</Text>\n{ending}\n"));
            assert_eq!((statuses(&report), report.is_complete()), (vec![expected.to_owned()], false));
            assert!(message(&report, "a").contains(words));
        }
    }
}
