//! Each defect of junit-parser, and the rules of identity and completeness.

use super::*;
use serde_json::json;

fn suite(cases: &str) -> String {
    format!("<testsuite name=\"s\">{cases}</testsuite>")
}

#[test]
fn the_worst_child_wins_and_attributes_count() {
    let report = read(suite(
        r#"<testcase name="a"><failure/><skipped/></testcase><testcase name="b"><error/><failure/></testcase>
           <testcase name="c" status="notrun"/><testcase name="d" result="suppressed"/><testcase name="e" status="failed"/>"#,
    ));
    assert_eq!(statuses(&report), ["a fail", "b error", "c skip", "d skip", "e fail"]);
}

#[test]
fn entities_and_adjacent_cdata_keep_their_text() {
    let report = read(suite(
        r#"<testcase name="a & b &nope; &#0;c"><failure>vec&lt;half&gt; &#xB5;s & <![CDATA[x]]]]><![CDATA[>y]]></failure></testcase>"#,
    ));
    assert_eq!(
        (&report["cases"][0]["id"], &report["cases"][0]["message"]),
        (&json!("a & b &nope; c"), &json!("vec<half> µs & x]]>y"))
    );
}

#[test]
fn odd_numbers_refuse_nothing() {
    let cases: String = ["1,234.5", "0,5", " 1.5", "1.5s", "NaN", ""]
        .iter()
        .map(|time| format!(r#"<testcase name="t" time="{time}" line="-1"/>"#))
        .collect();
    let report = read(format!(
        r#"<testsuite tests="6.0">{cases}<testcase name="p"><properties><property value="1"/></properties></testcase></testsuite>"#
    ));
    assert_eq!(
        items(&report["cases"]).iter().map(|case| case["seconds"].as_f64()).collect::<Vec<_>>(),
        [Some(1234.5), Some(0.5), Some(1.5), Some(1.5), None, None, None]
    );
}

#[test]
fn no_case_is_missed_wherever_it_stands() {
    let report = read(
        r#"<?xml version="1.0"?><wrap><j:testsuites xmlns:j="u"><testcase name="a"/><testsuites><testsuite name="s"><error message="set-up"/>
           <testcase name="b"><testcase name="c"><failure/></testcase></testcase></testsuite></testsuites></j:testsuites></wrap>
           <?xml version="1.0"?><testsuite><testcase name="d"/></testsuite>"#,
    );
    assert_eq!(statuses(&report), ["a pass", "s (unnamed) error", "b pass", "c fail", "d pass"]);
    assert_eq!(report["complete"], true);
}

#[test]
fn properties_are_measurements_with_their_limits() {
    let report = read(suite(
        r#"<testcase name="a"><properties><property name="ulp" value="0,5"/></properties><properties><property name="ulp.limit">2e0</property>
           <property name="note" value="text"/><property name="count" value="1,234"/></properties></testcase>"#,
    ));
    assert_eq!(report["cases"][0]["measurements"], json!({"ulp": {"value": 0.5, "limit": 2.0}}));
    assert_has(text(&report["notes"][0]), &["count=1,234", "comma"]);
}

#[test]
fn two_tests_with_one_name_stay_two() {
    let report = read(suite(r#"<testcase name="a"><failure/></testcase><testcase name="a #2"/><testcase name="a"/>"#));
    assert_eq!(statuses(&report), ["a fail", "a #2 pass", "a #3 pass"]);
}

#[test]
fn a_run_that_hides_something_is_incomplete() {
    assert_incomplete(
        &read(r#"<testsuite name="s" failures="2"><testcase name="a"><failure/></testcase></testsuite>"#),
        "counts 2 failures",
    );
    assert_incomplete(
        &read(r#"<testsuites errors="1"><testsuite><testcase name="a"/></testsuite></testsuites>"#),
        "counts 1 failures",
    );
    assert_incomplete(&read(suite("")), "no tests");
    assert_incomplete(&read(suite(r#"<testcase name="a"><skipped/></testcase>"#)), "no test was executed");
    let never_started = r#"<testcase name="a" status="run" result="completed" timestamp="1970-01-01T00:00:00.000"/>"#;
    assert_incomplete(
        &read(format!("<testsuites name=\"AllTests\">{}</testsuites>", suite(never_started))),
        "no test was executed",
    );
    let broken = read(suite("<testcase name=\"a\"/>\n<testcase name=\"b\"></oops>\n<testcase name=\"c\"/>"));
    assert_incomplete(&broken, "ill-formed at line 2");
    assert_eq!(statuses(&broken), ["a pass"]);
}

#[test]
fn a_pass_in_one_file_never_hides_a_failure_in_its_twin() {
    let xml = r#"<testsuites time="1"><testsuite name="S" tests="2" failures="1" skipped="0"><testcase classname="S.d" name="a.cpp"><failure>Exit Code: 1</failure></testcase>
                 <testcase classname="S.d" name="b.cpp"/></testsuite></testsuites>"#;
    let json = r#"{"tests": [{"name": "S :: d/b.cpp", "code": "XFAIL"}, {"name": "S :: d/a.cpp", "code": "PASS"}]}"#;
    let merged = with_files(&[("x", xml), ("j", json)], &["read", "x", "j", "--json"]).json();
    assert_eq!(statuses(&merged), ["S :: d/a.cpp fail", "S :: d/b.cpp xfail"]);
}

#[test]
fn a_setting_lifts_the_device_out_of_test_names() {
    let xml = suite(
        r#"<testcase name="Gemm.Float/Column_Major_Intel_Arc"/><testcase name="Gemm.Float/Column_Major_Xeon"><failure/></testcase>"#,
    );
    let report = with_files(
        &[("x", xml.as_str()), ("s.toml", "[read]\ndevice = '_(Intel_\\w+|Xeon)$'")],
        &["read", "x", "--settings=s.toml", "--json"],
    )
    .json();
    assert_eq!(statuses(&report), ["Gemm.Float/Column_Major pass", "Gemm.Float/Column_Major fail"]);
    assert_eq!((&report["cases"][0]["device"], &report["cases"][1]["device"]), (&json!("Intel_Arc"), &json!("Xeon")));
}
