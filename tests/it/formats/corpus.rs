//! Real harnesses' files against their known answers.

use super::*;
use std::collections::BTreeMap;

#[test]
fn every_junit_row_has_the_best_status_that_its_files_allow() {
    let arguable = table(&fixture("junit/JUDGEMENT_CALLS.tsv"));
    let mut rows_checked = 0;
    for xml in files_under(&fixture("junit")).iter().filter(|path| path.extension().unwrap() == "xml") {
        let (name, rows) = (xml.file_name().unwrap().to_str().unwrap(), table(&xml.with_extension("expected.tsv")));
        let mut check = |report: &Value, column: usize| {
            let mut cases = items(&report["cases"]).iter();
            for row in &rows {
                let case = cases.next().unwrap_or_else(|| panic!("{name} lacks {row:?}"));
                assert_has(text(&case["id"]), &[row[1].rsplit_once("tests.").map_or(&row[1], |(_, module)| module)]);
                if !arguable.iter().any(|call| call[0].ends_with(name) && call[1..3] == row[..2]) {
                    assert_eq!(case["status"], row[column], "{name} {row:?}");
                    rows_checked += 1;
                }
            }
            // Catch2's JUnit leaves out a test with no assertion, which its own XML has.
            assert!(
                cases.count() <= usize::from(name.starts_with("catch") && column == 2) * 2,
                "{name} has more cases"
            );
        };
        let alone = read_paths(&[xml]);
        check(&alone, 3);
        let stopped = name.contains("collect-abort") || name.contains("catch3.16-segv");
        assert_eq!(alone["complete"], !stopped, "{name}: {}", alone["problems"]);

        let with_console = name.starts_with("lit") || (name.starts_with("pytest") && !name.starts_with("pytest7"));
        for sidecar in ["json", "testlog.jsonl", "results.csv", "native.txt", "console.log"]
            .map(|ending| xml.with_extension(ending))
        {
            if sidecar.exists() && (with_console || sidecar.extension().unwrap() != "log") {
                let merged = read_paths(&[xml, &sidecar]);
                check(&merged, 2);
                assert_eq!(
                    (&merged["complete"], items(&merged["notes"]).len()),
                    (&alone["complete"], 0),
                    "{sidecar:?}: {}",
                    merged["problems"]
                );
                assert_eq!(read_paths(&[&sidecar, xml]), merged);
            }
        }
    }
    assert!(rows_checked > 800, "{rows_checked}");
}

#[test]
fn ids_can_be_pasted_back_into_the_harness() {
    for (file, id) in [
        ("lit/lit23-sycl-night2.xml", "SYCL :: Matrix/SPVCooperativeMatrix/element_wise_abc.cpp"),
        ("lit/lit15-sycl-night2.xml", "SYCL :: smoke.cpp"),
        ("pytest/pytest7-xunit2.xml", "tests/test_unary.py::TestReduce::test_max"),
        ("pytest/pytest9-legacy-logging.xml", "tests/test_unary.py::test_shape[x::y/z.w]"),
        ("googletest/gtest1.12-blas.xml", "Cuda/Exp.Ulp/1"),
        ("ctest/ctest3.25-opencl.xml", "usm.memcpy2d"),
        ("catch2/catch2.13-math.xml", "exp fp16"),
        ("meson/meson1.13-mesa.xml", "mesa:coop_ops"),
        ("nextest/nextest0.9.143-plain.xml", "cubekernels unary::exp_f16"),
        ("piglit/piglit2022-cl.xml", "api@clfinish"),
        ("deqp-runner/deqp-runner0.24-vk.xml", "dEQP-VK.compute.barrier"),
    ] {
        assert!(
            items(&read_paths(&[&fixture("junit").join(file)])["cases"]).iter().any(|case| case["id"] == id),
            "{file} has no {id}"
        );
    }
}

#[test]
fn what_a_harness_loses_is_said_once_with_the_remedy() {
    for (files, remedy) in [
        (["lit/lit23-sycl-night1.xml", "lit/lit23-sycl-night2.xml"], "-o results.json"),
        (["pytest/pytest7-xunit2.xml", "pytest/pytest9-xunit2-night1.xml"], "-rA"),
        (["meson/meson1.0-mesa.xml", "meson/meson1.13-mesa.xml"], "testlog.json"),
        (["catch2/catch2.13-math.xml", "catch2/catch3.16-math.xml"], "-r xml"),
        (["ctest/ctest3.25-opencl.xml", "ctest/ctest4.5-opencl.xml"], "WILL_FAIL"),
        (["deqp-runner/deqp-runner0.24-vk.xml", "deqp-runner/deqp-runner0.24-vk-failures.xml"], "results.csv"),
    ] {
        let report = read_paths(&[&fixture("junit").join(files[0]), &fixture("junit").join(files[1])]);
        assert_eq!(items(&report["notes"]).len(), 1);
        assert_has(text(&report["notes"][0]), &[remedy]);
    }
}

#[test]
fn every_result_log_reads_as_expected() {
    let mut logs = 0;
    for log in files_under(&fixture("logs")).iter().filter(|path| path.extension().unwrap() != "tsv") {
        let answers = log.with_extension("expected.tsv");
        if !std::fs::read_to_string(&answers).unwrap().starts_with("device\ttest") {
            continue;
        }
        let is_lit = log.file_name().unwrap().to_str().unwrap().starts_with("lit");
        let (run, rows): (Vec<_>, Vec<_>) =
            table(&answers).into_iter().filter(|row| !is_lit || row[0] == "-").partition(|row| row[1] == "(run)");
        let report = read_paths(&[log]);
        let found = items(&report["cases"])
            .iter()
            .map(|case| [case["device"].as_str().unwrap_or("-"), text(&case["id"]), text(&case["status"])].join("\t"));
        assert_eq!(
            found.collect::<Vec<_>>(),
            rows.iter().map(|row| row.join("\t").replace("\tcrash", "\terror")).collect::<Vec<_>>(),
            "{log:?}"
        );
        assert_eq!(report["complete"], run.is_empty(), "{log:?}: {}", report["problems"]);
        logs += 1;
    }
    assert_eq!(logs, 14);
}

#[test]
fn no_console_of_a_failed_run_reads_as_green() {
    for log in files_under(&fixture("junit")).iter().filter(|path| path.extension().unwrap() == "log") {
        let ran = with_files(&[("log", std::fs::read(log).unwrap())], &["read", "log", "--json"]);
        assert!(ran.code != 0 || ran.out.contains("\"status\":\"fail\""), "{log:?}");
    }
}

fn counts(report: &Value) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    items(&report["cases"]).iter().for_each(|case| *counts.entry(text(&case["status"])).or_default() += 1);
    counts
}

#[test]
#[ignore = "needs real test-backend-ops output, under KERNELWATCH_SHARED"]
fn third_party_backend_ops_output() {
    for (file, pass, fail, skip, complete) in [
        ("good.log.gz", 14, 0, 21_079, true),
        ("four-failures.log.gz", 10, 4, 21_079, true),
        ("four-failures.csv.gz", 10, 4, 21_079, true),
        ("aborted.log.gz", 3, 0, 10_138, false),
    ] {
        let report = read_paths(&[&shared("corpus/backend-ops").join(file)]);
        assert_eq!(
            counts(&report),
            [("pass", pass), ("fail", fail), ("skip", skip)].into_iter().filter(|(_, n)| *n > 0).collect(),
            "{file}"
        );
        assert_eq!(report["complete"], complete, "{file}");
        assert!(items(&report["cases"]).iter().all(|case| case["device"] == "BLAS"), "{file}");
        let limits = items(&report["cases"]).iter().filter(|case| case["measurements"]["ERR"]["limit"] == 0.0005);
        assert_eq!(limits.count(), fail / 2, "{file}");
    }
}

#[test]
#[ignore = "needs two public projects' JUnit files, under KERNELWATCH_SHARED"]
fn third_party_junit_has_every_case_and_every_failure() {
    let case = regex::Regex::new(r"(?s)<testcase\b(?:[^>\x22]|\x22[^\x22]*\x22)*?(?:/>|>.*?</testcase>)").unwrap();
    let (comment, mut files) = (regex::Regex::new("(?s)<!--.*?-->").unwrap(), 0);
    for path in files_under(&shared("corpus/public"))
        .iter()
        .filter(|path| path.extension().is_some_and(|ending| ending == "xml"))
    {
        let (name, xml) = (path.file_name().unwrap().to_str().unwrap(), std::fs::read_to_string(path).unwrap());
        let ran = with_files(&[("report", &xml)], &["read", "report", "--json"]);
        if ["empty.xml", "non-xml.xml", "non-junit.xml"].contains(&name) {
            ran.refused(&["report"]);
            continue;
        }
        let xml = comment.replace_all(&xml, "");
        let (report, written): (_, Vec<&str>) =
            (ran.json(), case.find_iter(&xml).map(|found| found.as_str()).collect());
        let red = written.iter().filter(|case| case.contains("<failure") || case.contains("<error")).count();
        let skipped =
            written.iter().filter(|case| case.contains("<skipped") || case.contains("status=\"disabled\"")).count();
        let counts = counts(&report);
        let failing: usize = ["fail", "error", "timeout"].iter().filter_map(|status| counts.get(status)).sum();
        assert_eq!((items(&report["cases"]).len(), failing), (written.len(), red), "{name}");
        let whole = name != "corrupt-xml.xml" && (red > 0 || written.len() > skipped);
        assert_eq!(report["complete"], whole, "{name}: {}", report["problems"]);
        files += 1;
    }
    assert!(files > 40, "{files}");
}
