//! Points absolute paths into the user's checkout at a worktree. Otherwise every trial would test the same code.

use crate::runner::suite::Suite;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const SEARCH_PATHS: [&str; 3] = ["PATH", "PYTHONPATH", "LD_LIBRARY_PATH"];

patterns! {
    /// It may follow a short option, as in `-I/src`.
    ABSOLUTE_PATH_START = r#"(?:^|[\s"'=:;,(<>])(?:-[A-Za-z])?$"#;
    REST_OF_PATH = r#"^[^\s"':;,)]*"#;
}

pub struct Relocation {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Relocation {
    /// A file that only the checkout has, such as an interpreter or a model, is still taken from there.
    fn path(&self, path: &Path) -> Option<PathBuf> {
        let moved = self.to.join(path.strip_prefix(&self.from).ok()?);
        (!path.is_file() || moved.exists()).then_some(moved)
    }

    fn text(&self, text: &str) -> String {
        let (from, to) = (self.from.to_string_lossy(), self.to.to_string_lossy());
        let mut relocated = text.to_owned();
        for (at, _) in text.rmatch_indices(&*from) {
            let end = at + from.len();
            let rest = REST_OF_PATH.find(&text[end..]).map_or(0, |rest| rest.len());
            if ABSOLUTE_PATH_START.is_match(&text[..at]) && self.path(Path::new(&text[at..end + rest])).is_some() {
                relocated.replace_range(at..end, &to);
            }
        }
        relocated
    }

    pub fn suite(&self, suite: &Suite) -> Suite {
        let each = |texts: &[String]| texts.iter().map(|text| self.text(text)).collect();
        let build = suite.build.as_deref().map(|build| self.text(build));
        Suite { command: each(&suite.command), build, reports: each(&suite.reports), ..suite.clone() }
    }

    /// In a search path, the worktree's folder goes before the checkout's.
    pub fn variables(&self) -> Vec<(String, OsString)> {
        let with_twins = |name: &str| {
            let folders = std::env::var_os(name)?;
            let twinned = std::env::split_paths(&folders).flat_map(|own| self.path(&own).into_iter().chain([own]));
            Some((name.to_owned(), std::env::join_paths(twinned).ok()?))
        };
        let workspace = std::env::var_os("GITHUB_WORKSPACE").and_then(|own| self.path(Path::new(&own)));
        let workspace = workspace.map(|moved| ("GITHUB_WORKSPACE".to_owned(), moved.into()));
        SEARCH_PATHS.into_iter().filter_map(with_twins).chain(workspace).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_into_the_checkout_move_but_for_files_that_only_it_has() {
        let [own, worktree] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        for file in [own.path().join("k.c"), own.path().join("python"), worktree.path().join("k.c")] {
            std::fs::write(file, "").unwrap();
        }
        let relocation = Relocation { from: own.path().into(), to: worktree.path().into() };
        let spelled = |text: &str| {
            text.replace("OWN", &own.path().to_string_lossy()).replace("NEW", &worktree.path().to_string_lossy())
        };
        for (text, expected) in [
            ("cd OWN && cc -IOWN/include 'OWN/k.c' --out=OWN/k", "cd NEW && cc -INEW/include 'NEW/k.c' --out=NEW/k"),
            ("OWN/python OWN/k.c", "OWN/python NEW/k.c"),
            ("OWN-data/a /mntOWN/a", "OWN-data/a /mntOWN/a"),
        ] {
            assert_eq!(relocation.text(&spelled(text)), spelled(expected));
        }
    }
}
