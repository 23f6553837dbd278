//! Tells a harness to run only some tests. A filter may let more through than it is given, and never fewer.

use crate::model::Case;
use crate::model::benchmark_id::{self, GGML_PERF};
use crate::model::pattern::Pattern;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

/// With more, a filter saves little and can pass the limit of an argument.
pub const MOST_FILTERED_TESTS: usize = 200;

patterns! {
    /// What only a shell can make sense of.
    SHELL_SYNTAX = r#"[\n;&|<>()$`*?~\[\]{}#!\\]"#;
    QUOTED = r"'[^']*'";
    /// What pytest's `-k` takes as one word.
    KEYWORD = r"^[\w:+.\[\]/-]+";
    ASSIGNMENT = r"^\w+=";
    GTEST_CASE = r"^[A-Za-z_][\w/]*\.[A-Za-z_][\w/]*$";
    PYTEST_CASE = r"^\S+\.py::";
    GGML_CASE = r"^(?:\w+: )?[A-Z][A-Z0-9_]*\(\S*\)(?: perf)?$";
    /// A filter of the user's that may choose among benchmarks with one id, by how they are measured.
    FILTER_BY_METHOD = r"^(?:--benchmark_filter|BENCHMARK_FILTER)=.*(?:time|real|manual|process|iter|repeat|\$)";
    /// A word that shows that the flags after it go to a script, and not to the harness.
    SCRIPT = r"\.(?:sh|bash|py|pl|bat|cmd|ps1)$|\s";
}

static INNER_CASES: [(&Pattern, Selector); 3] =
    [(&GTEST_CASE, Selector::GoogleTest), (&PYTEST_CASE, Selector::Pytest), (&GGML_CASE, Selector::BackendOps)];

/// A harness's way of choosing tests. It is stored with runs, by these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selector {
    Pytest,
    GoogleTest,
    Ctest,
    Lit,
    BackendOps,
    Deqp,
    DeqpRunner,
    OpenclCts,
    Canary,
    GoogleBenchmark,
    Nvbench,
}

/// A command that runs only some tests.
#[derive(Debug, PartialEq)]
pub struct Selection {
    pub command: Vec<String>,
    pub variable: Option<(&'static str, String)>,
}

/// The command itself, if `command` only has a shell start it.
pub fn plain_command(command: &[String]) -> Vec<String> {
    let is_shell = |program: &String| matches!(stem(program), "bash" | "sh");
    let script = match command {
        [shell, .., flag, script] if is_shell(shell) && flag.starts_with('-') && flag.ends_with('c') => {
            Some(script.trim())
        }
        _ => None,
    };
    let is_plain = |script: &&str| !SHELL_SYNTAX.is_match(&QUOTED.replace_all(script, ""));
    let words = script.filter(is_plain).and_then(shlex::split).unwrap_or_default();
    match words.iter().position(|word| !ASSIGNMENT.is_match(word)) {
        Some(at) if ["cd", "source", ".", "exec", "exit"].contains(&words[at].as_str()) => command.to_vec(),
        Some(0) => words,
        Some(_) => [vec!["env".to_owned()], words].concat(),
        None => command.to_vec(),
    }
}

fn stem(word: &str) -> &str {
    Path::new(word).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn any_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    // In an ECMAScript pattern, `-` may not be escaped.
    let escaped = BTreeSet::from_iter(texts).into_iter().map(|text| regex::escape(text).replace("\\-", "-"));
    match &Vec::from_iter(escaped)[..] {
        [only] => format!("^{only}$"),
        several => format!("^({})$", several.join("|")),
    }
}

/// Whether a command has pytest run only some of a test's cases, which its JUnit does not tell.
pub fn picks_pytest_cases(command: &str) -> bool {
    let words = plain_command(&shlex::split(command).unwrap_or_default());
    let picks = |word: &String| {
        ["-k", "--deselect", "--lf", "--last-failed"].iter().any(|flag| word.starts_with(flag))
            || (word.contains("::") && word.ends_with(']'))
    };
    matches!(Selector::started_by(&words, None), Some((at, Selector::Pytest)) if words[at..].iter().any(picks))
}

impl Selector {
    /// The harness that a command starts, perhaps through `env`, `timeout` or an interpreter, and its word's place.
    fn started_by(command: &[String], reported: Option<Self>) -> Option<(usize, Self)> {
        let named = command.iter().enumerate().find_map(|(at, word)| {
            let selector = match stem(word) {
                _ if word.contains(char::is_whitespace) || word.starts_with('-') || ASSIGNMENT.is_match(word) => {
                    return None;
                }
                "pytest" => Self::Pytest,
                "ctest" => Self::Ctest,
                "lit" | "llvm-lit" => Self::Lit,
                "test-backend-ops" => Self::BackendOps,
                "deqp-runner" => Self::DeqpRunner,
                name if name.starts_with("deqp-") || name == "glcts" => Self::Deqp,
                "kernelwatch" if command.get(at + 1).is_some_and(|next| next == "canary") => {
                    return Some((at, Self::Canary));
                }
                name if name.starts_with("test_") && !word.ends_with(".sh") && reported == Some(Self::OpenclCts) => {
                    Self::OpenclCts
                }
                _ => return None,
            };
            // A later word can be a folder or a target that only has such a name.
            (at == 0 || reported.is_none_or(|reported| reported == selector)).then_some((at, selector))
        });
        // These are libraries, so only a flag shows that the command is one of their programs.
        let flagged =
            |flag: &str, selector: Self| Some((command.iter().position(|word| word.starts_with(flag))?, selector));
        named.or_else(|| match reported {
            Some(Self::GoogleBenchmark) => flagged("--benchmark_", Self::GoogleBenchmark),
            Some(Self::Nvbench) => flagged("--json", Self::Nvbench)
                .filter(|(at, _)| !command[..*at].iter().any(|word| SCRIPT.is_match(word))),
            Some(_) => flagged("--gtest_", Self::GoogleTest),
            None => flagged("--gtest_", Self::GoogleTest).or_else(|| flagged("--benchmark_", Self::GoogleBenchmark)),
        })
    }

    /// Whether our filter could run something that the command's own keeps out.
    fn would_widen(self, command: &[String]) -> bool {
        match self {
            // The last filter wins, and ours cannot say "and".
            Self::GoogleBenchmark => command.iter().any(|word| FILTER_BY_METHOD.is_match(word)),
            // Each `-b` adds a benchmark, and takes the options that follow it.
            Self::Nvbench => command.iter().any(|word| word == "-b" || word == "--benchmark"),
            _ => false,
        }
    }

    /// An inner case's outer test, its own harness, and its id there, where its shape tells them.
    pub fn of_inner_case(id: &str) -> Option<(&str, Self, &str)> {
        let (outer, case) = id.split_once(": ")?;
        let (_, selector) = INNER_CASES.iter().find(|(shape, _)| shape.is_match(case))?;
        Some((outer, *selector, case))
    }

    /// What a person would type, where a run has not recorded its command.
    pub fn usual_program(self) -> Option<&'static str> {
        match self {
            Self::Pytest => Some("pytest"),
            Self::Ctest => Some("ctest"),
            Self::BackendOps => Some("test-backend-ops"),
            Self::GoogleTest
            | Self::Lit
            | Self::Deqp
            | Self::DeqpRunner
            | Self::OpenclCts
            | Self::Canary
            | Self::GoogleBenchmark
            | Self::Nvbench => None,
        }
    }

    /// `None` where the harness cannot be told of these tests.
    fn arguments<'t>(self, tests: &[&'t str]) -> Option<Vec<String>> {
        let each = || tests.iter().copied();
        Some(match self {
            Self::Pytest => {
                let keyword = |id: &'_ str| {
                    Some(
                        KEYWORD
                            .find(id[..id.find('[').unwrap_or(id.len())].rfind("::").map(|at| &id[at + 2..])?)?
                            .as_str()
                            .to_owned(),
                    )
                };
                vec![
                    "-k".to_owned(),
                    Vec::from_iter(each().map(keyword).collect::<Option<BTreeSet<String>>>()?).join(" or "),
                ]
            }
            Self::GoogleTest => {
                // A failed set-up is reported under its suite's name.
                let pattern = |id: &str| {
                    id.split_once(' ').map_or(id.replace([':', '-'], "?"), |(suite, _)| {
                        format!("{}.*", suite.replace([':', '-'], "?"))
                    })
                };
                vec![format!("--gtest_filter={}", Vec::from_iter(each().map(pattern)).join(":"))]
            }
            Self::Ctest => {
                let outer = |id: &'t str| Self::of_inner_case(id).map(|(outer, ..)| outer);
                let candidates =
                    |id: &'t str| outer(id).map_or_else(|| Case::outer_ids(id).chain([id]).collect(), |own| vec![own]);
                vec!["-R".to_owned(), any_of(each().flat_map(candidates))]
            }
            // lit's XML has `_` for a dot in a folder's name.
            Self::Lit => vec![format!("--filter={}", any_of(each()).replace('_', "[._]"))],
            Self::BackendOps => {
                let (operations, parameters): (BTreeSet<&str>, Vec<&str>) = each()
                    .map(|id| id.trim_end_matches(GGML_PERF).strip_suffix(')')?.split_once('('))
                    .collect::<Option<Vec<(&str, &str)>>>()?
                    .into_iter()
                    .unzip();
                let mode: Option<String> = each().all(|id| id.ends_with(GGML_PERF)).then(|| "perf".to_owned());
                let filter =
                    ["-o".to_owned(), Vec::from_iter(operations).join(","), "-p".to_owned(), any_of(parameters)];
                mode.into_iter().chain(filter).collect()
            }
            Self::Deqp => vec![format!("--deqp-case={}", tests.join(","))],
            Self::DeqpRunner => vec![format!("--include-tests={}", any_of(each()))],
            Self::OpenclCts => each().map(|id| (!id.starts_with('-')).then(|| id.to_owned())).collect::<Option<_>>()?,
            Self::Canary => each().map(|id| format!("--only={id}")).collect(),
            Self::GoogleBenchmark => vec![format!("--benchmark_filter={}", benchmark_id::google_pattern(tests))],
            Self::Nvbench => {
                let benchmarks: BTreeSet<&str> = each().map(benchmark_id::nvbench_benchmark).collect::<Option<_>>()?;
                benchmarks.into_iter().flat_map(|name| ["-b", name]).map(str::to_owned).collect()
            }
        })
    }

    /// For a harness that a script starts.
    fn variable(self, tests: &[&str]) -> Option<(&'static str, String)> {
        let arguments = self.arguments(tests)?;
        let value = || Some(arguments[0].split_once('=')?.1.to_owned());
        match self {
            Self::Pytest => Some(("PYTEST_ADDOPTS", shlex::try_join(arguments.iter().map(String::as_str)).ok()?)),
            Self::GoogleTest => Some(("GTEST_FILTER", value()?)),
            Self::Lit => Some(("LIT_FILTER", value()?)),
            Self::GoogleBenchmark => Some(("BENCHMARK_FILTER", value()?)),
            Self::Ctest
            | Self::BackendOps
            | Self::Deqp
            | Self::DeqpRunner
            | Self::OpenclCts
            | Self::Canary
            | Self::Nvbench => None,
        }
    }
}

impl Selection {
    /// The narrowest command for one test. Trials take `of`: a case can need the ones before it in its binary.
    pub fn of_one(command: &[String], reported: Option<Selector>, test: &str) -> Option<Self> {
        let (test, mut words) = (Case::reported_id(test), plain_command(command));
        let ctest = Selector::started_by(&words, reported).filter(|(_, selector)| *selector == Selector::Ctest);
        let inner =
            if ctest.is_some() || reported == Some(Selector::Ctest) { Selector::of_inner_case(test) } else { None };
        match inner {
            // ctest passes no arguments on, and ggml has no variable for them. Its binaries are built into `bin`.
            Some((outer, Selector::BackendOps, case)) => {
                let folder = words.windows(2).find(|pair| pair[0] == "--test-dir").map_or(".", |pair| &pair[1]);
                let program = format!("{}/bin/{outer}", folder.trim_end_matches('/'));
                let (backend, case) = case.split_once(": ").map_or((None, case), |(name, case)| (Some(name), case));
                words.truncate(ctest.map_or(0, |(at, _)| at));
                words.extend(
                    [program].into_iter().chain(backend.into_iter().flat_map(|name| ["-b", name]).map(str::to_owned)),
                );
                words.extend(Selector::BackendOps.arguments(&[case])?);
                Some(Self { command: words, variable: None })
            }
            Some((_, harness, case)) => {
                let command = Self::of(command, reported, &[test]).map_or(words, |outer| outer.command);
                Some(Self { command, variable: harness.variable(&[case]) })
            }
            None => Self::of(command, reported, &[test]),
        }
    }

    /// `reported` is the harness that wrote the command's reports. `None` if the command must run as it is.
    pub fn of(command: &[String], reported: Option<Selector>, tests: &[&str]) -> Option<Self> {
        if tests.is_empty() || tests.len() > MOST_FILTERED_TESTS || tests.contains(&Case::HARNESS) {
            return None;
        }
        let tests = Vec::from_iter(tests.iter().map(|id| Case::reported_id(id)));
        let mut words = plain_command(command);
        let Some((program, selector)) = Selector::started_by(&words, reported) else {
            return Some(Self { command: words, variable: Some(reported?.variable(&tests)?) });
        };
        if selector.would_widen(&words) {
            return None;
        }
        if selector == Selector::Deqp {
            words.retain(|word| !(word.starts_with("--deqp-case") && word.contains('=')));
        }
        let end = words.iter().skip(program).position(|word| word == "--").map_or(words.len(), |at| program + at);
        // The conformance tests take their device from the last arguments.
        let at = if selector == Selector::OpenclCts { program + 1 } else { end };
        let mut arguments = selector.arguments(&tests)?;
        // The mode is only for a command that names none.
        if selector == Selector::BackendOps && words[program..end].iter().any(|word| word == "perf" || word == "test") {
            arguments.retain(|word| word != "perf");
        }
        // The last `-k` wins, and the user's may keep out a case that crashes.
        if let Some([_, own]) =
            words[program..end].windows(2).rfind(|pair| selector == Selector::Pytest && pair[0] == "-k")
        {
            arguments[1] = format!("({own}) and ({})", arguments[1]);
        }
        words.splice(at..at, arguments);
        Some(Self { command: words, variable: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(command: &str, reported: Option<Selector>, tests: &[&str]) -> String {
        let Some(selection) = Selection::of(&shlex::split(command).unwrap(), reported, tests) else {
            return "all".into();
        };
        let variable = selection.variable.map(|(name, value)| format!("{name}={value} | "));
        variable.unwrap_or_default() + &selection.command.join(" | ")
    }

    #[test]
    fn each_harness_gets_its_own_filter() {
        for (command, reported, tests, expected) in [
            (
                "python -m pytest t",
                None,
                &["t/a.py::T::test_x[f16-a::b]", "b.py::test_y[a b] #2"][..],
                "python | -m | pytest | t | -k | test_x[f16-a::b] or test_y[a",
            ),
            (
                "./k --gtest_output=xml",
                None,
                &["A.B", "P/C.D/0"],
                "./k | --gtest_output=xml | --gtest_filter=A.B:P/C.D/0",
            ),
            ("pytest -k 'not f8'", None, &["a.py::test_x"], "pytest | -k | not f8 | -k | (not f8) and (test_x)"),
            ("./k", Some(Selector::GoogleTest), &["Queue (unnamed)"], "GTEST_FILTER=Queue.* | ./k"),
            ("ctest -V", None, &["a.b: Gemm.Tile"], r"ctest | -V | -R | ^a\.b$"),
            ("ctest", None, &["my-op: big"], "ctest | -R | ^(my-op|my-op: big)$"),
            ("sh -c 'GPU=1 ctest'", None, &["a"], "env | GPU=1 | ctest | -R | ^a$"),
            ("bin/llvm-lit t", None, &["S :: v1_2/a.c"], r"bin/llvm-lit | t | --filter=^S :: v1[._]2/a\.c$"),
            ("ninja check", Some(Selector::Lit), &["S :: a.c"], r"LIT_FILTER=^S :: a\.c$ | ninja | check"),
            (
                "bin/test-backend-ops test",
                None,
                &["EXP(ne=[1,-2])"],
                r"bin/test-backend-ops | test | -o | EXP | -p | ^ne=\[1,-2\]$",
            ),
            ("./deqp-vk --deqp-caselist-file=all.txt", None, &["dEQP-VK.a"], "./deqp-vk | --deqp-case=dEQP-VK.a"),
            ("deqp-runner run -- --x", None, &["a.b"], r"deqp-runner | run | --include-tests=^a\.b$ | -- | --x"),
            ("./test_basic id0", Some(Selector::OpenclCts), &["fpmath"], "./test_basic | fpmath | id0"),
            ("kernelwatch canary", None, &["math/tanh(f32)"], "kernelwatch | canary | --only=math/tanh(f32)"),
            ("./run.sh", None, &["a"], "all"),
            ("pytest", None, &["(harness)"], "all"),
        ] {
            assert_eq!(selected(command, reported, tests), expected);
        }
    }

    #[test]
    fn a_google_benchmark_is_found_however_it_is_measured() {
        let reported = Some(Selector::GoogleBenchmark);
        let ids = ["gemm<float[2]>/64", "sum/iterations:1/real_time", "scan/threads:2"];
        let filter: String = selected("./b --benchmark_filter=-slow", reported, &ids);
        let pattern: &str = filter.strip_prefix("./b | --benchmark_filter=-slow | --benchmark_filter=").unwrap();
        assert_eq!(selected("./run.sh", reported, &ids), format!("BENCHMARK_FILTER={pattern} | ./run.sh"));
        // POSIX does not allow `\]`.
        assert!(pattern.starts_with(r"^(gemm<float\[2]>/64|sum)("), "{pattern}");
        let runs = |name: &str| regex::Regex::new(pattern).unwrap().is_match(name);
        assert!(
            ["gemm<float[2]>/64/min_time:0.500", "sum/repeats:3", "scan/manual_time/threads:2"].into_iter().all(runs)
        );
        assert!(!["gemm<float[2]>/640", "sum/8", "scan", "scan/threads:20"].into_iter().any(runs));
        assert_eq!(selected("./b --benchmark_filter=manual_time", reported, &ids), "all");
    }

    #[test]
    fn other_benchmarks_are_filtered_where_that_is_safe() {
        let (nvbench, states) = (Some(Selector::Nvbench), &["scan [T=F32]", "scan [T=F16]", "plan"][..]);
        for (command, reported, tests, expected) in [
            ("./b --json r.json", nvbench, states, "./b | --json | r.json | -b | plan | -b | scan"),
            ("./b --json r.json -b scan -a T=F32", nvbench, states, "all"),
            ("./run.sh --json r.json", nvbench, states, "all"),
            ("./b --json r.json", nvbench, &["2d_copy"], "all"),
            ("test-backend-ops perf", None, &["ADD(n=1) perf"], "test-backend-ops | perf | -o | ADD | -p | ^n=1$"),
            ("test-backend-ops", None, &["ADD(n=1) perf"], "test-backend-ops | perf | -o | ADD | -p | ^n=1$"),
            ("pytest", None, &["a.py::test_x[f16] (timed by tflops)"], "pytest | -k | test_x[f16]"),
            ("llama-bench -m m.gguf", None, &["m tg128"], "all"),
        ] {
            assert_eq!(selected(command, reported, tests), expected);
        }
    }

    #[test]
    fn one_inner_case_is_run_without_the_rest_of_its_binary() {
        let command = shlex::split("env GPU=1 ctest --test-dir build").unwrap();
        for (test, variable, expected) in [
            ("blas: Gemm.Tile", Some("Gemm.Tile"), "env GPU=1 ctest --test-dir build -R ^blas$"),
            ("py: a.py::test_x", Some("-k test_x"), "env GPU=1 ctest --test-dir build -R ^py$"),
            ("ops: SYCL0: EXP(type=f16)", None, "env GPU=1 build/bin/ops -b SYCL0 -o EXP -p ^type=f16$"),
        ] {
            let found = Selection::of_one(&command, Some(Selector::Ctest), test).unwrap();
            assert_eq!(found.command.join(" "), expected);
            assert_eq!(found.variable.map(|(_, value)| value).as_deref(), variable);
        }
    }

    #[test]
    fn an_id_never_becomes_a_flag_or_a_part_of_a_script() {
        assert_eq!(selected("./test_basic", Some(Selector::OpenclCts), &["--help"]), "all");
        assert_eq!(selected("bash -eo pipefail -c 'ctest -V'", None, &["$(x)"]), r"ctest | -V | -R | ^\$\(x\)$");
        assert_eq!(selected("bash -c 'cd b && ctest'", Some(Selector::Ctest), &["$(x)"]), "all");
    }
}
