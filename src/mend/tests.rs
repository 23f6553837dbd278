use super::*;
use crate::model::{Lane, Status};

/// From a line such as `arc driver=2 | a.cpp xpass; b.cpp xfail`. `cut` is not whole, and `old` is replaced.
fn place(line: &str) -> TestedOn {
    let (about, cases) = line.split_once(" | ").unwrap();
    let words = Vec::from_iter(about.split(' '));
    let mut place = TestedOn {
        name: words[0].to_owned(),
        lane: if words[0] == "raw" { None } else { Lane::new("e2e", words[0], "").ok() },
        is_whole: !words.contains(&"cut"),
        is_replaced: words.contains(&"old"),
        hides_xfail: words.contains(&"junit"),
        ..TestedOn::default()
    };
    words.iter().for_each(|pair| _ = place.environment.assign(pair));
    let case = |case: &str| case.rsplit_once(' ').map(|(test, status)| (test.to_owned(), status.parse().unwrap()));
    place.tests = cases.split("; ").filter_map(case).collect();
    place
}

/// The first file afterwards, and each mark's fate. Mending that again must change nothing.
#[track_caller]
fn mended(files: &[(&str, &[u8])], places: &[&str]) -> (Vec<u8>, Vec<String>) {
    let places = Vec::from_iter(places.iter().map(|line| place(line)));
    let sought = places
        .iter()
        .flat_map(|place| &place.tests)
        .filter(|(_, status)| **status == Status::Xpass)
        .map(|(test, _)| test.clone());
    let proof = Proof { sought: sought.collect(), places };
    let mut all = Files::from_iter(files.iter().map(|(path, bytes)| (path.to_string(), bytes.to_vec())));
    let listing = Listing { paths: &all.keys().cloned().collect(), folders: &[] };
    let first = plan(&proof, &listing, &all, &BTreeSet::new());
    let changed = first.edited.keys().cloned().collect();
    all.extend(first.edited);
    assert_eq!(plan(&proof, &listing, &all, &changed).edited, Files::new());
    (all[files[0].0].clone(), first.marks.iter().map(|mark| mark.fate.to_string()).collect())
}

#[track_caller]
fn text(path: &str, source: &str, places: &[&str]) -> (String, String) {
    let (bytes, fates) = mended(&[(path, source.as_bytes())], places);
    (String::from_utf8(bytes).unwrap(), fates.join("; "))
}

fn lit(source: &str, places: &[&str]) -> (String, String) {
    let places = Vec::from_iter(places.iter().map(|line| line.replace(" | ", " | S :: cl3_0/a.cpp ")));
    text("test/cl3.0/a.cpp", source, &Vec::from_iter(places.iter().map(String::as_str)))
}

#[test]
fn lit_loses_a_mark_and_its_tracker_in_any_comment_style() {
    for (before, after) in [
        ("// RUN: x\n// XFAIL: *\n// XFAIL-TRACKER: https://a.org/1\n// y\n", "// RUN: x\n// y\n"),
        ("\u{feff}; XFAIL: gpu && !windows\r\n; RUN: x\r\n", "\u{feff}; RUN: x\r\n"),
        ("# RUN: x\n  # XFAIL: *", "# RUN: x\n"),
        ("/* XFAIL: * */\nint x;\n", "int x;\n"),
        ("/* XFAIL: *\n   XFAIL-TRACKER: #12 */\n", "/* \n    */\n"),
    ] {
        assert_eq!(lit(before, &["arc | xpass", "pvc | skip"]), (after.into(), "removed".into()));
    }
    assert_eq!(mended(&[("a.f", b"C \xe9\nC XFAIL: *\n")], &["arc | S :: a.f xpass"]).0, b"C \xe9\n");
}

#[test]
fn a_tracker_goes_with_its_own_mark_wherever_it_stands() {
    for (before, after) in [
        (
            "// XFAIL: arc\n// why\n// XFAIL-TRACKER: #1\n// XFAIL: pvc\n// XFAIL-TRACKER: #2\n",
            "// why\n// XFAIL: pvc\n// XFAIL-TRACKER: #2\n",
        ),
        (
            "// XFAIL-TRACKER: #1\n// XFAIL: arc\n// XFAIL-TRACKER: #2\n// XFAIL: pvc\n",
            "// XFAIL-TRACKER: #2\n// XFAIL: pvc\n",
        ),
    ] {
        assert_eq!(lit(before, &["arc | xpass"]).0, after);
    }
}

#[test]
fn lit_keeps_a_mark_that_any_live_place_may_need() {
    for (other, why) in [
        ("pvc | xfail", "still needed on pvc"),
        ("pvc | flaky", "some of the time on pvc"),
        ("pvc | pass", "no whole result shows a pass on pvc"),
        ("pvc cut | skip", "no whole result shows a pass on pvc"),
        ("pvc | #2 xfail", "still needed on pvc"),
    ] {
        let (after, fate) = lit("// XFAIL: *\n", &["arc | xpass", other]);
        assert!(after == "// XFAIL: *\n" && fate.ends_with(why), "{fate}");
    }
    for places in [["arc | S :: a.c xpass", "raw cut | "], ["raw | S :: a.c xpass", "pvc cut | "]] {
        assert_eq!(text("a.c", "// XFAIL: *\n", &places).0, "// XFAIL: *\n");
    }
    assert_eq!(lit("// XFAIL: *\n", &["arc | xpass", "arc old | xfail"]).0, "");
    assert_eq!(lit("// XFAIL: x\n", &["arc | xpass", "pvc junit | pass"]).0, "// XFAIL: x\n");
    for source in ["int x; // XFAIL: *\n", "// XFAIL: a, \\\n// XFAIL: b\n", "// XFAIL: (arc || b) && c\n"] {
        assert!(lit(source, &["arc | xpass"]).1.starts_with("kept: edit it by hand"));
    }
}

#[test]
fn of_a_list_of_features_only_a_proved_one_goes() {
    let after = |list: &str, places: &[&str]| {
        lit(&format!("// XFAIL: {list}\n// XFAIL-TRACKER: #1\n"), places).0.replace("// XFAIL-TRACKER: #1\n", "+")
    };
    assert_eq!(after("gpu-intel-arc, windows", &["arc | xpass"]), "// XFAIL: windows\n+");
    assert_eq!(after("arc || pvc || hip", &["arc | xpass", "pvc | xfail"]), "// XFAIL: pvc || hip\n+");
    assert_eq!(after("arc, pvc", &["arc | xpass", "pvc | xpass"]), "");
    assert_eq!(after("linux-arc, windows-arc", &["arc os=Linux | xpass"]), "// XFAIL: windows-arc\n+");
    assert_eq!(after("arc, igc-dev-arc", &["arc | xpass"]), "// XFAIL: igc-dev-arc\n+");
    assert_eq!(after("dg2, windows", &["arc features=dg2,linux | xpass"]), "// XFAIL: windows\n+");
    assert_eq!(after("dg2, windows", &["arc | xpass"]), "// XFAIL: dg2, windows\n+");
    assert_eq!(after("arc, dg2", &["arc | xpass", "b580 | xfail"]), "// XFAIL: arc, dg2\n+");
}

#[test]
fn a_name_leads_to_one_file_of_the_checkout_or_to_none() {
    let (paths, folders) = (BTreeSet::from(["a/t.c", "b/t.c", "bt.c"].map(str::to_owned)), ["b".to_owned()]);
    let files = |test: &str, folders| Listing { paths: &paths, folders }.files_of(test);
    assert_eq!(
        (files("S :: t.c", &[]), files("S :: t.c", &folders)),
        (vec!["a/t.c".into(), "b/t.c".into()], vec!["b/t.c".into()])
    );
    for test in ["S :: ../t.c", "S :: /etc/passwd", "../../x.py::t", "S :: ..\\t.c", "C:/x.py::t"] {
        assert_eq!(files(test, &folders), [""; 0]);
    }
    let mark = &b"// XFAIL: *\n"[..];
    assert_eq!(mended(&[("a/t.c", mark), ("b/t.c", mark)], &["arc | S :: t.c xpass"]).0, mark);
}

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
    assert_eq!(fates("class TestCuda(a.TestCpu): pass\n"), ["kept: it is still needed on arc"]);
    assert_eq!(fates(&base.replace("Cpu", "Cuda")), ["removed"]);
}

#[test]
fn pytest_lists_what_it_cannot_edit_safely() {
    for (source, why) in [
        ("@pytest.mark.xfail(is_cuda, reason='x')\ndef test_a(): pass\n", "it has a condition"),
        ("@pytest.mark.xfail(condition=is_cuda)\ndef test_a(): pass\n", "it has a condition"),
        ("pytestmark = pytest.mark.xfail\ndef test_a(): pass\n", "it marks a whole class or module"),
        (
            "@pytest.mark.parametrize('n', [pytest.param(1, marks=pytest.mark.xfail)])\ndef test_a(n): pass\n",
            "it marks one case",
        ),
    ] {
        assert_eq!(
            text("m.py", source, &["arc | m.py::test_a xpass"]),
            (source.into(), format!("kept: edit it by hand, since {why}"))
        );
    }
}

#[test]
fn a_fails_file_loses_its_own_devices_line_alone() {
    let list = &b"# why\r\ndEQP-VK.a,Fail\r\ndEQP-VK.ab,Crash\r\n"[..];
    let lists = [("ci/radv-navi21-fails.txt", list), ("ci/radv-vega10-fails.txt", list)];
    let places = ["navi21 | dEQP-VK.a xpass", "vega10 | dEQP-VK.a xfail"];
    assert_eq!(mended(&lists, &places), (b"# why\r\ndEQP-VK.ab,Crash\r\n".to_vec(), vec!["removed".into()]));
    let layered = [("ci/zink-radv-navi21-fails.txt", list), lists[0]];
    assert_eq!(mended(&layered, &["radv-navi21 | dEQP-VK.a xpass"]), (list.to_vec(), vec!["removed".into()]));
    assert_eq!(mended(&layered, &["navi21 | dEQP-VK.a xpass"]).0, list);
    assert_eq!(mended(&lists, &["raw | dEQP-VK.a xpass"]).0, list);
    assert_ne!(mended(&lists[..1], &["raw | dEQP-VK.a xpass"]).0, list);
}

#[test]
fn an_expectation_is_removed_or_bounded_and_the_rest_of_the_settings_stays() {
    let source = "\u{feff}# top\r\nlabels = []\r\n\r\n[[expect]]\r\n  tests = \"mul*\" # why\r\n  issue = \"#3\"\r\n\r\n# next\r\n[[expect]]\r\ntests = \"add\"\r\n";
    let after = |places: &[&str]| text(Settings::PATH, source, places).0;
    assert_eq!(
        after(&["arc | mul1 xpass; add xfail"]),
        "\u{feff}# top\r\nlabels = []\r\n\r\n# next\r\n[[expect]]\r\ntests = \"add\"\r\n"
    );
    let bounded = source.replace("# why", "# why\r\n  when = \"toolkit < 13.0\"");
    for older in ["arc toolkit=12.4 | mul1 xfail", "arc old toolkit=12.4 | mul1 xfail"] {
        assert_eq!(after(&["arc toolkit=13.0 | mul1 xpass", "pvc toolkit=13.1 | mul1 xpass", older]), bounded);
    }
    for other in ["pvc toolkit=13.0 | mul1 xfail", "pvc cut | add xfail", "arc toolkit=13.0 | mul2 flaky"] {
        assert_eq!(after(&["arc toolkit=13.0 | mul1 xpass", other]), source);
    }
}
