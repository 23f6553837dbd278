//! The docs' commands print what they say, and their links lead somewhere.

use crate::support::*;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use std::path::{Path, PathBuf};
use std::process::Command;

fn pages() -> Vec<PathBuf> {
    let mut pages = files_under(&project("docs"));
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.extend(["README.md", "CONTRIBUTING.md"].map(project));
    pages
}

fn read(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap()
}

fn blocks(page: &Path, languages: &[&str]) -> Vec<String> {
    let (text, mut blocks, mut is_inside) = (read(page), Vec::<String>::new(), false);
    for event in Parser::new(&text) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) if languages.contains(&&*language) => {
                blocks.push(String::new());
                is_inside = true;
            }
            Event::Text(code) if is_inside => blocks.last_mut().unwrap().push_str(&code),
            _ => is_inside = false,
        }
    }
    blocks
}

/// Runs a page's `console` blocks in one shell, in a copy of what they use. Each line that is shown must be printed, in order.
fn run_sessions(page: &Path) {
    const MARK: &str = "--- next command ---";
    let dir = tempfile::tempdir().unwrap();
    run(Command::new("cp").arg("-R").args(["examples", "runners"].map(project)).arg(dir.path())).ok();
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let session = blocks(page, &["console"]).concat().replace("\\\n", "").replace("127.0.0.1:8080", &address);
    let steps = Vec::from_iter(
        session.strip_prefix("$ ").unwrap().split("\n$ ").map(|step| step.split_once('\n').unwrap_or((step, ""))),
    );
    let script: String = steps.iter().map(|(command, _)| format!("{command}\necho '{MARK}'\n")).collect();

    let binary = Path::new(env!("CARGO_BIN_EXE_kernelwatch"));
    let mut shell = Command::new("bash");
    shell.env_clear().env("PATH", format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap()));
    let identity = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
        .map(|name| (name, "Example"));
    shell.envs(identity).env("HOME", dir.path()).env("KERNELWATCH_LISTEN", &address).current_dir(dir.path());
    let printed = run(shell.args(["-c", &format!("exec 2>&1\ntrap 'kill $(jobs -p) 2>/dev/null' EXIT\n{script}")])).out;

    assert_eq!(printed.matches(MARK).count(), steps.len(), "{printed}");
    for ((command, shown), printed) in steps.iter().zip(printed.split(MARK)) {
        let mut lines = printed.lines();
        for line in shown.lines().filter(|line| !["", "…"].contains(line)) {
            let pattern = regex::Regex::new(&format!("^{}$", regex::escape(line).replace('…', ".*"))).unwrap();
            assert!(lines.any(|line| pattern.is_match(line)), "`{command}` does not print {line:?}, but:\n{printed}");
        }
    }
}

#[test]
fn each_session_prints_what_its_page_shows() {
    let with_sessions = Vec::from_iter(pages().into_iter().filter(|page| !blocks(page, &["console"]).is_empty()));
    assert!(with_sessions.len() >= 3);
    with_sessions.iter().filter(|page| !page.ends_with("setups.md")).for_each(|page| run_sessions(page));
}

#[test]
#[ignore = "needs pytest, lit, CMake and GoogleTest"]
fn each_set_up_runs_with_its_real_harness() {
    run_sessions(&project("docs/setups.md"));
}

#[test]
fn the_set_ups_show_their_files_and_their_settings_are_valid() {
    let (page, dir) = (project("docs/setups.md"), tempfile::tempdir().unwrap());
    let shown = blocks(&page, &["yaml"]).into_iter().zip(blocks(&page, &["toml"]));
    assert_eq!(shown.len(), 4);
    for (name, (step, settings)) in ["pytest", "lit", "ctest", "backend-ops"].into_iter().zip(shown) {
        let folder = project("examples").join(name);
        assert!(read(&folder.join("workflow.yml")).replace("\n      ", "\n").ends_with(&step), "{name}");
        assert_eq!(read(&folder.join("kernelwatch.toml")), settings);
        run(kernelwatch(dir.path()).arg("check-config").arg(folder.join("kernelwatch.toml"))).ok();
    }
}

#[test]
fn the_workflow_with_no_server_is_the_one_that_is_played() {
    let shown = blocks(&project("docs/no-server.md"), &["yaml"]).remove(0);
    assert!(shown.starts_with("name:") && read(&project("workflows/no-server.yml")).ends_with(&shown));
}

/// They need a GPU, root, a network or the reader's own files, so they are parsed and not run.
#[test]
fn every_other_command_has_flags_that_exist() {
    let (dir, mut checked) = (tempfile::tempdir().unwrap(), 0);
    for block in pages().iter().flat_map(|page| blocks(page, &["sh", "text"])) {
        for line in block
            .replace("\\\n", "")
            .lines()
            .filter_map(|line| line.trim_start_matches(['$', ' ']).strip_prefix("kernelwatch "))
        {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{line}"));
            let own = words
                .iter()
                .take_while(|word| !["--", "|", "&", ">"].contains(&word.as_str()) && !word.starts_with('$'));
            let own = Vec::from_iter(own);
            let whole =
                if own.len() < words.len() && words[own.len()].starts_with('$') { own.len() - 1 } else { own.len() };
            run(kernelwatch(dir.path()).args(&own[..whole]).arg("--help")).ok();
            checked += 1;
        }
    }
    assert!(checked > 30, "{checked}");
}

#[test]
fn every_link_and_every_named_file_exists_and_the_server_shows_the_manual() {
    let world = World::new(Database::Sqlite);
    let own_file =
        regex::Regex::new(r"^(src|tests|docs|templates|migrations|examples|workflows|benches|\.ci)/[\w./-]*$").unwrap();
    for page in pages() {
        for event in Parser::new_ext(&read(&page), Options::ENABLE_TABLES) {
            match event {
                Event::Code(path) if own_file.is_match(&path) => assert!(project(&path).exists(), "{path} in {page:?}"),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) if !dest_url.contains("://") => {
                    let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
                    let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
                    assert!(target.exists(), "{dest_url} in {page:?}");
                    if page.starts_with(project("docs")) || !anchor.is_empty() {
                        let served = world.get(&format!("/-/docs/{}", target.file_name().unwrap().display()));
                        let has_anchor = anchor.is_empty() || served.body.contains(&format!(r#"id="{anchor}""#));
                        assert!(served.status == 200 && has_anchor, "{dest_url} in {page:?}");
                    }
                }
                _ => {}
            }
        }
    }
}

#[test]
fn each_comment_and_issue_links_to_the_page_that_explains_it() {
    let world = World::new(Database::Sqlite);
    world.ran("h100 main@a", "add; mul; exp");
    world.ran("h100 main@b^a", "add fail; mul; exp");
    world.github.state().push(7, "c", "b", false);
    world.ran("h100 pr7@c^b", "add fail; mul fail; exp");
    for post in [world.posts("comment"), world.posts("issue")] {
        let link = text(&post[0]["body"]).split("[What this means, and what to do](").nth(1).unwrap();
        let path = &link[link.find("/-/").unwrap()..link.find(')').unwrap()];
        assert_has(&world.get(path).body, &["Why is it red?"]);
    }
    assert_eq!(world.get("/-/docs/..%2FREADME.md").status, 404);
}
