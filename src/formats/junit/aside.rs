//! What is known of a case that junit-parser has no field for.

use crate::formats::Harness;
use crate::formats::sanitizer::Findings;
use std::rc::Rc;

#[derive(Debug, Default)]
pub struct Suite {
    /// Tells one `<testsuite>` element from another.
    pub number: usize,
    pub name: String,
    pub harness: Harness,
    pub device: Option<String>,
}

pub const MAY_FAIL: &str = "TEST_CASE tagged with !mayfail";

#[derive(Debug, Default)]
pub struct Aside {
    pub suite: Rc<Suite>,
    /// The longest part of a case. junit-parser would copy it three times, for a joined name that no harness takes.
    pub class: Option<String>,
    /// What the `status` and `result` attributes say of a case with no result element.
    pub declared: Option<crate::model::Status>,
    /// junit-parser refuses `1,5` and `2s`, and takes no time for zero.
    pub seconds: Option<f32>,
    /// Catch2's mark on a failure that was expected.
    pub may_fail: bool,
    /// The sanitizers' reports in its output.
    pub findings: Findings,
}
