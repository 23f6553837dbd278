//! Sessions, by token and through GitHub.

use crate::support::world::{REPO, Reply, request, send};
use crate::support::*;
use reqwest::Method;
use serde_json::json;

on_both_databases!(
    whoever_can_read_on_github_can_read_here_until_they_sign_out,
    a_token_stays_out_of_its_cookie_and_ends_with_its_revocation
);

fn ask(world: &World, method: Method, path: &str, cookie: &str) -> Reply {
    send(request(method, &format!("{}{path}", world.url)).header("cookie", cookie))
}

fn header(reply: &Reply, name: &str) -> String {
    reply.headers[name].to_str().unwrap().split(';').next().unwrap().to_owned()
}

fn status(world: &World, cookie: &str) -> u16 {
    ask(world, Method::GET, &format!("/{REPO}/triage"), cookie).status
}

/// The address that GitHub sends the browser back to, and the browser's cookie.
fn visit_github(world: &World, login: &'static str, back: &str) -> (String, String) {
    world.github.state().people.visitor = login;
    let sent = ask(world, Method::GET, &format!("/github/sign-in?back={back}"), "");
    let callback = header(&send(request(Method::GET, &header(&sent, "location"))), "location");
    (callback.strip_prefix("https://ci.example.org").unwrap().to_owned(), header(&sent, "set-cookie"))
}

fn sign_in(world: &World, login: &'static str) -> String {
    let (callback, attempt) = visit_github(world, login, "/acme/kernels/triage");
    let signed = ask(world, Method::GET, &callback, &attempt);
    assert_eq!(header(&signed, "location"), "/acme/kernels/triage", "{}", signed.body);
    header(&signed, "set-cookie")
}

fn whoever_can_read_on_github_can_read_here_until_they_sign_out(database: Database) {
    let world = World::with_app(database);
    world.github.state().people.without_access.push("stranger");
    let form = ask(&world, Method::GET, &format!("/{REPO}/sign-in"), "");
    assert_eq!((form.status, form.body.contains("Sign in with GitHub")), (401, true));
    let (ada, stranger) = (sign_in(&world, "ada"), sign_in(&world, "stranger"));
    assert_eq!([status(&world, &ada), status(&world, &stranger)], [200, 401]);
    let page = ask(&world, Method::GET, "/", &ada);
    assert_has(&(header(&page, "cache-control") + &page.body), &["no-store", REPO, "Sign out"]);
    assert_lacks(&ask(&world, Method::GET, "/", &stranger).body, &[REPO]);
    assert_eq!(world.github.state().requests("GET", "/ada/permission"), 1);
    assert_eq!(ask(&world, Method::POST, &format!("/api/v1/repos/{REPO}/runs"), &ada).status, 401);

    ask(&world, Method::POST, "/sign-out", &ada);
    assert_eq!(status(&world, &ada), 401);
    assert_lacks(&world.log(), &["ghu_", "code="]);
}

#[test]
fn a_revocation_or_a_loss_of_access_ends_the_session() {
    let world = World::with_app(Database::Sqlite);
    let (ada, grace) = (sign_in(&world, "ada"), sign_in(&world, "grace"));
    world.webhook("github_app_authorization", json!({"action": "revoked", "sender": {"login": "ada", "id": 3}}));
    assert_eq!([status(&world, &ada), status(&world, &grace)], [401, 200]);
    world.github.state().people.without_access.push("grace");
    world.webhook("member", json!({"action": "removed"}));
    assert_eq!((status(&world, &grace), world.count("sessions")), (401, 0));
}

#[test]
fn a_callback_counts_once_in_the_browser_that_asked_and_leads_to_no_other_site() {
    let world = World::with_app(Database::Sqlite);
    let ((callback, attempt), (_, another)) =
        (visit_github(&world, "ada", "//example.org"), visit_github(&world, "ada", "/"));
    for cookie in ["", &another] {
        assert_has(&ask(&world, Method::GET, &callback, cookie).body, &["has not asked"]);
    }
    assert_has(&ask(&world, Method::GET, &callback.replace("code=", "error="), &attempt).body, &["cancelled"]);
    assert_eq!(header(&ask(&world, Method::GET, &callback, &attempt), "location"), "/");
    assert_has(&ask(&world, Method::GET, &callback, &attempt).body, &["bad_verification_code"]);
    assert_eq!(world.count("sessions"), 1);
}

fn a_token_stays_out_of_its_cookie_and_ends_with_its_revocation(database: Database) {
    let world = World::new(database);
    let form = request(Method::POST, &format!("{}/{REPO}/sign-in", world.url))
        .header("content-type", "application/x-www-form-urlencoded");
    let cookie = header(&send(form.body(format!("token={}", world.token))), "set-cookie");
    assert_eq!((cookie.contains(&world.token), status(&world, &cookie)), (false, 200));
    world.command(&format!("token revoke {REPO} 1")).ok();
    assert_eq!(status(&world, &cookie), 401);
}
