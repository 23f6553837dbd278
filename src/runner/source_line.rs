//! The line in the checkout that a failure is about.

use crate::model::Detail;
use std::path::{Component, Path};

patterns! {
    /// As pytest, GoogleTest, Catch2 and FileCheck write a place, and as a Python traceback does.
    PLACE = r#"(?m)^[ #|]*(\S+\.\w+):(\d+):|File "([^"]+)", line (\d+)"#;
}

/// The first place in its message that is a file under `root`, or else the one that its report gives.
/// The path is relative to `root`.
pub fn source_line(detail: &Detail, root: &Path) -> Option<(String, u32)> {
    let in_message = PLACE.captures_iter(&detail.message).take(50).filter_map(|found| {
        let (_, [file, line]) = found.extract();
        Some((file, line.parse().ok()?))
    });
    let mut places = in_message.chain(detail.file.as_deref().zip(detail.line));
    places.find_map(|(file, line)| Some((in_checkout(Path::new(file), root)?, line)))
}

fn in_checkout(file: &Path, root: &Path) -> Option<String> {
    // A compiler that runs in a build folder names the sources from there.
    let file = file.components().skip_while(|part| *part == Component::ParentDir).collect::<std::path::PathBuf>();
    let whole = file.canonicalize().ok()?;
    let inside = whole.strip_prefix(root.canonicalize().ok()?).ok()?.to_str()?.replace('\\', "/");
    (!inside.contains("/site-packages/")).then_some(inside)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_failing_line_comes_before_the_tests_own_and_only_a_file_of_the_checkout_counts() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let line_of = |message: &str| {
            let detail =
                Detail { message: message.into(), file: Some("src/lib.rs".into()), line: Some(1), ..Detail::default() };
            source_line(&detail, root).map(|(file, line)| format!("{file}:{line}")).unwrap()
        };
        assert_eq!(line_of("E  assert 1\n\nabsent.py:3: in f\nsrc/main.rs:5: AssertionError"), "src/main.rs:5");
        assert_eq!(line_of(&format!("{}/src/main.rs:7: Failure", root.display())), "src/main.rs:7");
        assert_eq!(line_of("  File \"../src/main.rs\", line 2, in f"), "src/main.rs:2");
        assert_eq!(line_of("/etc/ld.so.conf:1: Failure"), "src/lib.rs:1");
    }
}
