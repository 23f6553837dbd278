//! Getting runs in, and refusing what must not get in.

use crate::support::notation::junit;
use crate::support::world::{REPO, request, send};
use crate::support::*;
use reqwest::Method;
use serde_json::json;

on_both_databases!(
    the_same_upload_is_stored_once,
    a_wrong_token_or_signature_is_refused,
    a_bad_report_is_refused_by_name_and_nothing_is_stored,
    a_cut_or_empty_run_is_incomplete_and_fixes_nothing,
    a_file_with_several_devices_is_a_run_for_each,
    shards_merge_and_a_missing_one_is_named,
    the_settings_travel_with_an_upload,
    a_long_verdict_is_paged_with_the_new_failures_first,
);

const RUN: &str = "suite=kernels&device=h100&commit=abc123&branch=main";

fn the_same_upload_is_stored_once(database: Database) {
    let world = World::new(database);
    let curl = |query: &str| send(world.post(&format!("{RUN}&{query}")).body(junit("add; mul"))).json();
    let first = curl("env=toolkit=13.0&env=driver=580");
    assert_eq!(first["url"], format!("https://ci.example.org/{REPO}/runs/{}", first["run"]));
    assert_eq!(curl("env=driver=580&env=toolkit=13.0"), first);
    let flags = [
        "--suite=kernels",
        "--device=h100",
        "--commit=ABC123",
        "--branch=main",
        "--env=toolkit=13.0",
        "--env=driver=580",
        "--json",
    ];
    assert_eq!(run(world.runner("upload").arg(world.file("r.xml", junit("add; mul"))).args(flags)).json(), first);
    assert_eq!(world.count("runs"), 1);
    assert_eq!(
        world.view(&format!("/runs/{}", first["run"]))["run"]["environment"],
        json!({"driver": "580", "toolkit": "13.0"})
    );

    assert_ne!(curl("env=toolkit=13.0&env=driver=580&attempt=2")["run"], first["run"]);
    let racing: Vec<_> = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| curl("attempt=3"))).map(|each| each.join().unwrap()).into()
    });
    assert!(racing.iter().all(|reply| *reply == racing[0]));
    assert_eq!(world.count("runs"), 3);
}

fn a_wrong_token_or_signature_is_refused(database: Database) {
    let world = World::new(database);
    let other = run(&mut world.admin(&["repo", "add", "acme/other", "--public"])).ok().out;
    for (repo, token) in
        [(REPO, "kw_wrong"), (REPO, other.trim()), (REPO, ""), ("acme/other", ""), ("no/such", &world.token)]
    {
        let upload = request(Method::POST, &format!("{}/api/v1/repos/{repo}/runs?{RUN}", world.url));
        assert_eq!(send(upload.bearer_auth(token).body(junit("add"))).status, 401);
    }
    run(world
        .runner("upload")
        .env("KERNELWATCH_TOKEN", "kw_wrong")
        .arg(world.file("r.xml", junit("add")))
        .args(world.flags("h100 main@a")))
    .refused(&["401"]);
    assert_eq!(send(request(Method::GET, &format!("{}/{REPO}/posts", world.url))).status, 401);
    assert_eq!(
        send(request(Method::POST, &format!("{}/api/v1/repos/{REPO}/runs", world.url))).headers["www-authenticate"],
        "Bearer"
    );
    assert_eq!(world.count("runs"), 0);
    assert_eq!(
        world::sql(&world.database, &format!("SELECT COUNT(*) FROM tokens WHERE hash = '{}'", world.token)),
        Some(0)
    );

    assert_eq!(world.webhook_signed("ping", "{}", "another secret").status, 401);
    assert_eq!(send(request(Method::POST, &format!("{}/github/webhook", world.url)).body("{}")).status, 401);
    assert_eq!(world.webhook_signed("ping", "{}", world::WEBHOOK_SECRET).status, 202);
}

fn a_bad_report_is_refused_by_name_and_nothing_is_stored(database: Database) {
    let world = World::new(database);
    let good = world.file("good.xml", junit("add"));
    for (content, cause) in [("", "empty"), ("<html><body>502</body></html>", "not a"), ("PK\x03\x04 cut", "bundle")] {
        run(world.runner("upload").args([&good, &world.file("bad.xml", content)]).args(world.flags("h100 main@a")))
            .refused(&["bad.xml", cause]);
        let reply = send(world.post(&format!("{RUN}&file=bad.xml")).body(content));
        assert_eq!(reply.status, 422);
        assert_has(&reply.body, &["bad.xml"]);
    }
    for (query, cause) in [
        ("suite=k&device=d&branch=main", "commit is missing"),
        ("suite=k&commit=a&branch=main", "device is missing"),
        ("suite=k&device=d&commit=HEAD&branch=main", "not a commit"),
        ("suite=k&device=d&commit=a&pr=3", "base is missing"),
        ("suite=k&device=a/b&commit=a&branch=main", "no slash"),
        ("suite=k&device=d&commit=a&branch=main&shard=0/2", "not a shard"),
        ("suite=k&devise=d&commit=a&branch=main", "devise"),
    ] {
        let reply = send(world.post(query).body(junit("add")));
        assert_eq!(reply.status, 400, "{query}");
        assert_has(&reply.body, &[cause]);
    }
    assert_eq!(["runs", "lanes", "names", "uploads", "jobs"].map(|table| world.count(table)), [0; 5]);
}

fn a_cut_or_empty_run_is_incomplete_and_fixes_nothing(database: Database) {
    let world = World::new(database);
    world.ran("h100 main@a", "add fail; mul; div");
    let whole = junit("add; mul; div");
    for (commit, report, reason) in [
        ("b", &whole[..whole.len() - 30], "report.xml: the file is cut short"),
        ("c", "<testsuites/>", "no tests"),
        ("d", &junit("other skip"), "no test was executed"),
    ] {
        let verdict = world.verdict(world.upload(&format!("h100 main@{commit}"), report));
        assert_eq!((text(&verdict["conclusion"]), news(&verdict)), ("incomplete", vec![]));
        assert_has(&verdict["problems"].to_string(), &[reason]);
    }
    assert_eq!(news(&world.verdict(world.upload("h100 main@e", whole))), ["fixed add"]);
}

fn a_long_verdict_is_paged_with_the_new_failures_first(database: Database) {
    let world = World::new(database);
    let old: String = (0..1500).map(|n| format!("t{n} fail;")).collect();
    world.ran("h100 main@a", &format!("{old} last"));
    let first = world.verdict(world.ran("h100 main@b^a", &format!("{old} last fail")));
    assert_eq!((items(&first["changes"]).len(), &first["changes"][0]["test"]), (1000, &json!("last")));
    let second = world.get(text(&first["next"])).json();
    assert_eq!((items(&second["changes"]).len(), &second["next"]), (501, &json!(null)));
}

fn a_file_with_several_devices_is_a_run_for_each(database: Database) {
    let world = World::new(database);
    let log = std::fs::read_to_string(fixture("logs/ggml-latest.log")).unwrap();
    let lane = |run: &serde_json::Value| world.view(&format!("/runs/{run}"))["lane"]["device"].clone();
    let stored = world.try_upload("box main@a", &log).json();
    assert_eq!(items(&stored["runs"]).iter().map(lane).collect::<Vec<_>>(), ["box-Vulkan0", "box-Vulkan1"]);
    assert_eq!(world.try_upload("box main@a --started=1767225600", &log).json(), stored);
    // An abort in the first device leaves a file that names only one.
    assert_eq!(lane(&json!(world.upload("box main@b", log.split("Backend 2/3").next().unwrap()))), "box-Vulkan0");
}

fn shards_merge_and_a_missing_one_is_named(database: Database) {
    let world = World::new(database);
    world.ran("h100 main@a", "add; mul; div skip why");
    let run = world.ran("h100 main@b^a --shard=3/3", "div skip why; neg");
    assert_eq!(world.ran("h100 main@b^a --shard=1/3", "add"), run);
    let waiting = world.verdict(run);
    assert_eq!(
        (text(&waiting["conclusion"]), &waiting["problems"], news(&waiting)),
        ("incomplete", &json!(["missing shard 2/3"]), vec![])
    );
    assert_eq!(world.ran("h100 main@b^a --shard=2/3", "mul"), run);
    assert_eq!(
        (&world.verdict(run)["conclusion"], &world.verdict(run)["counts"]),
        (&json!("success"), &json!({"added": 1}))
    );
}

fn the_settings_travel_with_an_upload(database: Database) {
    let world = World::new(database);
    world.settings("[read]\ndevice = '_on_(\\w+)$'");
    world.ran("box main@a", "add_on_arc; add_on_xeon fail");
    assert_has(&world.view("")["lanes"].to_string(), &["box-arc", "box-xeon"]);
}

#[test]
fn a_checkout_and_actions_say_where_a_run_comes_from() {
    let world = World::new(Database::Sqlite);
    let dir = world.dir.path();
    let commit =
        |message: &str| git(dir, &format!("commit -q --allow-empty -m {message}")) + &git(dir, "rev-parse HEAD");
    let upload = |cases: &str, variables: &[(&str, &str)]| {
        let mut command = kernelwatch(dir);
        command.env("KERNELWATCH_TOKEN", &world.token).envs(variables.iter().copied());
        run(command
            .args(["upload", "--suite=k", "--device=h100", "--json", "--server", &world.url])
            .arg(world.file("r.xml", junit(cases))))
    };
    git(dir, "init -q -b main");
    git(dir, "remote add origin git@github.com:acme/kernels.git");
    let stale_base = commit("one");
    git(dir, "checkout -q -b feature");
    let head = commit("feature");
    git(dir, "checkout -q main");
    commit("two");
    let trunk = upload("add", &[]).json()["run"].clone();

    git(dir, "checkout -q --detach");
    git(dir, "merge -q --no-ff -m merge feature");
    let event = world.file(
        "event.json",
        json!({"pull_request": {"number": 9, "head": {"sha": head}, "base": {"sha": stale_base}}}).to_string(),
    );
    let merge = git(dir, "rev-parse HEAD");
    let actions = |name| {
        [
            ("GITHUB_EVENT_NAME", name),
            ("GITHUB_EVENT_PATH", event.to_str().unwrap()),
            ("GITHUB_SHA", &merge),
            ("GITHUB_REPOSITORY", REPO),
            ("GITHUB_REF", "refs/heads/main"),
        ]
    };
    let pr = upload("add fail", &actions("pull_request")).json()["run"].as_i64().unwrap();
    let verdict = world.verdict(pr);
    assert_eq!((&verdict["baseline"], news(&verdict)), (&trunk, vec!["new-fail add code".to_owned()]));
    assert_eq!(world.posts("check")[0]["commit"], head);

    // This event names the default branch even when the job has checked out a PR.
    upload("add fail", &actions("issue_comment")).refused(&["give a branch, or a pr"]);
}
