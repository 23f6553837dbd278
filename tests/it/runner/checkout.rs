//! A search switches commits in the user's own checkout, and loses nothing there.

use super::bisect::{bisect, culprits};
use crate::support::checkout::{BUILD, Checkout, git};
use crate::support::*;
use serde_json::json;
use std::fs::{read_to_string, write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use tempfile::tempdir;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n";

/// Eight commits after a good one. The fifth breaks `mul`, and most change `src/notes` and the top of `src/long`.
fn history(dir: &Path) -> (Checkout<'_>, String) {
    let mut checkout = Checkout::new(dir);
    checkout.change("long", &format!("old\n{LINES}"));
    checkout.commits.remove(0);
    checkout.quiet(3);
    checkout.change("long", &format!("new\n{LINES}"));
    let culprit = checkout.change("mul", "echo wrong");
    checkout.quiet(3);
    (checkout, culprit)
}

fn finds(command: &mut Command, culprit: &str) -> String {
    let ran = run(command);
    let said = ran.err.clone();
    assert_eq!(culprits(ran), [json!([["mul"], [culprit], []])], "{said}");
    said
}

fn with_build(checkout: &Checkout<'_>, build: &str) -> Command {
    let mut command = kernelwatch(checkout.dir);
    command.args(["bisect", "--good", &checkout.commits[0], "--bad=main", "--json", "--deterministic"]);
    command.args(["--build", &format!("{build}; {BUILD}"), "--", "sh", "suite.sh"]);
    command
}

/// A search that waits in the build of its good end until the file `../go` exists.
#[allow(unsafe_code, reason = "a signal's action can be set only through C")]
fn paused(checkout: &Checkout<'_>) -> Child {
    let mut command = with_build(checkout, "touch ../paused; until [ -e ../go ]; do sleep 0.05; done");
    // Under nohup the search would inherit an ignored SIGHUP, and outlive it.
    let heed_hang_up = || {
        // SAFETY: the default action runs none of our code.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(heed_hang_up) };
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the search has switched", || checkout.dir.join("../paused").exists());
    child
}

fn resume(checkout: &Checkout<'_>, search: Child) -> String {
    write(checkout.dir.join("../go"), "").unwrap();
    String::from_utf8(search.wait_with_output().unwrap().stderr).unwrap()
}

fn signal(mut search: Child, name: &str) {
    run(Command::new("kill").args([name, &search.id().to_string()])).ok();
    search.wait().unwrap();
}

fn plain_run(dir: &Path) -> Command {
    let mut command = kernelwatch(dir);
    command.args(["run", "--bundle=b.zip", "--build", BUILD, "--", "sh", "suite.sh"]);
    command
}

/// The text of a file under the ref that a message names.
fn kept(dir: &Path, said: &str, file: &str) -> String {
    let name = said.split_whitespace().find(|word| word.starts_with("refs/kernelwatch/")).expect(said);
    git(dir, &format!("show {name}:{file}"))
}

#[test]
fn staged_unstaged_untracked_and_ignored_work_is_as_it_was() {
    let dir = tempdir().unwrap();
    let (mut checkout, culprit) = history(dir.path());
    let file = |name: &str| dir.path().join(name);
    git(dir.path(), "rm -q src/notes");
    write(file(".gitignore"), "/built\n/src/notes\n").unwrap();
    checkout.commit("Ignore-the-notes");
    let work = [("src/notes", "ignored"), ("src/long", "staged"), ("added", "new"), ("promised", "soon")];
    work.iter().for_each(|(name, text)| write(file(name), text).unwrap());
    git(dir.path(), "add src/long added");
    git(dir.path(), "add -N promised");
    write(file("src/long"), "unstaged").unwrap();
    write(file("untracked"), "loose").unwrap();
    let before = checkout.state();

    let said = finds(&mut bisect(dir.path(), &checkout.commits[0], "--json"), &culprit);
    assert_has(&said, &["your src/long does not apply"]);
    assert_eq!(checkout.state(), before);
    assert_eq!(["src/notes", "untracked"].map(|name| read_to_string(file(name)).unwrap()), ["ignored", "loose"]);
}

#[test]
fn an_edit_is_carried_to_commits_that_have_changed_its_file_elsewhere() {
    let dir = tempdir().unwrap();
    let (checkout, culprit) = history(dir.path());
    write(dir.path().join("src/long"), format!("new\n{LINES}mine\n")).unwrap();
    let before = checkout.state();
    finds(&mut with_build(&checkout, "grep -q mine src/long"), &culprit);
    assert_eq!(checkout.state(), before);
}

#[test]
fn a_file_and_a_folder_of_one_name_lose_nothing() {
    let dir = tempdir().unwrap();
    let mut checkout = Checkout::new(dir.path());
    std::fs::create_dir(dir.path().join("src/folder")).unwrap();
    write(dir.path().join("src/folder/inner"), "old").unwrap();
    checkout.change("file", "old");
    checkout.commits.remove(0);
    git(dir.path(), "rm -qr src/folder src/file");
    let culprit = checkout.change("mul", "echo wrong");
    std::fs::create_dir(dir.path().join("src/file")).unwrap();
    let mine = ["src/folder", "src/file/inner"].map(|name| dir.path().join(name));
    mine.iter().for_each(|path| write(path, "mine").unwrap());
    finds(&mut bisect(dir.path(), &checkout.commits[0], "--json"), &culprit);
    assert_eq!(mine.map(|path| read_to_string(path).unwrap()), ["mine", "mine"]);
}

#[test]
fn another_repository_in_the_way_is_left_alone() {
    for old_path in ["lib", "lib/a.c"] {
        let dir = tempdir().unwrap();
        let mut checkout = Checkout::new(dir.path());
        std::fs::create_dir_all(dir.path().join(old_path).parent().unwrap()).unwrap();
        write(dir.path().join(old_path), "vendored").unwrap();
        let good = checkout.commit("Vendor");
        git(dir.path(), "rm -qr lib");
        write(dir.path().join(".git/info/exclude"), "lib").unwrap();
        checkout.change("mul", "echo wrong");
        let own = dir.path().join("lib");
        let library = Checkout::new(&own);
        write(own.join("a.c"), "mine").unwrap();
        let before = [checkout.state(), library.state()];
        run(&mut bisect(dir.path(), &good, "")).refused(&["belongs to another repository"]);
        assert_eq!(
            ([checkout.state(), library.state()], read_to_string(own.join("a.c")).unwrap()),
            (before, "mine".into())
        );
    }
}

#[test]
fn a_file_keeps_its_permissions_and_what_git_would_filter_out() {
    use std::os::unix::fs::PermissionsExt;
    let dir = tempdir().unwrap();
    let (checkout, culprit) = history(dir.path());
    let (file, text) = (dir.path().join("src/long"), format!("new\n{LINES}").replace('\n', "\r\n"));
    write(dir.path().join(".git/info/attributes"), "* text=auto").unwrap();
    write(&file, &text).unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    finds(&mut bisect(dir.path(), &checkout.commits[0], "--json"), &culprit);
    assert_eq!((read_to_string(&file).unwrap(), file.metadata().unwrap().permissions().mode() & 0o777), (text, 0o600));
}

#[test]
fn edits_that_a_reset_undoes_during_a_search_are_kept_under_a_ref() {
    let dir = tempdir().unwrap();
    let (checkout, culprit) = history(dir.path());
    write(dir.path().join("src/long"), format!("new\n{LINES}mine\n")).unwrap();
    let said = finds(&mut with_build(&checkout, "git checkout -q -- ."), &culprit);
    assert_has(&kept(dir.path(), &said, "src/long"), &["mine"]);
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_not_lost() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let dir = tempdir().unwrap();
        let (checkout, culprit) = history(dir.path());
        git(dir.path(), &format!("update-index {flag} src/notes"));
        write(dir.path().join("src/notes"), "my own settings").unwrap();
        let before = checkout.state();
        finds(&mut bisect(dir.path(), &checkout.commits[0], "--json"), &culprit);
        assert_eq!(
            (checkout.state(), read_to_string(dir.path().join("src/notes")).unwrap()),
            (before, "my own settings".into())
        );
    }
}

#[test]
fn edits_during_a_search_are_carried_home_or_kept_under_a_ref() {
    let dir = tempdir().unwrap();
    let own = dir.path().join("own");
    let (checkout, _) = history(&own);
    let (search, notes) = (paused(&checkout), git(&own, "show main:src/notes"));
    write(own.join("src/long"), format!("old\n{LINES}meanwhile\n")).unwrap();
    write(own.join("src/notes"), "does not apply").unwrap();
    let said = resume(&checkout, search);
    assert_eq!(read_to_string(own.join("src/long")).unwrap(), format!("new\n{LINES}meanwhile\n"));
    assert_eq!(
        (read_to_string(own.join("src/notes")).unwrap(), kept(&own, &said, "src/notes")),
        (notes, "does not apply".into())
    );
    assert_eq!(git(&own, "status --porcelain --branch"), "## main\n M src/long");
}

#[test]
fn after_any_signal_the_next_run_tests_the_users_own_code() {
    for name in ["-HUP", "-TERM", "-KILL"] {
        let dir = tempdir().unwrap();
        let own = dir.path().join("own");
        let (checkout, _) = history(&own);
        write(own.join("src/notes"), "staged").unwrap();
        git(&own, "add src/notes");
        let before = checkout.state();
        signal(paused(&checkout), name);
        assert_eq!(checkout.state() == before, name != "-KILL");
        let ran = run(&mut plain_run(&own));
        assert_has(&ran.err, &["1 fail"]);
        assert_eq!((checkout.state(), ran.err.contains("putting the checkout back")), (before, name == "-KILL"));
    }
}

#[test]
fn a_switch_that_was_cut_off_half_way_is_undone() {
    let dir = tempdir().unwrap();
    let own = dir.path().join("own");
    let (checkout, _) = history(&own);
    // A filter runs while git writes the files, and this one kills git once the search is dead.
    let filter = "[ -e ../go ] || { touch ../paused; until [ -e ../go ]; do sleep 0.05; done; kill -9 $PPID; touch ../killed; }; cat";
    run(Command::new("git").current_dir(&own).args(["config", "filter.fatal.smudge", filter])).ok();
    write(own.join(".git/info/attributes"), "src/notes filter=fatal\n").unwrap();
    let status = || git(&own, "status --porcelain --branch");
    signal(paused(&checkout), "-KILL");
    write(dir.path().join("go"), "").unwrap();
    wait_until("git is dead", || dir.path().join("killed").exists());
    assert_ne!(status(), "## main");
    assert_has(&run(&mut plain_run(&own)).err, &["putting the checkout back", "1 fail"]);
    assert_eq!(status(), "## main");
}

#[test]
fn a_user_who_has_moved_on_is_left_there_and_told_where_the_work_is() {
    let dir = tempdir().unwrap();
    let own = dir.path().join("own");
    let (checkout, _) = history(&own);
    write(own.join("src/notes"), "mine").unwrap();
    signal(paused(&checkout), "-KILL");
    // The very commit that the search was at, as a control run would check out.
    git(&own, &format!("checkout -qf {}", checkout.commits[0]));
    let ran = run(&mut plain_run(&own)).ok();
    assert_eq!(
        (git(&own, "rev-parse HEAD"), kept(&own, &ran.err, "src/notes")),
        (checkout.commits[0].clone(), "mine".into())
    );
    assert_lacks(&git(&own, "branch"), &["kernelwatch"]);
}

#[test]
fn a_second_search_is_refused_and_a_run_waits() {
    let dir = tempdir().unwrap();
    let own = dir.path().join("own");
    let (checkout, _) = history(&own);
    let (search, log) = (paused(&checkout), dir.path().join("log"));
    run(&mut bisect(&own, &checkout.commits[0], "")).refused(&["another search"]);
    let mut waiting =
        plain_run(&own).stdout(Stdio::null()).stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap();
    wait_until("the run waits", || read_to_string(&log).unwrap().contains("waiting for a search"));
    resume(&checkout, search);
    waiting.wait().unwrap();
    assert_has(&read_to_string(&log).unwrap(), &["1 fail"]);
}

#[test]
fn a_job_that_shares_its_checkout_only_repeats() {
    let dir = tempdir().unwrap();
    let own = dir.path().join("own");
    let (checkout, _) = history(&own);
    let mut other = kernelwatch(&own);
    other.args([
        "run",
        "--bundle=other.zip",
        "--",
        "sh",
        "-c",
        "touch ../paused; until [ -e ../go ]; do sleep 0.05; done",
    ]);
    let other = other.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the other job runs", || dir.path().join("paused").exists());
    let mut job = kernelwatch(&own);
    job.args(["run", "--gate", "--settle=1", "--pr=1", "--base", &checkout.commits[7], "--build", BUILD]);
    let ran = run(job.args(["--", "sh", "suite.sh"]));
    assert_has(&ran.err, &["only repeated: another job is using this checkout"]);
    assert_eq!(ran.code, 1);
    run(&mut bisect(&own, &checkout.commits[0], "")).refused(&["another job is using this checkout"]);
    resume(&checkout, other);
}

#[test]
fn gits_variables_redirect_neither_the_search_nor_its_build() {
    let dir = tempdir().unwrap();
    let [own, other] = ["own", "other"].map(|name| dir.path().join(name));
    let ((checkout, culprit), bystander) = (history(&own), Checkout::new(&other));
    let before = [checkout.state(), bystander.state()];
    let mut command = with_build(&checkout, "git ls-files | grep -q src/long");
    command.env("GIT_DIR", other.join(".git")).env("GIT_INDEX_FILE", other.join(".git/index"));
    finds(command.env("GIT_WORK_TREE", &other), &culprit);
    assert_eq!([checkout.state(), bystander.state()], before);
}

#[test]
fn a_submodules_branch_and_edits_are_put_back() {
    let dir = tempdir().unwrap();
    let [library_dir, own] = ["library", "own"].map(|name| dir.path().join(name));
    let (mut library, mut checkout) = (Checkout::new(&library_dir), Checkout::new(&own));
    git(&own, "submodule -q add ../library library");
    let good = checkout.change("mul", "[ ! -e library/src/mul ] || echo wrong");
    library.quiet(1);
    library.change("mul", "x");
    git(&own.join("library"), "pull -q origin main");
    let culprit = checkout.commit("Move-the-library");
    checkout.quiet(2);
    write(own.join("library/src/notes"), "mine").unwrap();
    let inner = Checkout { dir: &own.join("library"), commits: Vec::new() };
    let before = [checkout.state(), inner.state()];
    finds(&mut bisect(&own, &good, "--json"), &culprit);
    assert_eq!([checkout.state(), inner.state()], before);
}

#[test]
fn python_runs_each_commits_own_source_however_quick_the_switch() {
    let dir = tempdir().unwrap();
    let own = dir.path().join("own");
    let mut checkout = Checkout::new(&own);
    checkout.change("kernel.py", "a + b");
    checkout.commits.remove(0);
    checkout.change("kernel.py", "a - b");
    checkout.change("kernel.py", "a * b");
    let culprit = checkout.change("mul", "echo wrong");
    finds(
        &mut with_build(&checkout, "echo $(date -r src/kernel.py +%s) $(cat src/kernel.py | tr -d ' ') >>../seen"),
        &culprit,
    );
    let seen = read_to_string(dir.path().join("seen")).unwrap();
    let seen = Vec::from_iter(seen.lines().map(|line| line.split_once(' ').unwrap()));
    assert!(seen.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].1 == pair[1].1), "{seen:?}");
}

#[test]
fn a_full_disk_ends_the_search_and_blames_no_commit() {
    let dir = tempdir().unwrap();
    let (checkout, _) = history(dir.path());
    let before = checkout.state();
    let build = format!(
        "[ $(git rev-parse HEAD) != {} ] || {{ echo 'ld: No space left on device'; false; }}",
        checkout.commits[4]
    );
    run(&mut with_build(&checkout, &build)).refused(&["ld: No space", "the disk is full"]);
    assert_eq!(checkout.state(), before);
}

#[test]
fn a_private_shallow_clone_asks_for_no_password() {
    let dir = tempdir().unwrap();
    let [origin, clone] = ["origin", "clone"].map(|name| dir.path().join(name));
    let (checkout, _) = history(&origin);
    git(dir.path(), &format!("clone -q --depth 1 file://{} clone", origin.display()));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    git(&clone, &format!("remote set-url origin http://{}/private", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = std::io::Read::read(&mut stream, &mut [0; 4096]);
            let refusal = "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n";
            _ = std::io::Write::write_all(&mut stream, refusal.as_bytes());
        }
    });
    let host = super::Host::bare(dir.path());
    host.tool("ask", "touch ../asked");
    let mut command = bisect(&clone, &checkout.commits[0], "");
    command.env("GIT_ASKPASS", host.bin().join("ask")).env("no_proxy", "*");
    run(&mut command).refused(&["actions/checkout", "fetch-depth: 0", "prompts disabled"]);
    assert!(!dir.path().join("asked").exists());
}
