//! Catch2's own XML (`-r xml`), which alone shows that a `[!shouldfail]` test passed.

use super::add;
use crate::formats::Fault;
use crate::formats::input::Input;
use crate::formats::xml::{self, Attributes, Visitor};
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status};

#[derive(Default)]
struct Reader {
    report: Report,
    name: String,
    tags: String,
    /// The worst that has happened in the test case so far.
    fault: Option<Status>,
    said: Excerpt,
    /// For each open element, whether its text tells what went wrong.
    telling: Vec<bool>,
}

pub fn read(input: &mut Input<'_>) -> Result<Report, Fault> {
    let mut reader = Reader::default();
    let cut = xml::walk(input, &mut reader)?;
    reader.report.problems.extend(cut);
    Ok(reader.report)
}

impl Reader {
    fn conclude(&mut self, result: &Attributes<'_>) -> Result<(), Fault> {
        let status = match (result.text("success") == "true", self.fault.take()) {
            (true, Some(_)) if self.tags.contains("[!shouldfail]") || self.tags.contains("[!mayfail]") => Status::Xfail,
            (true, _) if !matches!(result.text("skips"), "" | "0") => Status::Skip,
            (true, _) => Status::Pass,
            (false, None) if self.tags.contains("[!shouldfail]") => Status::Xpass,
            (false, fault) => fault.unwrap_or(Status::Fail),
        };
        let said = self.said.finish().split_whitespace().collect::<Vec<&str>>().join(" ");
        let seconds = result.text("durationInSeconds").parse().ok();
        add(&mut self.report, None, Case { seconds, ..Case::new(&self.name, status).with_message(said) }).map(drop)
    }
}

impl Visitor for Reader {
    fn open(&mut self, name: &str, attributes: &Attributes<'_>) -> Result<(), Fault> {
        let fault = match name {
            "Expression" if attributes.text("success") == "false" => Some(Status::Fail),
            "Failure" => Some(Status::Fail),
            "Exception" | "FatalErrorCondition" => Some(Status::Error),
            _ => None,
        };
        self.fault = self.fault.into_iter().chain(fault).max_by_key(|status| status.severity());
        self.telling.push(fault.is_some() || name == "Skip" || self.telling.last() == Some(&true));
        match name {
            "Catch" | "Catch2TestRun" => self.report.filtered |= !attributes.text("filters").is_empty(),
            "TestCase" => {
                (self.name, self.tags) = (attributes.text("name").to_owned(), attributes.text("tags").to_owned())
            }
            "FatalErrorCondition" => {
                self.report.problem(format!("Catch2 stopped at a fatal signal in {:?}", self.name))
            }
            "OverallResult" => self.conclude(attributes)?,
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self) -> Result<(), Fault> {
        self.telling.pop();
        Ok(())
    }

    fn text(&mut self) -> Option<&mut Excerpt> {
        (self.telling.last() == Some(&true)).then_some(&mut self.said)
    }
}
