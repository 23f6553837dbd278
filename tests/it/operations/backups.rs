//! What was stored opens, whole: after an export, on the other engine, and in every later release.

use super::ledger;
use crate::bot::forks::fork;
use crate::support::world::{REPO, sql};
use crate::support::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

on_both_databases!(
    everything_goes_to_this_engine_and_back,
    a_backup_under_load_is_of_one_moment,
    a_damaged_export_or_a_database_in_use_is_refused,
    an_older_binary_refuses_a_newer_database,
    another_program_s_database_is_left_alone,
    every_release_s_export_opens_whole,
);

/// Has rows in every table, and every kind of blob.
fn lived_in() -> World {
    let world = World::with_app(Database::Sqlite);
    world.github.state().trunk = vec![sha("9"), sha("a")];
    world.settings("[[expect]]\ntests = 'known'\nissue = 'https://github.com/acme/kernels/issues/1'");
    for (toolkit, name) in [("12.4", "cuda-12.4-fast-math"), ("13.0", "cuda-13.0-fast-math")] {
        world.upload(&format!("h100/fast-math main@a^9 toolkit={toolkit}"), recorded(&format!("h100/{name}")));
    }
    let every_status =
        "a; b fail 7 ulp; c error SIGSEGV; d timeout; e skip; f xfail; g xpass; h flaky; known fail; ü<'\"> fail ü";
    world.ran("arc main@9", every_status);
    world.ran("arc main@a^9 --shard=1/2", every_status);
    let skipped = r#"<testcase name="last" time="2.5"><skipped message="no fp64"/></testcase>"#;
    let many: String = (0..33_000).map(|at| format!(r#"<testcase name="t{at}"/>"#)).collect();
    world.upload("big main@a^9", format!("<testsuite>{many}{skipped}</testsuite>"));
    fork(&world);
    world.ran("arc pr7@b^a --workflow-run=50 --job=501", "a fail");
    world.github.state().add_artifact(50, "kernelwatch-502-1-abcdef", b"not a zip".to_vec());
    let finished = world.github.state().finish(50);
    world.webhook("workflow_run", finished);
    world.settle();
    world.say("maintainer", 7, "/retest");
    for nth in 0..11 {
        let time = if nth < 8 { 100.0 } else { 120.0 } + f64::from(nth % 3) / 4.0;
        world.upload("h100/speed main@a^9", benchmarks(&[("gemm", time)]));
    }
    let mistakes = [world.ran("arc main@c^a", "a"), world.ran("arc pr8@d^a", "a fail")];
    world.command(&format!("delete-run {REPO} {} {}", mistakes[0], mistakes[1])).ok();
    world.command(&format!("test rename {REPO} t1 t2")).ok();
    world.settle();
    world
}

/// What the server tells of each run, its results and its raw reports, and of the posts, by URL.
fn contents(world: &World) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    let mut keep = |path: String, fields: &[&str]| {
        let reply = world.get(&path).json();
        found.insert(path, Value::from_iter(fields.iter().map(|field| (*field, reply[field].clone()))));
        reply
    };
    let mut raw = Vec::new();
    for run in 1..=world.count("runs") {
        let page = keep(
            format!("/api/v1/repos/{REPO}/runs/{run}"),
            &["lane", "run", "conclusion", "baseline", "changes", "uploads"],
        );
        raw.extend(items(&page["uploads"]).iter().map(|upload| format!("/{REPO}/runs/{run}/uploads/{}", upload["id"])));
        raw.push(format!("/{REPO}/matrix/table.csv?runs={run}&status=all"));
    }
    for name in ["test_numerics.py::test_math[tanh-f32]", "known", "c", "last", "%C3%BC%3C'%22%3E"] {
        keep(format!("/api/v1/repos/{REPO}/test?name={name}"), &["test", "lanes", "issues"]);
    }
    let posts = world.view("/posts");
    let post = |post: &Value| json!([post["id"], post["kind"], post["pr"], post["number"], post["state"]]);
    found.insert("posts".to_owned(), items(&posts["posts"]).iter().map(post).collect());
    found.extend(
        raw.into_iter()
            .map(|path| (hex::encode(Sha256::digest(world.get(&path).body)), path))
            .map(|(hash, path)| (path, json!(hash))),
    );
    found
}

/// An export's lines, in an order that does not depend on the engine.
fn lines(path: &Path) -> Vec<String> {
    let text = String::from_utf8(zstd::decode_all(std::fs::File::open(path).unwrap()).unwrap()).unwrap();
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

fn everything_goes_to_this_engine_and_back(database: Database) {
    let mut world = lived_in();
    let (before, dir) = (contents(&world), world.dir.path().to_owned());
    world.server = None;
    world.command("backup first").ok();
    let end: Value = serde_json::from_str(&lines(&dir.join("first"))[0]).unwrap();
    assert!(end["end"].as_object().unwrap().values().all(|rows| rows != 0), "{end}");
    if let Some(release) = std::env::var_os("KERNELWATCH_WRITE_RELEASE").filter(|_| database == Database::Sqlite) {
        write_release(&world, Path::new(&release), &before);
    }

    let (there, back) = (database.create(&dir), Database::Sqlite.create(&dir));
    let move_between = |from: &str, to: &str| {
        let mut export = world.admin(&["export", "-", "--database", from]).stdout(Stdio::piped()).spawn().unwrap();
        let said = run(world.admin(&["import", "-", "--database", to]).stdin(export.stdout.take().unwrap())).ok().out;
        assert!(export.wait().unwrap().success() && said.contains("17 runs") && !said.contains("token"), "{said}");
    };
    move_between(&world.database, &there);
    move_between(&there, &back);
    world.command(&format!("export third --database {back}")).ok();
    assert!(lines(&dir.join("first")) == lines(&dir.join("third")));

    world.move_to(there);
    assert_eq!(contents(&world), before);
    // Run 18 was deleted, and links to it must not lead to another.
    assert_eq!(world.ran("arc main@c^a", "a"), 20);
    world.settle();
    assert_eq!(world.github.state().issues.len(), 2);
}

fn a_backup_under_load_is_of_one_moment(database: Database) {
    let mut world = World::new(database);
    let (url, token) = (world.url.clone(), world.token.clone());
    let acknowledged = BTreeMap::from([(0, ledger::upload(&url, &token, 0).unwrap())]);
    let backups = std::thread::scope(|scope| {
        let load = scope.spawn(|| (1..40).for_each(|number| _ = ledger::upload(&url, &token, number).unwrap()));
        let backups = (0..).take_while(|at| *at == 0 || !load.is_finished());
        backups.inspect(|at| _ = world.command(&format!("backup {at}")).ok()).count()
    });
    world.restore(&(backups / 2).to_string(), database);
    ledger::audit_and_complete(&world, &acknowledged, 40);
}

fn a_damaged_export_or_a_database_in_use_is_refused(database: Database) {
    let world = World::new(database);
    world.upload("h100 main@a", recorded("h100/cuda-13.0"));
    world.command("export good").ok();
    world.command("export good").refused(&["exists already"]);
    world.command("export other --database sqlite://absent.db").refused(&["no database"]);
    world.command("import good").refused(&["in use already"]);

    let good = std::fs::read(world.dir.path().join("good")).unwrap();
    let text = String::from_utf8(zstd::decode_all(&good[..]).unwrap()).unwrap();
    let edited = |from: &str, to: &str| zstd::encode_all(text.replacen(from, to, 1).as_bytes(), 1).unwrap();
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat();
    let new = database.create(world.dir.path());
    for (bytes, cause) in [
        (Vec::new(), "not a whole file"),
        (b"SQLite format 3\0".to_vec(), "not a whole file"),
        (good[..good.len() - 1].to_vec(), "cannot import bad"),
        (flipped(good.len() - 1), "cannot import bad"),
        (flipped(good.len() / 2), "cannot import bad"),
        (edited(text.lines().last().unwrap(), ""), "cut short"),
        (edited(r#""schema":"#, r#""schema":99"#), "newer kernelwatch"),
        (edited(r#""name":"jobs""#, r#""name":"jobs; DROP TABLE runs""#), "unknown table"),
    ] {
        world.file("bad", bytes);
        world.command(&format!("import bad --database {new}")).refused(&[cause]);
    }
    assert_has(&world.command(&format!("import good --database {new}")).ok().out, &["1 run,"]);
}

fn an_older_binary_refuses_a_newer_database(database: Database) {
    let world = World::new(database);
    sql(
        &world.database,
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         SELECT 9999, 'later', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1",
    );
    let upload = world.post("suite=s&device=d&commit=a1a1a1&branch=main").body("<testcase name='add'/>");
    let reply = world::send(upload);
    assert_eq!((reply.status, world.count("runs")), (503, 0), "{}", reply.body);
    assert_has(&reply.body, &["newer kernelwatch"]);
    for command in ["serve --listen 127.0.0.1:0", "repo add acme/other", "export file"] {
        world.command(command).refused(&["newer kernelwatch", "9999"]);
    }
    assert_eq!(world.count("repos"), 1);
}

fn another_program_s_database_is_left_alone(database: Database) {
    let world = World::stopped(Database::Sqlite);
    let other = database.create(world.dir.path());
    sql(
        &if database == Database::Sqlite { format!("{other}?mode=rwc") } else { other.clone() },
        "CREATE TABLE runs (a BIGINT)",
    );
    for command in ["repo list", "prune --keep-raw=1", "backup file"] {
        world.command(&format!("{command} --database {other}")).refused(&["not a database that kernelwatch has used"]);
    }
    world.command("serve --public-url https://ci.example.org/kernelwatch").refused(&["leave out the path"]);
}

fn migrations() -> BTreeMap<String, String> {
    let name = |path: &Path| path.strip_prefix(project("")).unwrap().display().to_string();
    files_under(&project("migrations"))
        .iter()
        .map(|path| (name(path), hex::encode(Sha256::digest(std::fs::read(path).unwrap()))))
        .collect()
}

fn write_release(world: &World, folder: &Path, contents: &BTreeMap<String, Value>) {
    std::fs::create_dir(folder).unwrap();
    sql(&world.database, &format!("VACUUM INTO '{}'", folder.join("kernelwatch.db").display()));
    std::fs::copy(world.dir.path().join("first"), folder.join("kernelwatch.export")).unwrap();
    let expected = json!({"token": world.token, "migrations": migrations(), "contents": contents});
    std::fs::write(folder.join("expected.json"), expected.to_string()).unwrap();
}

/// Later releases may add fields. A run's `complete` was worked out, and not stored.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            let stored = then.iter().filter(|(key, _)| *key != "complete");
            stored.for_each(|(key, then)| assert_keeps(&now[key], then, &format!("{place} {key}")))
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_keeps(now, then, place))
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// `open` gives the URL of a database with what a release stored.
fn every_release(open: impl Fn(&World, &Path) -> String) {
    let releases: Vec<_> = fixture("releases").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let mut then: Value = serde_json::from_slice(&std::fs::read(release.join("expected.json")).unwrap()).unwrap();
        // Today's rules find the changes again, and word the issues.
        let pages = then["contents"].as_object_mut().unwrap().values_mut().filter_map(Value::as_object_mut);
        for page in pages {
            page.remove("changes");
            let issues = page.get_mut("issues").and_then(Value::as_array_mut).into_iter().flatten();
            issues.for_each(|issue| _ = issue.as_object_mut().unwrap().remove("title"));
        }
        let mut world = World::stopped(Database::Sqlite);
        world.token = text(&then["token"]).to_owned();
        world.move_to(open(&world, &release));
        assert_keeps(&json!(migrations()), &then["migrations"], "a released migration was edited:");
        assert_keeps(&json!(contents(&world)), &then["contents"], "");
        let issues = items(&then["contents"]["posts"]).iter().filter(|post| post[1] == "issue").count();
        // Its queue, issues and posts are read by going on with the story.
        for commit in ["c^a", "d^c", "e^d"] {
            world.upload(
                &format!("h100/fast-math main@{commit} toolkit=13.0 --started=1800000000"),
                recorded("h100/cuda-12.4-fast-math"),
            );
            world.upload(&format!("h100/speed main@{commit} --started=1800000000"), benchmarks(&[("gemm", 100.0)]));
        }
        let states = Vec::from_iter(world.posts("issue").iter().map(|issue| issue["state"].clone()));
        assert_eq!(states, vec!["closed"; issues]);
        assert_eq!(world.view("/pulls/7")["conclusion"], "failure");
    }
}

#[test]
fn every_release_s_database_opens_whole() {
    every_release(|world, release| {
        format!("sqlite://{}", world.file("old.db", std::fs::read(release.join("kernelwatch.db")).unwrap()).display())
    });
}

fn every_release_s_export_opens_whole(database: Database) {
    every_release(|world, release| {
        let new = database.create(world.dir.path());
        run(world.admin(&["import", "--database", &new]).arg(release.join("kernelwatch.export"))).ok();
        world.command(&format!("token confirm --database {new}")).ok();
        new
    });
}
