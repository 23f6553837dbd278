//! Most cases are one empty element, or have a bare `<skipped/>`, and need no parser. Any doubt leaves a case to one.

use super::aside::{Aside, MAY_FAIL, Suite};
use super::dialect;
use crate::formats::number;
use crate::formats::xml::Attributes;
use crate::model::text::shorten;
use junit_parser::{TestCase, TestSkipped, TestStatus};
use std::rc::Rc;

/// A case with no text, entities or carriage returns in it.
#[derive(Default)]
pub struct PlainCase<'a> {
    attributes: Attributes<'a>,
    is_skipped: bool,
    skip: Attributes<'a>,
}

impl<'a> PlainCase<'a> {
    /// Becomes the case that `text` starts with, and returns what follows that.
    pub fn read(&mut self, text: &'a str) -> Option<&'a str> {
        let rest = attributes(text.trim_ascii_start().strip_prefix("<testcase")?, &mut self.attributes)?;
        self.is_skipped = false;
        if let Some(rest) = rest.strip_prefix("/>") {
            return Some(rest);
        }
        let mut rest = rest.strip_prefix('>')?.trim_ascii_start();
        if let Some(skip) = rest.strip_prefix("<skipped") {
            self.is_skipped = true;
            rest = attributes(skip, &mut self.skip)?.strip_prefix("/>")?.trim_ascii_start();
        }
        rest.strip_prefix("</testcase>")
    }
}

/// What the long way would make of a plain case. One is filled again and again, to keep its strings.
#[derive(Default)]
pub struct Parsed(TestCase, Aside);

impl Parsed {
    pub fn fill(
        &mut self,
        PlainCase { attributes, is_skipped, skip }: &PlainCase<'_>,
        suite: &Rc<Suite>,
    ) -> (&TestCase, &Aside) {
        let Self(case, aside) = self;
        let set = |field: &mut Option<String>, key: &str| match attributes.get(key) {
            Some(value) => value.clone_into(field.get_or_insert_default()),
            None => *field = None,
        };
        attributes.text("name").clone_into(&mut case.original_name);
        set(&mut aside.class, "classname");
        set(&mut case.file, "file");
        case.line = attributes.get("line").and_then(|line| line.trim().parse::<u32>().ok()).map(u64::from);
        case.status = match is_skipped {
            true => TestStatus::Skipped(TestSkipped {
                message: skip.text("message").to_owned(),
                skipped_type: shorten(skip.text("type"), 200),
                text: String::new(),
            }),
            false => TestStatus::Success,
        };
        aside.suite = suite.clone();
        aside.seconds = seconds(attributes);
        aside.declared = dialect::declared_status(suite.harness, attributes);
        aside.may_fail = *is_skipped && skip.text("message") == MAY_FAIL;
        (case, aside)
    }
}

pub fn seconds(case: &Attributes<'_>) -> Option<f32> {
    let time = case.get("time")?;
    time.parse::<f64>().map(|seconds| seconds as f32).ok().or_else(|| number::seconds(time))
}

/// Reads each ` key="value"`, and returns the text from where the tag ends.
fn attributes<'a>(mut text: &'a str, into: &mut Attributes<'a>) -> Option<&'a str> {
    into.clear();
    while let Some(rest) = text.strip_prefix(' ') {
        let (key, rest) = rest.split_at(rest.bytes().position(|byte| !byte.is_ascii_lowercase())?);
        text = rest;
        if !key.is_empty() {
            let quoted = rest.strip_prefix("=\"")?;
            let (value, rest) = quoted.split_at(memchr::memchr3(b'"', b'&', b'\r', quoted.as_bytes())?);
            text = rest.strip_prefix('"')?;
            into.push(key, value);
        }
    }
    Some(text)
}
