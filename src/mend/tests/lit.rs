use super::*;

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
        ("// XFAIL: pvc\n// XFAIL: arc\n// XFAIL-TRACKER: #1\n", "// XFAIL: pvc\n// XFAIL-TRACKER: #1\n"),
        ("// UNSUPPORTED: cpu\n// a/b#5\n// XFAIL: arc\n// XFAIL-TRACKER: #1\n", "// UNSUPPORTED: cpu\n// a/b#5\n"),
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
    for source in ["int x; // XFAIL: *\n", "// XFAIL: a, \\\n// XFAIL: b\n", "// XFAIL: (arc\n"] {
        assert!(lit(source, &["arc | xpass"]).1.starts_with("kept: edit it by hand"));
    }
}

/// What is left of a.c's list, beside tests of one directive each. A place has a letter for each test's result.
#[track_caller]
fn left_of(list: &str, others: &[&str], places: &[&str]) -> String {
    let mut sources = vec![("a.c".to_owned(), format!("// XFAIL: {list}\n"))];
    sources.extend(others.iter().enumerate().map(|(at, line)| (format!("{at}.c"), format!("// {line}\n"))));
    let place = |place: &&str| {
        let (about, letters) = place.split_once(" | ").unwrap();
        let status = |letter: char| ["xpass", "xfail", "pass", "skip", "fail"]["Xxpsf".find(letter).unwrap()];
        let cases =
            sources.iter().zip(letters.chars()).map(|((path, _), letter)| format!("S :: {path} {}", status(letter)));
        format!("{about} | {}", Vec::from_iter(cases).join("; "))
    };
    let places = Vec::from_iter(places.iter().map(place));
    let files = Vec::from_iter(sources.iter().map(|(path, text)| (path.as_str(), text.as_bytes())));
    let (after, fates) = mended(&files, &Vec::from_iter(places.iter().map(String::as_str)));
    match fates.iter().find(|fate| fate.starts_with("kept")) {
        Some(why) if after == sources[0].1.as_bytes() => why.clone(),
        _ => String::from_utf8(after).unwrap().replace("// XFAIL: ", "").trim().to_owned(),
    }
}

#[test]
fn an_xpass_proves_its_condition_whatever_the_lane_is_called() {
    assert_eq!(left_of("gpu", &[], &["arc | X"]), "");
    assert_eq!(left_of("(opencl && !cpu)", &[], &["arc | X", "pvc | p", "mi300 | f"]), "");
    assert_eq!(left_of("cpu, gpu", &[], &["arc | X"]), "kept: the results do not tell which held on arc: cpu, or gpu");
}

#[test]
fn other_tests_tell_which_alternative_held() {
    for (other, result) in [
        ("XFAIL: gpu", 'x'),
        ("XFAIL: gpu", 'X'),
        ("REQUIRES: gpu", 'p'),
        ("XFAIL: cpu", 'p'),
        ("UNSUPPORTED: cpu", 'f'),
    ] {
        assert_eq!(left_of("cpu, gpu", &[other], &[&format!("arc | X{result}")]), "cpu", "{other}");
    }
    let others = ["XFAIL: Clang && DirectX", "XFAIL: Metal"];
    assert_eq!(left_of("Clang && (DirectX || Metal || Vulkan)", &others, &["a | Xxp"]), "Clang && (Metal || Vulkan)");
    assert!(left_of("cpu, gpu", &["REQUIRES: gpu"], &["arc | Xs"]).starts_with("kept"));
    assert!(left_of("cpu, gpu", &["XFAIL: cpu"], &["arc junit | Xp"]).starts_with("kept"));
}

#[test]
fn a_term_that_some_lanes_need_is_narrowed_by_what_tells_them_apart() {
    let others = ["UNSUPPORTED: gpu-intel-dg2", "REQUIRES: gpu-intel-dg2"];
    assert_eq!(left_of("gpu", &others, &["arc | Xsp", "pvc | xps"]), "gpu && !gpu-intel-dg2");
    assert_eq!(left_of("*", &others, &["arc | Xsp", "pvc | xps"]), "!gpu-intel-dg2");
    assert_eq!(
        left_of("gpu", &others, &["arc | Xsp", "pvc | xps", "a770 | xsp"]),
        "kept: it is still needed on a770 and pvc"
    );
    assert_eq!(left_of("gpu", &[], &["arc | X", "pvc | x"]), "kept: it is still needed on pvc");
    let listed = ["a features=gpu,fp64,arch-a | X", "b features=gpu,arch-b | x", "c features=gpu,arch-c | x"];
    assert_eq!(left_of("gpu", &[], &listed), "gpu && !arch-a");
    let (others, places) = (["XFAIL: NV", "XFAIL: Vulkan"], ["a | Xxx", "b | xxp", "c | xpx"]);
    assert_eq!(left_of("Clang", &others, &places), "Clang && !(Vulkan && NV)");
}

#[test]
fn a_list_of_features_and_the_system_and_last_the_lanes_name_tell_too() {
    assert_eq!(left_of("dg2, hip", &[], &["arc features=dg2,linux | X"]), "hip");
    assert_eq!(left_of("target={{x86.*}}, hip", &[], &["arc features=target=x86_64 | X"]), "hip");
    assert_eq!(left_of("gpu, windows", &[], &["arc os=Ubuntu | X"]), "windows");
    assert_eq!(left_of("gpu-intel-arc, hip", &[], &["arc | X"]), "hip");
    assert_eq!(left_of("arc || pvc || hip", &[], &["arc | X", "pvc | x"]), "pvc || hip");
    assert_eq!(left_of("arc, pvc", &[], &["arc | X", "pvc | X"]), "");
    assert_eq!(left_of("arc, dg2", &[], &["arc | X", "b580 | x"]), "kept: it is still needed on b580");
    assert_eq!(left_of("AMD, WARP", &["XFAIL: AMD"], &["amd | Xp"]), "AMD");
    assert!(left_of("AMD, DirectX", &[], &["amd-warp | X"]).starts_with("kept"));
}

#[test]
fn a_failure_that_lit_xfail_expects_clears_no_mark() {
    assert!(left_of("hip", &[], &["arc LIT_XFAIL=b.c;a.c | X"]).starts_with("kept: LIT_XFAIL or --xfail expects"));
    assert!(left_of("hip", &["XFAIL: hip"], &["raw | Xp"]).starts_with("kept: the results disagree on whether hip"));
    assert!(left_of("hip", &["RUN: x"], &["raw | Xx"]).starts_with("kept: tests with no mark are expected to fail"));
    assert!(left_of("hip", &[], &["arc features=gpu | X"]).starts_with("kept"));
    assert!(left_of("windows", &[], &["arc os=Ubuntu | X"]).starts_with("kept"));
    assert!(left_of("hip", &["XFAIL: hip && gpu", "REQUIRES: gpu"], &["raw | Xpp"]).starts_with("kept"));
    assert_eq!(left_of("gpu", &["RUN: x"], &["arc LIT_XFAIL=0.c | Xx"]), "");
}

#[test]
fn a_file_that_runs_under_two_suites_names_is_one_test() {
    for places in [&["a | DX :: a.c xpass", "b | VK :: a.c xfail"][..], &["raw | DX :: a.c xpass; VK :: a.c xfail"]] {
        assert!(text("a.c", "# XFAIL: Clang\n", places).1.starts_with("kept: it is still needed"));
    }
}

#[test]
fn a_comment_that_only_tracks_a_mark_goes_with_it() {
    let after = |source: &str| {
        lit(&source.replace("URL", "https://a.org/issues/1"), &["arc | xpass"])
            .0
            .replace("https://a.org/issues/1", "URL")
    };
    for comment in
        ["# Bug: URL", "# Bug URL and URL\r", "# Tracked upstream: URL", "# URL", "# Bug: a/b#12\n# Unimplemented URL"]
    {
        assert_eq!(after(&format!("# REQUIRES: x\n{comment}\n# XFAIL: arc\n# RUN: x\n")), "# REQUIRES: x\n# RUN: x\n");
        assert_eq!(after(&format!("# XFAIL: arc\n{comment}\n\n")), "\n");
    }
    for kept in [
        "# The kernel follows the paper at\n# URL\n",
        "# Based on URL\n",
        "# Bug: URL\n\n",
        "x = URL\n",
        "# RUN: get URL\n",
    ] {
        assert_eq!(after(&format!("{kept}# XFAIL: arc\n")), kept);
    }
    for neighbour in ["# XFAIL: hip\n", "# UNSUPPORTED: hip\n"] {
        assert_eq!(after(&format!("# Bug: URL\n# XFAIL: arc\n{neighbour}")), format!("# Bug: URL\n{neighbour}"));
        assert_eq!(after(&format!("# XFAIL: arc\n# Bug: URL\n{neighbour}")), format!("# Bug: URL\n{neighbour}"));
    }
}

#[test]
fn a_skip_tells_of_the_features_that_lit_gives_for_it() {
    let files = [("a.c", &b"// XFAIL: gpu\n"[..]), ("r.c", b"// REQUIRES: dg2\n")];
    let after = |why: &str| {
        let pvc = format!("pvc | S :: a.c xfail; S :: r.c skip since {why}");
        mended(&files, &["arc | S :: a.c xpass; S :: r.c pass", &pvc]).0
    };
    assert_eq!(after("Test requires the following unavailable features: dg2"), b"// XFAIL: gpu && !dg2\n");
    assert_eq!(after("The driver is too old"), files[0].1);
}

#[test]
fn a_folders_own_features_say_nothing_of_other_folders() {
    let after = |configuration: &str| {
        let files = [
            ("a.c", &b"// XFAIL: gpu\n"[..]),
            ("m/r.c", b"// REQUIRES: xmx\n"),
            ("m/u.c", b"// UNSUPPORTED: xmx\n"),
            ("m/lit.local.cfg", configuration.as_bytes()),
        ];
        mended(&files, &["a | S :: a.c xpass; S :: m/u.c pass", "b | S :: a.c xfail; S :: m/r.c pass"]).0
    };
    assert_eq!(after("if has_xmx: config.available_features.add('xmx')"), b"// XFAIL: gpu\n");
    assert_eq!(after("config.unsupported = 'cpu' in config.available_features"), b"// XFAIL: gpu && xmx\n");
}
