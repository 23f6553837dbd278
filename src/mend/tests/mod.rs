mod lit;
mod python;

use super::*;
use crate::model::{Lane, Status};

/// From a line such as `arc driver=2 | a.cpp xpass; b.py::t xfail since why`. `cut` is not whole, and `old` is replaced.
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
    place.lit.read_xfail(about);
    for case in cases.split("; ").filter(|case| !case.is_empty()) {
        let (case, reason) = case.split_once(" since ").unwrap_or((case, ""));
        let (test, status) = case.rsplit_once(' ').unwrap();
        place.add(test.to_owned(), status.parse().unwrap(), reason);
    }
    place
}

/// The first file afterwards, and each mark's fate. Mending that again must change nothing.
#[track_caller]
fn mended(files: &[(&str, &[u8])], places: &[&str]) -> (Vec<u8>, Vec<String>) {
    let places = Vec::from_iter(places.iter().map(|line| place(line)));
    let xpasses = places.iter().flat_map(|place| &place.tests).filter(|(_, status)| **status == Status::Xpass);
    let proof = Proof { sought: xpasses.map(|(test, _)| test.clone()).collect(), places };
    let all = Files::from_iter(files.iter().map(|(path, bytes)| (path.to_string(), bytes.to_vec())));
    let (paths, mut sources) = (all.keys().cloned().collect(), Sources { files: all, ..Sources::default() });
    let listing = Listing::new(&paths, &[], &proof.tests());
    let first = plan(&proof, &listing, &sources);
    let before = first.edited.into_iter().map(|(path, new)| (path.clone(), sources.files.insert(path, new)));
    let before = BTreeMap::from_iter(before);
    let unknown = before.keys().map(|path| (path.clone(), None)).collect();
    for tested in [before, unknown] {
        sources.tested = (0..proof.places.len()).map(|place| (place, tested.clone())).collect();
        assert_eq!(plan(&proof, &listing, &sources).edited, Files::new());
    }
    (sources.files[files[0].0].clone(), first.marks.iter().map(|mark| mark.fate.to_string()).collect())
}

#[track_caller]
fn text(path: &str, source: &str, places: &[&str]) -> (String, String) {
    let (bytes, fates) = mended(&[(path, source.as_bytes())], places);
    (String::from_utf8(bytes).unwrap(), fates.join("; "))
}

#[test]
fn a_name_leads_to_one_file_of_the_checkout_or_to_none() {
    let paths = BTreeSet::from(["a/t.c", "b/t.c", "bt.c", "a/u.c"].map(str::to_owned));
    let files = |test: &str, folders: &[String], others: &[&str]| {
        Listing::new(&paths, folders, &others.iter().copied().chain([test]).collect()).files_of(test)
    };
    assert_eq!(files("S :: t.c", &[], &["Other :: u.c"]), ["a/t.c", "b/t.c"]);
    assert_eq!(files("S :: t.c", &[], &["S :: u.c"]), ["a/t.c"]);
    assert_eq!(files("S :: t.c", &["b".to_owned()], &["S :: u.c"]), ["b/t.c"]);
    for test in ["S :: ../t.c", "S :: /etc/passwd", "../../x.py::t", "S :: ..\\t.c", "C:/x.py::t"] {
        assert_eq!(files(test, &["b".to_owned()], &[]), [""; 0]);
    }
    let mark = &b"// XFAIL: *\n"[..];
    assert_eq!(mended(&[("a/t.c", mark), ("b/t.c", mark)], &["arc | S :: t.c xpass"]).0, mark);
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
