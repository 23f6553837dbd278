use super::*;

#[test]
fn pytest_loses_a_plain_mark_once_every_case_passes() {
    let mark = "    @pytest.mark.xfail(\n        reason=\"a ) https://a.org/7\",\n        strict=True,\n    )  # old\n";
    let source = format!(
        "S = \"\"\"\n@pytest.mark.xfail\ndef test_a(): pass\n\"\"\"\nclass TestX:\n{mark}    @other\n    def test_a(self, n): pass\nclass TestY(TestX): pass\n"
    );
    let after = |cases: &str| {
        text("t/test_m.py", &source, &[&format!("arc | test_m.py::TestX::test_a[1] xpass; test_m.py::{cases}")]).0
    };
    assert_eq!(after("TestX::test_a[a::b] xpass"), source.replace(mark, ""));
    for cases in ["TestX::test_a[2] xfail", "TestX::test_a[2] skip", "TestY::test_a[1] xfail"] {
        assert_eq!(after(cases), source);
    }
}

#[test]
fn a_test_in_another_file_that_inherits_a_mark_can_need_it() {
    let base = "class TestCpu:\n    @pytest.mark.xfail\n    def test_a(self): pass\n";
    let fates = |other: &str| {
        let files = [("a.py", base.as_bytes()), ("b.py", other.as_bytes())];
        mended(&files, &["arc | a.py::TestCpu::test_a xpass; b.py::TestCuda::test_a xfail"]).1
    };
    assert_eq!(fates("class TestCuda(a.TestCpu): pass\n"), ["kept: it may be on a test that still fails on arc"]);
    assert_eq!(fates(&base.replace("Cpu", "Cuda")), ["removed"]);
}

/// `‹…›` is what must go from m.py.
#[track_caller]
fn loses(source: &str, places: &[&str]) -> String {
    let places = Vec::from_iter(places.iter().map(|line| line.replace("| ", "| m.py::").replace("; ", "; m.py::")));
    let (after, fates) =
        text("m.py", &source.replace(['‹', '›'], ""), &Vec::from_iter(places.iter().map(String::as_str)));
    assert_eq!(after, String::from_iter(source.split(['‹', '›']).step_by(2)), "{fates}");
    fates
}

#[test]
fn a_conditional_mark_goes_where_an_xpass_shows_that_it_held() {
    let source = "‹# Bug: https://a.org/1\n@pytest.mark.xfail(is_cuda(), reason='x')\n›def test_a(): pass\n";
    loses(source, &["h100 | test_a xpass", "mi300 | test_a pass"]);
    let fates = loses(&source.replace(['‹', '›'], ""), &["h100 | test_a xpass", "a100 | test_a xfail"]);
    assert_eq!(fates, "kept: it is still needed on a100");
    loses(
        "on_arm = pytest.mark.xfail(ARM, reason='x')\n‹@on_arm\n›def test_a(): pass\n@on_arm\ndef test_b(): pass\n",
        &["a | test_a xpass; test_b xfail"],
    );
}

#[test]
fn of_two_marks_pytests_reason_tells_which_held() {
    let source = "‹@pytest.mark.xfail(A, reason='one')\n›@pytest.mark.xfail(condition=B, reason=f'two {B}')\ndef test_a(): pass\n";
    loses(source, &["x | test_a xpass since [XPASS(strict)] one", "y | test_a xfail since two 1"]);
    let whole = source.replace(['‹', '›'], "");
    assert!(loses(&whole, &["x | test_a xpass"]).starts_with("kept: the results do not tell which held on x: A, or B"));
    assert!(loses(&whole, &["x | test_a xpass since from conftest"]).starts_with("kept: pytest gave another"));
}

#[test]
fn a_condition_loses_the_operand_that_held() {
    let others = "@pytest.mark.xfail(A, reason='a')\ndef test_b(): pass\n@pytest.mark.xfail(B < 2, reason='b')\ndef test_c(): pass\n";
    let source = format!("@pytest.mark.xfail(GPU and ‹(A or ›B < 2‹)›, reason='x')\ndef test_a(): pass\n{others}");
    loses(&source, &["x | test_a xpass; test_b xfail; test_c pass", "y | test_a xfail; test_b pass; test_c xfail"]);
    let named = "@pytest.mark.xfail(‹IS_ROCM or ›is_xpu(), reason='x')\ndef test_a(): pass\n";
    loses(named, &["rocm | test_a xpass", "xpu | test_a xfail"]);
}

#[test]
fn a_parameter_loses_its_own_mark() {
    let source = "@pytest.mark.parametrize('t, n', [
    pytest.param('f16', 1‹, marks=pytest.mark.xfail›),
    pytest.param('f16', 10, marks=pytest.mark.xfail),
    pytest.param(torch.int8, 2, marks=[‹pytest.mark.xfail(reason='r'), ›pytest.mark.slow]),
    pytest.param(np.int8, 2, marks=pytest.mark.xfail),
    pytest.param(
        f(), 3,
‹        marks=(pytest.mark.xfail(CUDA, reason='s'),),  # old
›        id='odd',
    ),
])
@pytest.mark.parametrize('k', 'ab')
def test_a(t, n, k): pass
";
    let cases = "test_a[a-f16-1] xpass; test_a[a-f16-10] xfail; test_a[a-t2-2] xpass; test_a[a-int8-2] xfail; test_a[a-odd] xpass";
    loses(source, &[&format!("x | {cases}")]);
    loses(&source.replace(['‹', '›'], ""), &[&format!("x | {cases}; test_a[a-unforeseen] xfail")]);
    loses(&source.replace(['‹', '›'], ""), &[&format!("x cut | {cases}")]);
}

#[test]
fn a_shared_parameter_keeps_its_mark_while_any_test_needs_it() {
    let source = "TYPES = [pytest.param('f16'‹, marks=pytest.mark.xfail(reason='half')›)]\ndef test_a(t): pass\ndef test_b(t): pass\n";
    loses(source, &["x | test_a[f16] xpass; test_b[f16] xpass; test_b[f32] xfail"]);
    let whole = source.replace(['‹', '›'], "");
    loses(&whole, &["x | test_a[f16] xpass; test_b[f16] xfail"]);
    assert_eq!(text("m.py", &whole, &["x | m.py::test_a[f16] xpass; other.py::test_c[f16] xfail since half"]).0, whole);
}

#[test]
fn a_class_or_a_module_loses_its_mark_once_all_its_tests_pass() {
    for source in [
        "‹@pytest.mark.xfail\n›class TestA:\n    def test_a(self): pass\nclass TestB(TestA):\n    def test_b(self): pass\n",
        "‹pytestmark = pytest.mark.xfail\n›class TestA:\n    def test_a(self): pass\nclass TestB:\n    def test_b(self): pass\n",
    ] {
        loses(source, &["x | TestA::test_a xpass; TestB::test_b xpass"]);
        for places in ["x | TestA::test_a xpass; TestB::test_b xfail", "x cut | TestA::test_a xpass"] {
            loses(&source.replace(['‹', '›'], ""), &[places]);
        }
    }
}

#[test]
fn unittest_loses_its_expected_failure() {
    let source =
        "class Base:\n    @unittest.expectedFailure\n    def test_a(self): pass\nclass Ops(Base, TestCase): pass\n";
    let mended = source.replace("    @unittest.expectedFailure\n", "");
    for id in ["t/test_m.py::Ops::test_a", "t.test_m.Ops.test_a", "Ops.test_a"] {
        assert_eq!(text("t/test_m.py", source, &[&format!("x | {id} xpass")]).0, mended);
    }
    assert_eq!(text("t/test_m.py", source, &["x | test_m.Ops.test_a xpass; other.Heir.test_a xfail"]).0, source);
}

#[test]
fn pytest_lists_what_it_cannot_edit_safely() {
    for (source, why) in [
        ("def test_a(request):\n    request.applymarker(pytest.mark.xfail(reason='x'))\n", "code applies it"),
        ("@xfail_on('cuda', 'hip')\ndef test_a(): pass\n", "it is the project's own kind of mark"),
        (
            "@pytest.mark.xfail(reason='Flaky')\ndef test_a(): pass\n",
            "it is for a flaky test, which one pass does not clear",
        ),
    ] {
        assert_eq!(loses(source, &["x | test_a xpass"]), format!("kept: edit it by hand, since {why}"));
    }
}

#[test]
fn a_mark_stays_where_a_failure_can_hide_behind_it() {
    let mark = "@pytest.mark.xfail\n";
    let stacked = format!("@pytest.mark.xfail(ROCM, raises=TypeError)\n{mark}def test_a(): pass\n");
    let copied = format!("{mark}def test_a(): pass\ntest_b = with_f16(test_a)\n");
    let subtests = format!("{mark}def test_a(subtests):\n    with subtests.test(i=1): check()\n");
    for (source, other) in [(stacked, "test_a xfail"), (copied, "test_b xfail"), (subtests, "test_a xpass")] {
        let (after, _) = text("m.py", &source, &["cuda | m.py::test_a xpass", &format!("rocm | m.py::{other}")]);
        assert_eq!(after, source);
    }
}

#[test]
fn pytestmark_stays_defined_for_code_that_uses_it() {
    let (source, place) = ("pytestmark = [pytest.mark.xfail]\ndef test_a(): pass\n", "arc | m.py::test_a xpass");
    let appended = format!("{source}if ROCM: pytestmark.append(slow)\n");
    assert_eq!(text("m.py", &appended, &[place]).0, appended.replace("pytest.mark.xfail", ""));
    let files = [("m.py", source.as_bytes()), ("n.py", b"from tests.m import pytestmark\n")];
    assert_eq!(mended(&files, &[place]).1, ["kept: edit it by hand, since another file imports it"]);
}

#[test]
fn a_negative_parameter_is_not_its_positive() {
    let source = "@parametrize('x', [param(-1, marks=pytest.mark.xfail), param(1, marks=pytest.mark.xfail)])\ndef test_a(x): pass\n";
    let (after, _) = text("m.py", source, &["arc | m.py::test_a[-1] xfail; m.py::test_a[1] xpass"]);
    assert_eq!(after, source.replace("(1, marks=pytest.mark.xfail)", "(1)"));
}
