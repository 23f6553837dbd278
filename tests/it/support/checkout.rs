//! A real git repository, in which a shell script stands in for a test suite.

use super::run;
use std::path::Path;

pub fn git(dir: &Path, arguments: &str) -> String {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"];
    let mut command = std::process::Command::new("git");
    command.current_dir(dir).args(identity).args(["-c", "protocol.file.allow=always"]).args(arguments.split(' '));
    run(&mut command).ok().out.trim().to_owned()
}

/// A test fails with what `built/TEST` says. The script keeps to `KERNELWATCH_TESTS`, and notes what it ran in `$LOG`.
const SUITE: &str = r#"
printf '<testsuite name="s">'
for test in add mul fft; do
  [ -z "$KERNELWATCH_TESTS" ] || grep -qx $test "$KERNELWATCH_TESTS" || continue
  echo $test >>"${LOG:-/dev/null}"
  said=$([ ! -e built/$test ] || . built/$test)
  printf '<testcase name="%s">%s</testcase>' $test "${said:+<failure message=\"$said\"/>}"
done
echo '</testsuite>'
"#;

pub const BUILD: &str = "[ ! -e src/broken ] || { echo error: it is broken; exit 1; }; rm -rf built && cp -R src built";

pub struct Checkout<'a> {
    pub dir: &'a Path,
    /// Oldest first.
    pub commits: Vec<String>,
}

impl<'a> Checkout<'a> {
    /// With one commit, in which all passes.
    pub fn new(dir: &'a Path) -> Self {
        std::fs::create_dir_all(dir.join("src")).unwrap();
        git(dir, "init -q -b main");
        std::fs::write(dir.join("suite.sh"), SUITE).unwrap();
        std::fs::write(dir.join(".gitignore"), "/built\n*.zip\n*.xml\n").unwrap();
        let mut checkout = Self { dir, commits: Vec::new() };
        checkout.quiet(1);
        checkout
    }

    /// Commits a file of `src`, or with no text its removal.
    pub fn change(&mut self, file: &str, text: &str) -> String {
        let path = self.dir.join("src").join(file);
        if text.is_empty() { std::fs::remove_file(path) } else { std::fs::write(path, text) }.unwrap();
        self.commit(&format!("Change-{file}"))
    }

    pub fn commit(&mut self, subject: &str) -> String {
        git(self.dir, "add -A");
        git(self.dir, &format!("commit -q -m {subject}"));
        self.commits.push(git(self.dir, "rev-parse HEAD"));
        self.tip()
    }

    /// Commits that change no result.
    pub fn quiet(&mut self, commits: usize) {
        (0..commits).for_each(|_| _ = self.change("notes", &self.commits.len().to_string()));
    }

    pub fn tip(&self) -> String {
        self.commits.last().unwrap().clone()
    }

    /// The branch, the changes, the index and the refs, which a search must leave as they were.
    pub fn state(&self) -> String {
        let questions = ["status --porcelain --branch", "diff", "diff --cached", "ls-files -v", "for-each-ref"];
        questions.map(|question| git(self.dir, question)).join("\n")
    }
}
