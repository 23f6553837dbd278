use super::*;
use crate::model::{Case, Settings};

const SETTINGS: &str = "[read]\nrates = ['tflops']\ntimes = ['kernel_ms']\n";

fn read_with(settings: &str, files: &[&str]) -> Report {
    let mut reading: Reading = Reading::new(None, &Settings::parse(settings).read.unwrap()).unwrap();
    files.iter().for_each(|file| reading.add("report", file.as_bytes()).unwrap());
    reading.finish().unwrap()
}

fn test_with(properties: &[(&str, &str)], ending: &str) -> String {
    let properties: String =
        properties.iter().map(|(name, value)| format!("<property name='{name}' value='{value}'/>")).collect();
    format!(
        "<testsuite><testcase name='a' time='3'><properties>{properties}</properties>{ending}</testcase></testsuite>"
    )
}

#[test]
fn each_declared_property_of_a_passing_test_is_a_timing() {
    for (properties, ending, expected) in [
        (
            &[("tflops", "40"), ("kernel_ms", "1.5")][..],
            "",
            &["a: 1.5 kernel_ms", "a (timed by tflops): 40 tflops"][..],
        ),
        (&[("tflops", "40")], "", &["a: 40 tflops"]),
        (&[("tflops", "40"), ("kernel_ms", "nan")], "", &["a: pass", "a (timed by tflops): 40 tflops"]),
        (&[("tflops", "40"), ("kernel_ms", "1.5")], "<failure/>", &["a: fail"]),
        (&[("error", "0.5")], "", &["a: pass"]),
    ] {
        assert_eq!(results(&read_with(SETTINGS, &[&test_with(properties, ending)])), expected);
    }
}

#[test]
fn converted_junit_reads_alike_with_the_settings_and_without() {
    let report: Report = read_with(SETTINGS, &[&test_with(&[("tflops", "40"), ("kernel_ms", "1.5")], "")]);
    let directions = cases(&report).into_iter().map(|(_, case)| case.detail.timing.unwrap().is_rate);
    assert_eq!(Vec::from_iter(directions), [false, true]);
    for settings in ["", SETTINGS] {
        assert_eq!(cases(&read_with(settings, &[&as_junit(&report)])), cases(&report));
    }
}

#[test]
fn a_renamed_test_keeps_its_timings() {
    let settings: String = format!("{SETTINGS}[[read.rename]]\npattern = '^.*::test_|\\[f16]$'\nreplacement = ''");
    let junit: String = fixture("pytest.xml").replace("test_plain", "test_sum[f16]").replacen("test_sum", "test_b", 1);
    let results: Vec<String> = results(&read_with(&settings, &[&junit, &fixture("pytest-benchmark.json")]));
    assert_eq!(
        results[5..],
        ["sum: 8.332 µs", "sum (timed by kernel_ms): 1.5 kernel_ms", "sum (timed by tflops): 40 tflops"]
    );
}

#[test]
fn a_further_timing_leads_back_to_its_test() {
    assert_eq!(Case::reported_id(&Case::id_timed_by("a (b) #2", "time (ms)")), "a (b)");
}

#[test]
fn a_property_has_one_direction() {
    let error = Settings::parse("[read]\ntimes = ['t']\nrates = ['t']").read.unwrap_err();
    assert!(error.message.contains("more than once"), "{error}");
}
