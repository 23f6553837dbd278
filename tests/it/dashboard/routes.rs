//! What holds for every route.

use super::*;
use crate::support::world::{REPO, request, send};
use reqwest::Method;
use std::collections::BTreeSet;

on_both_databases!(every_route_of_a_private_repository_needs_a_token_and_is_as_described);

/// The routes that say nothing of any repository, or that check another credential.
const OPEN: [&str; 10] = [
    "/",
    "/style.css",
    "/keys.js",
    "/icon.svg",
    "/-/docs",
    "/-/docs/",
    "/-/docs/{page}",
    "/healthz",
    "/metrics",
    "/github/webhook",
];

fn every_route_of_a_private_repository_needs_a_token_and_is_as_described(database: Database) {
    let world = World::new(database);
    world.ran("h100 main@a toolkit=1", "secret_test fail; b");
    world.ran("h100 main@b^a toolkit=2", "secret_test; b fail");
    world.ran("h100 pr7@c^a toolkit=3", "secret_test; b fail");
    world.settle();
    let stranger = run(&mut world.admin(&["repo", "add", "other/project"])).ok().out;
    let document = world.get("/api/v1/openapi.json").json();
    // These redirect, and have tests of their own.
    let is_sign_in = |path: &str| ["/github/sign-in", "/github/callback", "/sign-out"].contains(&path);
    for (template, methods) in document["paths"].as_object().unwrap().iter().filter(|(path, _)| !is_sign_in(path)) {
        let parts = [
            ("{owner}/{name}", REPO),
            ("{id}", "2"),
            ("{test}", "0"),
            ("{upload}", "2"),
            ("{pr}", "7"),
            ("{request}", "1"),
            ("{number}", "100"),
            ("{page}", "accuracy.md"),
        ];
        let path = parts.iter().fold(template.clone(), |path, (name, value)| path.replace(name, value));
        let query =
            if path.contains("compare") { "base=1&head=2" } else { "lane=kernels/h100&name=secret_test&device=h100" };
        for (method, operation) in methods.as_object().unwrap() {
            let ask = |token: &str| {
                let ask = request(
                    Method::from_bytes(method.to_uppercase().as_bytes()).unwrap(),
                    &format!("{}{path}?{query}", world.url),
                );
                let ask =
                    ask.header("content-type", "application/x-www-form-urlencoded").body(format!("token={token}"));
                send(if token.is_empty() { ask } else { ask.bearer_auth(token) })
            };
            for reply in [ask(""), ask(stranger.trim())] {
                assert!(reply.status == 401 || OPEN.contains(&template.as_str()), "{method} {path}: {}", reply.status);
                assert_lacks(&reply.body.replace(&query.replace('&', "&#38;"), ""), &["secret_test", "h100"]);
                assert!(!OPEN.contains(&template.as_str()) || !reply.body.contains(REPO), "{path}");
            }
            if method == "get" && !path.ends_with("/sign-in") {
                let reply = ask(&world.token);
                let (media_type, described) =
                    operation["responses"]["2XX"]["content"].as_object().unwrap().iter().next().unwrap();
                assert_eq!(reply.status, 200, "{path}: {}", reply.body);
                assert_has(reply.headers["content-type"].to_str().unwrap(), &[media_type]);
                assert_has(reply.headers["content-security-policy"].to_str().unwrap(), &["default-src 'none'"]);
                if media_type == "application/json" {
                    let schema = json!({"$ref": described["schema"]["$ref"], "components": document["components"]});
                    crate::support::schema::Schema::new(boon::Draft::V2020_12, schema)
                        .check(&reply.json())
                        .unwrap_or_else(|error| panic!("{path}: {error}"));
                }
            }
        }
    }
}

#[test]
fn the_form_signs_a_browser_in_and_another_repositorys_runs_stay_hidden() {
    let world = World::new(Database::Sqlite);
    world.ran("h100 main@a", "add");
    let form = request(Method::POST, &format!("{}/{REPO}/sign-in", world.url))
        .header("content-type", "application/x-www-form-urlencoded");
    let signed = send(form.body(format!("token={}&back=//example.org", world.token)));
    assert_eq!((signed.status, signed.headers["location"].to_str().unwrap()), (303, "/acme/kernels"));
    let cookie = signed.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    assert_eq!(
        send(request(Method::GET, &format!("{}/{REPO}/runs/1", world.url)).header("cookie", cookie)).status,
        200
    );

    run(&mut world.admin(&["repo", "add", "other/project", "--public"])).ok();
    for path in ["runs/1", "runs/1/tests/0", "runs/1/uploads/1", "compare?base=1&head=1", "matrix?runs=1"] {
        assert_eq!(world.get(&format!("/other/project/{path}")).status, 404, "{path}");
    }
}

#[test]
fn hostile_names_stay_text_and_every_link_leads_somewhere() {
    let world = World::new(Database::Sqlite);
    let names = [
        "<script>alert(1)</script>".to_owned(),
        format!("a/%2F#?&x=\"'{}", "é/".repeat(150)),
        "=cmd|'/c'!A1(type=f16,<b>=1)".to_owned(),
    ];
    let cases = |status: &str| {
        names.iter().map(|name| format!("{name} {status} <script>alert(2)</script>")).collect::<Vec<_>>().join(";")
    };
    for (line, status) in [
        ("main@a toolkit=<script>1", "pass"),
        ("main@b^a toolkit=<script>2", "fail"),
        ("pr7@c^a toolkit=<script>3", "error"),
    ] {
        world.ran(&format!("<i>&#?%/<script> {line}"), &cases(status));
    }
    world.ran("h100 main@a", &cases("pass"));
    world.settle();

    let mut queue: Vec<url::Url> = vec![format!("{}/{REPO}", world.url).parse().unwrap()];
    let (mut seen, mut tests) = (BTreeSet::new(), BTreeSet::new());
    while let Some(mut url) = queue.pop() {
        url.set_fragment(None);
        if !seen.insert(url.clone()) {
            continue;
        }
        let reply = world.get(&url[url::Position::BeforePath..]);
        assert_eq!(reply.status, 200, "{url}: {}", reply.body);
        match reply.headers["content-type"].to_str().unwrap().split(';').next().unwrap() {
            "text/html" => {
                assert_lacks(&reply.body, &["<script>", "<i>", "<b>="]);
                queue.extend(links(&reply.body, &url));
            }
            "text/csv" => assert_lacks(&reply.body, &["\"=cmd"]),
            _ if url.path().ends_with("/test") => _ = tests.insert(text(&reply.json()["test"]["name"]).to_owned()),
            _ => {}
        }
    }
    assert_eq!(tests, names.into());
    assert_has(&world.get(&format!("/{REPO}/matrix/table.csv")).body, &["\"'=cmd|"]);
}

#[test]
fn a_wrong_address_gets_a_page_that_helps() {
    let world = World::new(Database::Sqlite);
    assert_has(
        &world.get("/acme/kernels").body,
        &["kernelwatch upload report.xml --server https://ci.example.org --repo acme/kernels"],
    );
    ["matrix", "pivot", "compare", "triage", "posts"]
        .iter()
        .for_each(|page| assert_eq!(world.get(&format!("/acme/kernels/{page}")).status, 200));
    world.ran("h100 main@a toolkit=1", "add");
    world.ran("h100 main@a toolkit=2", "add");
    for (path, status, words) in [
        ("/acme/other", 404, "kernelwatch repo add"),
        ("/acme/kernels/runs/99", 404, "no run 99"),
        ("/acme/kernels/runs/1/tests/4000000000", 404, "does not have this test"),
        ("/acme/kernels/pulls/0", 404, "no runs"),
        ("/acme/kernels/history?lane=h200", 404, "There are: kernels/h100"),
        ("/acme/kernels/history?lane=kernels/h100&status=red", 400, "not-green"),
        ("/acme/kernels/history?lane=kernels/h100&page=0", 400, "from 1"),
        ("/acme/kernels/history?lane=kernels/h100&page=18446744073709551615", 404, "the last is 1"),
        ("/acme/kernels/history?lane=kernels/h100&branch=dev", 404, "There are: main"),
        ("/acme/kernels/matrix?commit=f", 404, "starts with"),
        ("/acme/kernels/compare?key=toolkit&from=1&to=3", 404, "There are: 1, 2"),
        ("/acme/kernels/compare?base=1", 400, "base and head"),
        ("/acme/kernels/test?name=ad", 404, "must be whole"),
    ] {
        let reply = world.get(path);
        assert_eq!(reply.status, status, "{path}");
        assert_has(&reply.body, &["<html", words]);
    }
}
