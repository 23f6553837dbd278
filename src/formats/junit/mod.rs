//! JUnit XML. `mend` streams the file into small, regular batches, junit-parser turns those into
//! cases, and `dialect` says what each case means for the harness that wrote it. `plain` is a short cut past
//! the first two.

mod aside;
mod dialect;
mod gather;
mod mend;
mod plain;
mod status;
#[cfg(test)]
mod tests;
mod write;

pub use write::write;

use super::input::Input;
use super::{Fault, Harness, xml};
use crate::model::Report;
use mend::Mender;

pub fn read(input: &mut Input<'_>) -> Result<(Harness, Report), Fault> {
    read_with(Mender::default(), input)
}

fn read_with(mut mender: Mender, input: &mut Input<'_>) -> Result<(Harness, Report), Fault> {
    let cut = xml::walk(input, &mut mender)?;
    let Some(mut cases) = mender.finish()? else {
        let why = cut.unwrap_or_else(|| "it has no <testsuites>, <testsuite> or <testcase>".to_owned());
        return Err(Fault::Unreadable(format!("not a JUnit report: {why}")));
    };
    cases.report.problems.splice(..0, cut);
    cases.finish()
}
