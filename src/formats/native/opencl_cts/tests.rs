use crate::formats::samples::{assert_no_prefix_is_complete, fixture, message, read, statuses};
use crate::model::signature;

const HEADER: &str = "Compute Device Name = G, Compute Device Vendor = V\n";
const START: &str = "Testing on: ['CL_DEVICE_TYPE_DEFAULT']\n";

#[test]
fn progress_dots_hide_no_verdict() {
    let log = fixture("field/cts-dots.log");
    let report = read(&log);
    assert_eq!(statuses(&report), ["sinh pass", "tanh fail"]);
    assert!(report.is_complete() && message(&report, "tanh").contains("9.250000 ulp"));
    assert_no_prefix_is_complete(&log, " tests.");

    let glued =
        read(&format!("{HEADER}..sin...\nasin passed\n1 warning generated.sin FAILED\n.FAILED 1 of 1 tests.\n"));
    assert_eq!((statuses(&glued), glued.is_complete()), (vec!["sin fail".to_owned()], true));
}

#[test]
fn a_step_of_a_test_is_neither_a_victim_nor_a_thief_of_its_message() {
    let report = read(&format!(
        "{HEADER}a...\nVerifying...\nERROR: at 3\na FAILED\nb...\nBuilding...\nSegmentation fault\nlater\n"
    ));
    assert_eq!(statuses(&report), ["a fail", "b error"]);
    assert_eq!([message(&report, "a"), message(&report, "b")], ["ERROR: at 3", "Segmentation fault"]);
}

#[test]
fn a_crash_among_threads_goes_to_the_harness() {
    let report = read(&format!("{HEADER}a...\nb...\nc...\nb passed\nSegmentation fault\n"));
    assert_eq!((statuses(&report), report.devices.len()), (vec!["b pass".to_owned(), "(harness) error".into()], 1));
}

#[test]
fn run_conformance_s_console_has_a_case_for_each_entry() {
    let log = fixture("field/run-conformance.log");
    let report = read(&log);
    assert_eq!(statuses(&report), ["Basic pass", "Half Ops fail"]);
    let worse = read(&log.replace("==> FAILED 1 of 30", "==> vload_half FAILED\n==> FAILED 2 of 30"));
    assert_ne!(signature(&message(&report, "Half Ops")), signature(&message(&worse, "Half Ops")));

    let whole = format!("{START}{log}(02-Mar 09:30:44) Testing complete.  1 failures for 2 tests.\n");
    assert!(read(&whole).is_complete());
    assert_no_prefix_is_complete(&whole, "1 failures");
}

#[test]
fn run_conformance_s_console_shows_a_crash() {
    let report = read(&format!(
        "{START}(02-Mar 09:00:01)     BEGIN  Quiet   :  (02-Mar 09:00:02)     PASSED Quiet   : (  1s, test   1/2)\n\
         (02-Mar 09:00:02)     BEGIN  Math    :\n           ==> ERROR: test killed/crashed: -11.\n\
         (02-Mar 09:00:03)     FAILED Math    : (  1s, test   2/2)\n(02-Mar 09:00:03) Testing complete.  1 failures for 2 tests."
    ));
    assert_eq!(statuses(&report), ["Quiet pass", "Math error"]);
    assert!(message(&report, "Math").starts_with("SIGSEGV") && !report.is_complete());
}

#[test]
fn run_conformance_s_log_file_has_every_test() {
    let begin = |name: &str| format!("     (02-Mar 09:00:01)     Running Sub Test: {name}\n     {HEADER}");
    let report = read(&format!(
        "{START}{}     a...\n     a passed\n     PASSED test.\n     (02-Mar 09:00:02)     Test Basic passed in 1.0s\n\
         {}     a...\n     a passed\n     b...\n  *  (02-Mar 09:00:03)     Test Math ==> FAILED: 139\n\
         (02-Mar 09:00:03) Testing complete.  1 failures for 2 tests.",
        begin("Basic"),
        begin("Math")
    ));
    assert_eq!(statuses(&report), ["Basic: a pass", "Math: a pass", "Math: b error"]);
    assert!(message(&report, "Math: b").starts_with("SIGSEGV") && !report.is_complete());
}
