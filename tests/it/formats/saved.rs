//! A file as tools on Linux and Windows really save it reads as the clean one does.

use super::*;
use std::io::Write;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn encodings_line_endings_and_log_prefixes_change_nothing() {
    for file in [
        "junit/lit/lit23-sycl-night2.xml",
        "junit/lit/lit23-sycl-night2.json",
        "junit/meson/meson1.13-mesa.testlog.jsonl",
        "junit/pytest/pytest9-xunit2-night2.console.log",
        "logs/lit-summary.log",
        "logs/ggml-latest.log",
        "logs/ggml-csv.csv",
        "logs/ggml-sql.sql",
        "logs/opencl-cts.log",
        "logs/opencl-cts-json.json",
        "logs/deqp-results.csv",
        "logs/hecbench-sections.log",
    ] {
        let clean = String::from_utf8_lossy(&std::fs::read(fixture(file)).unwrap()).into_owned();
        let (expected, windows) = (read(&clean), format!("\u{feff}{}", clean.replace('\n', "\r\n")));
        let mut variants = vec![
            windows.clone().into_bytes(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            gzip(clean.as_bytes()),
            clean.trim_end().as_bytes().to_vec(),
        ];
        if !file.contains(".xml") && !file.contains(".json") {
            for prefix in ["2026-12-25T17:10:07.8920750Z ", "31: ", "2026-12-25T17:10:07.8920750Z 31: \x1b[36m"] {
                variants.push(clean.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>().into_bytes());
            }
        }
        for (at, variant) in variants.iter().enumerate() {
            assert_eq!(read(variant), expected, "{file}, variant {at}");
        }
    }
}

#[test]
fn a_report_is_found_after_any_amount_of_build_output() {
    let log = std::fs::read_to_string(fixture("logs/ggml-2025.log")).unwrap();
    assert_eq!(read("[ 10%] Building CXX object: check PASS\n".repeat(4000) + &log), read(log));
}

#[test]
fn bytes_that_are_not_utf8_lose_no_case() {
    assert_eq!(
        statuses(&read(b"<testsuite><testcase name=\"a\"><failure>\xff\xfe</failure></testcase></testsuite>")),
        ["a fail"]
    );
    assert_eq!(
        statuses(&read(
            b"<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><testsuite><testcase name=\"\xb5s\"/></testsuite>"
        )),
        ["µs pass"]
    );
    let unmarked: Vec<u8> =
        "<testsuite><testcase name=\"a\"/></testsuite>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    with_files(&[("r", unmarked)], &["read", "r"]).refused(&["UTF-16"]);
}

#[test]
fn a_cut_gzip_keeps_its_cases_and_is_incomplete() {
    let zipped = gzip((0..3000).map(|n| format!("t{n},Pass,1\n")).collect::<String>().as_bytes());
    let report = read(&zipped[..zipped.len() - 4]);
    assert_incomplete(&report, "cut short or damaged");
    assert!(items(&report["cases"]).len() > 2000);
}

#[test]
fn an_odd_first_row_of_deqp_s_results_is_not_taken_for_build_output() {
    let with_first = |row: &str| read(format!("{row}\ndEQP-VK.b,Pass,0.5\n"));
    for row in ["dEQP-VK.a, Fail ,0.25", "dEQP-VK.a\tFail\t0.25", "dEQP-VK.a, Fail, 0.25", "dEQP-VK.a,Fail,0.25,"] {
        assert_eq!(with_first(row), with_first("dEQP-VK.a,Fail,0.25"), "{row}");
    }
    assert_incomplete(&with_first("dEQP-VK.a,Fail,n/a"), "dEQP-VK.a");
}
