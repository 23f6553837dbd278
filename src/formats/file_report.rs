//! The kinds of file, and what one of them says.

use super::Harness;
use crate::model::Report;

/// What `--format` names. Where a harness has several kinds of output, content still tells which.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Junit,
    Lit,
    BackendOps,
    OpenclCts,
    Deqp,
    PassFail,
    Hecbench,
    Pytest,
    Meson,
    Catch2,
    Ctest,
    Gtest,
    Unittest,
    Julia,
    Benchdnn,
    Clblast,
    Magma,
    Igt,
    NcclTests,
    GoogleBenchmark,
    PytestBenchmark,
    Nvbench,
    LlamaBench,
    /// Those of the settings' `[[read.harness]]`.
    Custom,
}

/// How much a kind of file can tell, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Junit,
    Console,
    Failures,
    Results,
    /// The best timings, and no word of how a test ended.
    Timings,
}

pub struct FileReport {
    pub harness: Harness,
    pub source: Source,
    pub report: Report,
}
