use super::aside::MAY_FAIL;
use super::mend::Mender;
use super::plain::PlainCase;
use crate::formats::input::{Budget, Input};
use crate::model::{Case, Status, signature};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

fn cases(xml: &str) -> Vec<Case> {
    let (_, report) = super::read(&mut Input::new(xml.as_bytes(), &Budget::default())).unwrap();
    report.devices.values().flat_map(|cases| cases.as_reported()).collect()
}

/// The one failure in a recording of PyTorch on an H100.
fn torch_failure(name: &str) -> Case {
    let path = format!("{}/tests/fixtures/field/torch-{name}.xml", env!("CARGO_MANIFEST_DIR"));
    cases(&std::fs::read_to_string(path).unwrap()).into_iter().find(|case| case.status.is_failing()).unwrap()
}

#[test]
fn another_seed_is_the_same_failure_and_a_nan_is_not() {
    let failures = ["approx-seed1", "approx-seed2", "nan"].map(torch_failure);
    let [seed1, seed2, nan] = failures.each_ref().map(|case| signature(&case.detail.message));
    assert_eq!(seed1, seed2);
    assert_ne!(seed1, nan);
    let measured = failures[0].detail.measurements["absolute_difference"];
    assert_eq!((measured.value, measured.limit), (0.0004728958010673523, Some(1e-5)));
}

#[test]
fn the_nameless_case_of_an_exit_from_pytest_is_a_problem_and_no_pass() {
    let xml = r#"<testsuite name="pytest"><testcase classname="a" name="test_a"/><testcase time="0.000"/></testsuite>"#;
    let (_, report) = super::read(&mut Input::new(xml.as_bytes(), &Budget::default())).unwrap();
    assert_eq!((report.len(), report.is_complete()), (1, false));
}

#[test]
fn piglit_subtests_keep_their_expected_results() {
    let subtest = |name: &str, status: &str, result: &str| {
        format!(r#"<testcase name="{name}" classname="piglit.cl.math" status="{status}">{result}</testcase>"#)
    };
    let subtests = [
        subtest("a", "fail", r#"<skipped message="expected failure" type="fail"/>"#),
        subtest("b", "crash", r#"<skipped message="expected crash" type="crash"/>"#),
        subtest("c", "pass", r#"<failure message="expected failure, but got pass" type="pass"/>"#),
        subtest("d", "skip", r#"<failure message="expected failure, but got skip" type="skip"/>"#),
        subtest("e", "fail", r#"<failure type="fail"/>"#),
    ];
    let read = cases(&format!(
        r#"<testsuites><testsuite name="piglit" tests="1"><testsuite name="piglit.cl.math" time="1" tests="5">{}
           </testsuite></testsuite></testsuites>"#,
        subtests.concat()
    ));
    let statuses: Vec<Status> = read.iter().map(|case| case.status).collect();
    assert_eq!(statuses, [Status::Xfail, Status::Xfail, Status::Xpass, Status::Skip, Status::Fail]);
    assert_eq!(read[0].id, "cl@math@a");
}

#[test]
fn every_kind_of_line_ending_is_a_line_break() {
    for ending in ["\r", "\r\n", "\r\r\n", "&#13;", "&#13;&#10;"] {
        let read = cases(&format!(
            r#"<testsuite><testcase name="a"><failure message="one{ending}two">one{ending}two{ending}three</failure>
               </testcase><testcase name="b"><failure>Exit Code: 0{ending}fine</failure></testcase></testsuite>"#
        ));
        assert_eq!(read[0].detail.message, "one\ntwo\nthree", "{ending:?}");
        assert_eq!(read[1].status, Status::Xpass, "{ending:?}");
    }
}

#[test]
fn an_exit_code_is_explained_by_the_output() {
    use crate::formats::samples::{fixture, message, read};
    let said = "exited with error code 1\ncompiling the fused module\nERROR: could not find the device library for this target";
    assert_eq!(message(&read(&fixture("field/bazel-exit-code.xml")), "kernels/fusion_test"), said);
    for (failure, expected) in [("exit status 2", "exit status 2\nno device"), ("wrong sum", "wrong sum")] {
        let xml =
            format!("<testcase name='a'><failure message='{failure}'/><system-err>no device</system-err></testcase>");
        assert_eq!(message(&read(&xml), "a"), expected);
    }
}

fn attributes(keys: &'static [&'static str], values: &'static [&'static str]) -> impl Strategy<Value = String> {
    let space = prop_oneof![20 => Just(" "), 1 => select(&["", "  ", "\n", "\t"][..])];
    let value = prop_oneof![9 => select(values).prop_map(str::to_owned), 1 => "[aé'<>/ \n\r\t\u{1b}.]{0,4}|&amp;|&x|[b]{4090,4100}"];
    let one = (space, select(keys), prop_oneof![20 => Just('"'), 1 => Just('\'')], value);
    let one = one.prop_map(|(space, key, quote, value)| format!("{space}{key}={quote}{value}{quote}"));
    vec(one, 0..6).prop_map(|all| all.concat())
}

fn any_case() -> impl Strategy<Value = String> {
    let own = attributes(
        &["name", "name", "classname", "time", "file", "line", "status", "result", "disabled", "timestamp", "x:y"],
        &["a", "b.C", "", "0.5", "1,5", "2s", "7", "nan", "failed", "notrun", "true", "1970-01-01T", "b.py"],
    );
    let skip =
        attributes(&["message", "type"], &["no fp64", "", "pytest.xfail", "User interrupt", "Disabled", MAY_FAIL]);
    let ending = select(
        &[
            "/>",
            "/>",
            " />",
            "></testcase>",
            "><skipped@/></testcase>",
            ">\n <skipped@ />\n</testcase>",
            "><skipped@>why</skipped></testcase>",
            "><failure@/></testcase>",
            "><skipped@/><error/></testcase>",
            "><system-out>x</system-out></testcase>",
            "s/>",
            ">",
            "></testcases>",
        ][..],
    );
    (own, skip, ending).prop_map(|(own, skip, ending)| format!("<testcase{own}{}\n", ending.replace('@', &skip)))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]
    #[test]
    fn the_short_cut_gives_what_junit_parser_does(
        suite in select(&[
            r#"<testsuite name="s" failures="1">"#, r#"<testsuite name="pytest">"#, r#"<testsuite name="piglit">"#,
            r#"<testsuite hostname="tbd">"#, r#"<testsuites name="AllTests"><testsuite>"#, r#"<testsuites name="kernelwatch"><testsuite device="d">"#,
            r#"<testsuite name="" tests="" failures="" disabled="" skipped="" hostname="">"#, "",
        ][..]),
        cases in vec(any_case(), 0..12),
        end in select(&["</testsuite>", "<system-out>late</system-out></testsuite>", "", "<testcase name=\"a"][..]),
    ) {
        let xml = format!("{suite}{}{end}", cases.concat());
        let [short, long] = [false, true].map(|has_no_short_cut| {
            let mut mender = Mender::default();
            mender.has_no_short_cut = has_no_short_cut;
            let read = super::read_with(mender, &mut Input::new(xml.as_bytes(), &Budget::default()));
            format!("{:?}", read.map(|(harness, mut report)| {
                let devices = std::mem::take(&mut report.devices).into_iter();
                (harness, Vec::from_iter(devices.map(|(device, cases)| (device, Vec::from_iter(cases.as_reported())))), report)
            }))
        });
        prop_assert_eq!(short, long, "{}", xml);
    }
}

#[test]
fn passes_and_bare_skips_take_the_short_cut() {
    let xml =
        r#"<testcase name="a" time="1"/> <testcase name="b"><skipped message="c" /></testcase><testcase><failure/>"#;
    let mut case = PlainCase::default();
    let rest = case.read(xml).and_then(|rest| case.read(rest)).unwrap();
    assert_eq!((rest, case.read(rest)), ("<testcase><failure/>", None));
}
