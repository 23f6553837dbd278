//! The tools that write reports.

use crate::model::Selector;
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harness {
    #[default]
    Other,
    Kernelwatch,
    Lit,
    Pytest,
    GoogleTest,
    CTest,
    Catch2,
    Meson,
    Nextest,
    Piglit,
    Deqp,
    /// A dEQP binary by itself, without deqp-runner and its expectations.
    DeqpBinary,
    Unittest,
    BackendOps,
    OpenclCts,
    PassFail,
    Julia,
    GoogleBenchmark,
    Nvbench,
    LlamaBench,
    /// One that patterns describe.
    Table,
    /// A log with no tests, only a sanitizer's output.
    Sanitizer,
}

impl Harness {
    /// What a name has in common between a harness's formats; JUnit flattens some of its punctuation.
    pub fn key(self, id: &str) -> String {
        match self {
            Self::Lit => {
                let (folder, name) = id.rsplit_once('/').unwrap_or(("", id));
                format!("{}/{name}", folder.replace('.', "_"))
            }
            Self::Pytest => {
                let (path, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
                path.trim_end_matches(".py").replace(".py::", ".").replace("::", ".").replace(['/', '\\'], ".")
                    + parameters
            }
            _ => id.to_owned(),
        }
    }

    /// How it can be told to run only some tests.
    pub fn selector(self) -> Option<Selector> {
        Some(match self {
            Self::Pytest => Selector::Pytest,
            Self::GoogleTest => Selector::GoogleTest,
            Self::CTest => Selector::Ctest,
            Self::Lit => Selector::Lit,
            Self::BackendOps => Selector::BackendOps,
            Self::DeqpBinary => Selector::Deqp,
            Self::Deqp => Selector::DeqpRunner,
            Self::OpenclCts => Selector::OpenclCts,
            Self::GoogleBenchmark => Selector::GoogleBenchmark,
            Self::Nvbench => Selector::Nvbench,
            _ => return None,
        })
    }

    /// What the harness's JUnit loses, and what keeps it.
    pub fn junit_loss(self) -> Option<&'static str> {
        Some(match self {
            Self::Lit => {
                "lit's JUnit shows XFAIL and FLAKYPASS as passes; add the file from `-o results.json` to keep them"
            }
            Self::Pytest => {
                "pytest's JUnit shows a non-strict XPASS as a pass; set `-o xfail_strict=true`, or add the output of `-rA`"
            }
            Self::CTest => {
                "CTest's JUnit shows a WILL_FAIL test's XFAIL as a pass and its XPASS as a failure; \
                 use an [[expect]] entry in .github/kernelwatch.toml instead to keep them"
            }
            Self::Catch2 => {
                "Catch2's JUnit shows the XPASS of a [!shouldfail] test as a pass; add the report from `-r xml`"
            }
            Self::Meson => {
                "Meson's JUnit shows XFAIL as a pass, and older versions also XPASS and timeouts; add meson-logs/testlog.json"
            }
            Self::Deqp => "deqp-runner's JUnit shows XFAIL, skips and flakes as passes; use results.csv to keep them",
            _ => return None,
        })
    }
}
