//! Rewrites any JUnit into flat batches of the subset that junit-parser reads correctly.
//!
//! junit-parser drops attributes, lets a case's last child win, deletes entities, refuses odd
//! numbers, misses cases outside a suite and recurses without bound. So each case goes to it with
//! one result and plain numbers, and what it has no field for goes beside it, in an `Aside`.

use super::aside::{Aside, MAY_FAIL, Suite};
use super::dialect;
use super::gather::Gatherer;
use super::plain::{Parsed, PlainCase, seconds};
use crate::formats::native::pytest;
use crate::formats::sanitizer::Findings;
use crate::formats::tidy::with_line_feeds;
use crate::formats::xml::{Attributes, Visitor};
use crate::formats::{Fault, Harness, number, parts};
use crate::model::limits::{self, Limit};
use crate::model::text::{Excerpt, excerpt, shorten};
use quick_xml::escape::escape;
use std::rc::Rc;

/// Small enough for junit-parser's cases to stay in the processor's cache.
const BATCH_BYTES: usize = 32 << 10;
const BATCH_CASES: usize = 128;
const PROPERTIES: usize = 1000;

/// A `<testsuites>` or `<testsuite>` being read.
struct Group {
    suite: Rc<Suite>,
    claimed_failures: usize,
    seen_failures: usize,
    cases: usize,
    output: Excerpt,
}

/// A `<skipped>`, `<failure>` or `<error>`. The later in that list outranks the earlier.
#[derive(Default)]
struct Outcome {
    rank: usize,
    kind: String,
    message: String,
}

const RESULTS: [&str; 4] = ["", "skipped", "failure", "error"];

/// Its start tag and properties are in the batch already, from `start` on.
struct OpenCase {
    start: usize,
    aside: Aside,
    outcome: Outcome,
    flaky: Option<String>,
    properties: usize,
    /// A suite's own `<error>`, standing as a case.
    of_suite: bool,
}

impl OpenCase {
    fn new(start: usize, suite: Rc<Suite>, of_suite: bool) -> Self {
        let aside = Aside { suite, ..Aside::default() };
        Self { start, aside, outcome: Outcome::default(), flaky: None, properties: 0, of_suite }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Group,
    Case,
    Result,
    Output,
    SuiteOutput,
    Property,
    /// A wrapper, whose children are read as if it were not there.
    Other,
    Ignored,
}

#[derive(Default)]
pub struct Mender {
    path: Vec<Element>,
    groups: Vec<Group>,
    group_count: usize,
    root: dialect::Root,
    recognised: bool,
    case: Option<OpenCase>,
    result_text: Excerpt,
    output: Excerpt,
    property: (String, Excerpt),
    batch: String,
    asides: Vec<Aside>,
    plain: Parsed,
    gatherer: Gatherer,
    /// For the test that both ways give the same.
    pub has_no_short_cut: bool,
}

fn attribute(xml: &mut String, key: &str, value: &str) {
    // Without an early exit the search is vectorised, and few values need escaping.
    let special = value.bytes().fold(false, |found, byte| found | matches!(byte, b'<' | b'&' | b'"' | ..b' '));
    xml.push(' ');
    xml.push_str(key);
    xml.push_str("=\"");
    if special {
        xml.push_str(&escape(value))
    } else {
        xml.push_str(value)
    }
    xml.push('"');
}

/// junit-parser joins CDATA faithfully in these two elements only, so all text travels in them.
fn text_element(xml: &mut String, tag: &str, text: &str) {
    if !text.is_empty() {
        xml.extend([
            "<",
            tag,
            "><![CDATA[",
            &with_line_feeds(text).replace("]]>", "]]]]><![CDATA[>"),
            "]]></",
            tag,
            ">",
        ]);
    }
}

impl Mender {
    /// `None` when nothing in the file was JUnit.
    pub fn finish(mut self) -> Result<Option<Gatherer>, Fault> {
        // A case that the file's end cut off has no result.
        self.batch.truncate(self.case.as_ref().map_or(usize::MAX, |case| case.start));
        self.flush()?;
        Ok(self.recognised.then_some(self.gatherer))
    }

    fn open_group(&mut self, name: &str, attributes: &Attributes<'_>) {
        if name != "testsuite" {
            self.root = dialect::Root::of(attributes);
        }
        let harness = match self.groups.last().map(|parent| parent.suite.harness) {
            // piglit nests a suite, named after the test, for each test that has subtests.
            Some(Harness::Piglit) => Harness::Piglit,
            _ => dialect::harness(self.root, attributes),
        };
        let device = if harness == Harness::Kernelwatch { attributes.get("device").map(str::to_owned) } else { None };
        let count = |key: &str| number::parse(attributes.text(key)).ok().flatten().unwrap_or(0.0) as usize;
        self.group_count += 1;
        self.groups.push(Group {
            suite: Rc::new(Suite {
                number: self.group_count,
                name: shorten(attributes.text("name"), 1000),
                harness,
                device,
            }),
            claimed_failures: count("failures").saturating_add(count("errors")),
            seen_failures: 0,
            cases: 0,
            output: Excerpt::default(),
        });
    }

    fn close_group(&mut self) -> Result<(), Fault> {
        let Some(Group { suite, claimed_failures: claimed, seen_failures: seen, cases, mut output }) =
            self.groups.pop()
        else {
            return Ok(());
        };
        let output = output.finish();
        if !output.is_empty() {
            self.flush()?;
            self.gatherer.add_suite_output(&suite, cases, &output)?;
        }
        // Catch2 counts assertions, of which a case can have many.
        let lacking = if suite.harness == Harness::Catch2 { seen == 0 && claimed > 0 } else { claimed > seen };
        if lacking {
            let name = &suite.name;
            self.gatherer.report.problem(format!(
                "the header of {name:?} counts {claimed} failures and errors, but its cases show {seen}"
            ));
        }
        match self.groups.last_mut() {
            Some(parent) => parent.seen_failures = parent.seen_failures.saturating_add(seen.max(claimed)),
            None => self.root = dialect::Root::default(),
        }
        Ok(())
    }

    fn open_case(&mut self, attributes: Option<&Attributes<'_>>) -> Result<(), Fault> {
        let suite = self.groups.last().map(|group| group.suite.clone()).unwrap_or_default();
        if let Some(group) = self.groups.last_mut() {
            group.cases += 1;
        }
        let mut case = OpenCase::new(self.batch.len(), suite, attributes.is_none());
        if self.batch.is_empty() {
            self.batch.push_str("<testsuite>");
        }
        self.batch.push_str("<testcase");
        if let Some(attributes) = attributes {
            for key in ["name", "classname", "file"] {
                match attributes.get(key) {
                    Some(long) if long.len() > limits::TEST_ID_BYTES && key != "file" => {
                        return Err(Limit::TestId.into());
                    }
                    Some(class) if key == "classname" => case.aside.class = Some(class.to_owned()),
                    Some(value) if value.len() <= limits::TEST_ID_BYTES => attribute(&mut self.batch, key, value),
                    _ => {}
                }
            }
            if let Ok(line) = attributes.text("line").trim().parse::<u32>() {
                attribute(&mut self.batch, "line", &line.to_string());
            }
            case.aside.seconds = seconds(attributes);
            case.aside.declared = dialect::declared_status(case.aside.suite.harness, attributes);
        }
        self.case = Some(case);
        Ok(())
    }

    fn open_result(&mut self, rank: usize, attributes: &Attributes<'_>) -> Element {
        let Some(case) = &mut self.case else { return Element::Ignored };
        let message = attributes.text("message");
        case.aside.may_fail |= rank == 1 && message == MAY_FAIL;
        let is_further_failure = rank > 1 && case.outcome.rank > 1;
        if is_further_failure {
            if pytest::only_counts_subtests(message) {
                return Element::Ignored;
            }
            // These two write an element for each assertion, whose text repeats the message.
            if !matches!(case.aside.suite.harness, Harness::GoogleTest | Harness::Catch2) {
                self.result_text.push(format!("\n{}\n{message}", parts::heading(RESULTS[rank])));
            }
            self.result_text.push("\n");
            if rank > case.outcome.rank {
                (case.outcome.rank, case.outcome.kind) = (rank, shorten(attributes.text("type"), 200));
            }
        } else if rank > case.outcome.rank {
            self.result_text = Excerpt::default();
            case.outcome = Outcome { rank, kind: shorten(attributes.text("type"), 200), message: excerpt(message) };
        } else if rank < case.outcome.rank {
            return Element::Ignored;
        } else {
            self.result_text.push("\n");
        }
        Element::Result
    }

    fn count_failure(&mut self) {
        if let Some(group) = self.groups.last_mut() {
            group.seen_failures = group.seen_failures.saturating_add(1);
        }
    }

    fn close_property(&mut self) {
        let value = self.property.1.finish();
        let Some(case) = self.case.as_mut().filter(|case| case.properties < PROPERTIES) else { return };
        // Only numbers are used, and they are short.
        if (1..=200).contains(&self.property.0.len()) && value.len() <= 64 {
            self.batch.push_str(if case.properties == 0 { "><properties><property" } else { "<property" });
            attribute(&mut self.batch, "name", &self.property.0);
            attribute(&mut self.batch, "value", &value);
            self.batch.push_str("/>");
            case.properties += 1;
        }
    }

    fn close_case(&mut self) -> Result<(), Fault> {
        let Some(mut case) = self.case.take() else { return Ok(()) };
        if case.outcome.rank < 2 && case.aside.declared.is_some_and(|status| status.is_red()) {
            self.count_failure();
        }
        let xml = &mut self.batch;
        let children = xml.len() + 1;
        xml.push_str(if case.properties > 0 { "</properties>" } else { ">" });
        if let Some(message) = &case.flaky {
            xml.push_str("<flakyFailure");
            attribute(xml, "message", message);
            xml.push_str("/>");
        }
        if case.outcome.rank > 0 {
            xml.extend(["<", RESULTS[case.outcome.rank]]);
            if !case.outcome.kind.is_empty() {
                attribute(xml, "type", &case.outcome.kind);
            }
            attribute(xml, "message", &with_line_feeds(&case.outcome.message));
            xml.push_str("/>");
        }
        text_element(xml, "system-err", &self.result_text.finish());
        let output = self.output.finish();
        case.aside.findings = Findings::of(&output);
        if case.outcome.rank > 0 || case.aside.declared.is_some() {
            text_element(xml, "system-out", &output);
        }
        if xml.len() == children {
            xml.insert(children - 1, '/');
        } else {
            xml.push_str("</testcase>");
        }
        self.asides.push(case.aside);
        if self.batch.len() > BATCH_BYTES || self.asides.len() == BATCH_CASES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Fault> {
        if self.asides.is_empty() {
            return Ok(());
        }
        self.batch.push_str("</testsuite>");
        let parsed =
            junit_parser::from_reader(self.batch.as_bytes()).map_err(|error| Fault::Unreadable(error.to_string()))?;
        for (case, aside) in parsed.suites.iter().flat_map(|suite| &suite.cases).zip(self.asides.drain(..)) {
            self.gatherer.add(case, &aside)?;
        }
        self.batch.clear();
        Ok(())
    }

    fn open_in_case(&mut self, name: &str, attributes: &Attributes<'_>) -> Result<Element, Fault> {
        Ok(match name {
            "skipped" => self.open_result(1, attributes),
            "failure" | "error" => {
                self.count_failure();
                self.open_result(if name == "error" { 3 } else { 2 }, attributes)
            }
            "flakyFailure" | "flakyError" | "rerunFailure" | "rerunError" => {
                self.count_failure();
                let case = self.case.as_mut();
                case.into_iter()
                    .for_each(|case| _ = case.flaky.get_or_insert_with(|| excerpt(attributes.text("message"))));
                Element::Ignored
            }
            "system-out" | "system-err" => {
                self.output.push("\n");
                Element::Output
            }
            "property" => {
                self.property.0 = attributes.text("name").to_owned();
                self.property.1.push(attributes.text("value"));
                Element::Property
            }
            // A subtest: what came before it is its parent's own result.
            "testcase" => {
                self.close_case()?;
                self.open_case(Some(attributes))?;
                Element::Case
            }
            _ => Element::Other,
        })
    }

    fn open_in_suite(&mut self, name: &str, attributes: &Attributes<'_>) -> Result<Element, Fault> {
        let harness = self.groups.last().map(|group| group.suite.harness);
        let report = &mut self.gatherer.report;
        match (name, harness) {
            ("testsuites" | "testrun" | "testsuite", _) => {
                self.open_group(name, attributes);
                return Ok(Element::Group);
            }
            ("testcase", _) => {
                self.open_case(Some(attributes))?;
                return Ok(Element::Case);
            }
            ("error", Some(Harness::Kernelwatch)) => {
                report.problem(attributes.text("message"));
                self.count_failure();
            }
            ("failure" | "error", Some(_)) => {
                self.open_case(None)?;
                return self.open_in_case(name, attributes);
            }
            // Catch2 records its test filter so, and `read --junit` follows it.
            ("property", Some(Harness::Catch2 | Harness::Kernelwatch)) => {
                report.filtered |= attributes.text("name") == "filters"
            }
            ("system-out" | "system-err", _) => {
                self.groups.last_mut().into_iter().for_each(|group| group.output.push("\n"));
                return Ok(Element::SuiteOutput);
            }
            _ => {}
        }
        Ok(Element::Other)
    }
}

impl Visitor for Mender {
    fn take_elements(&mut self, ahead: &[u8]) -> Result<usize, Fault> {
        let is_in_group = self.path.last() == Some(&Element::Group) && self.path.len() + 2 < limits::XML_DEPTH;
        if !is_in_group || self.case.is_some() || self.has_no_short_cut || !ahead.starts_with(b"<testcase") {
            return Ok(0);
        }
        // So no id in it is too long.
        let ahead = &ahead[..ahead.len().min(limits::TEST_ID_BYTES)];
        let text = str::from_utf8(ahead).or_else(|cut| str::from_utf8(&ahead[..cut.valid_up_to()])).unwrap_or_default();
        let (mut rest, mut plain) = (text, PlainCase::default());
        while let Some(after) = plain.read(rest) {
            self.flush()?;
            let Some(group) = self.groups.last_mut() else { break };
            let (case, aside) = self.plain.fill(&plain, &group.suite);
            group.cases += 1;
            group.seen_failures =
                group.seen_failures.saturating_add(usize::from(aside.declared.is_some_and(|status| status.is_red())));
            self.gatherer.add(case, aside)?;
            rest = after;
        }
        Ok(text.len() - rest.len())
    }

    fn open(&mut self, name: &str, attributes: &Attributes<'_>) -> Result<(), Fault> {
        let element = match self.path.last() {
            // Markup inside a message is part of the message.
            Some(inside @ (Element::Result | Element::Output | Element::SuiteOutput | Element::Ignored)) => *inside,
            Some(Element::Property) => Element::Ignored,
            _ if self.case.is_some() => self.open_in_case(name, attributes)?,
            _ => self.open_in_suite(name, attributes)?,
        };
        self.recognised |= matches!(element, Element::Group | Element::Case);
        self.path.push(element);
        Ok(())
    }

    fn close(&mut self) -> Result<(), Fault> {
        match self.path.pop() {
            Some(Element::Group) => self.close_group()?,
            Some(Element::Case) => self.close_case()?,
            Some(Element::Property) => self.close_property(),
            Some(Element::Result)
                if self.path.last() != Some(&Element::Result)
                    && self.case.as_ref().is_some_and(|case| case.of_suite) =>
            {
                self.close_case()?;
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self) -> Option<&mut Excerpt> {
        match self.path.last()? {
            Element::Result => Some(&mut self.result_text),
            Element::Output => Some(&mut self.output),
            Element::SuiteOutput => Some(&mut self.groups.last_mut()?.output),
            Element::Property => Some(&mut self.property.1),
            _ => None,
        }
    }
}
