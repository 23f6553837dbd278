//! Input past a limit is refused, with the limit's name.

use super::saved::gzip;
use super::*;

#[test]
fn depth_ids_and_files() {
    with_files(&[("r", "<testsuite>".repeat(100_000))], &["read", "r"]).refused(&["depth 64"]);
    let deepest = format!("{}<testcase name=\"a\"/>{}", "<testsuite>".repeat(63), "</testsuite>".repeat(63));
    assert_eq!(statuses(&read(deepest)), ["a pass"]);
    with_files(&[("r", format!("<testsuite><testcase name=\"{}\"/></testsuite>", "n".repeat(4097)))], &["read", "r"])
        .refused(&["4 KiB"]);
    with_files(&[("r", format!("{},Pass,1\n", "n".repeat(4097)))], &["read", "r"]).refused(&["4 KiB"]);
    let names: Vec<String> = (0..=10_000).map(|n| n.to_string()).collect();
    with_files(&names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>(), &["read", "."])
        .refused(&["10,000 files"]);
}

#[test]
fn a_bomb_is_refused_before_it_is_parsed() {
    let bomb = [gzip(b"<testsuite>"), gzip(&vec![b' '; 8 << 20]).repeat(257)].concat();
    with_files(&[("bomb.gz", bomb)], &["read", "bomb.gz"]).refused(&["bomb.gz", "2 GiB"]);

    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("reports/1/r.xml", zip::write::SimpleFileOptions::default()).unwrap();
    let mut zip = zip.finish().unwrap().into_inner();
    // The unpacked size in the central directory's entry.
    let entry = memchr::memmem::find(&zip, b"PK\x01\x02").unwrap();
    zip[entry + 24..entry + 28].copy_from_slice(&(3_u32 << 30).to_le_bytes());
    with_files(&[("bomb.zip", zip)], &["read", "bomb.zip"]).refused(&["2 GiB"]);
}

#[test]
fn a_huge_message_keeps_its_ends() {
    let said = format!("first {} last", "x".repeat(3 << 20));
    let xml = format!("<testsuite><testcase name=\"a\"><failure>{said}</failure></testcase></testsuite>");
    for report in [read(xml), read(format!(r#"{{"tests": [{{"name": "a", "code": "FAIL", "output": "{said}"}}]}}"#))] {
        let message = text(&report["cases"][0]["message"]);
        assert!(
            message.starts_with("first x") && message.ends_with("x last") && (16_384..16_500).contains(&message.len())
        );
    }
}
