//! What the bot costs of GitHub's rate limit, and its way there. docs/github.md has these counts.

use super::*;

fn cost(world: &World, action: impl FnOnce()) -> usize {
    world.settle();
    let before = world.github.state().spent();
    action();
    world.settle();
    world.github.state().spent() - before
}

#[test]
fn a_push_costs_a_few_requests() {
    let world = world(Database::Sqlite, "");
    let push_with = |head: &str, id: u64, cases: &str, ending: &str| {
        push(&world, 7, head);
        world.github.state().workflow(id, "pull_request", head, &[ending; 3]).run["status"] = "in_progress".into();
        for (job, device) in (1..).zip(["h100", "arc-a750", "arc-b580"]) {
            world.ran(&format!("{device} pr7@{head}^a toolkit=12 --workflow-run={id} --job={id}{job}"), cases);
            world.settle();
        }
        finish(&world, id);
    };
    let green = cost(&world, || push_with("b", 50, "add; mul", "success"));
    let red = cost(&world, || push_with("c", 51, "add; mul fail", "failure"));
    println!("A green push of three lanes costs {green} requests, and a red one {red}");
    assert!(green <= 10 && red <= 20, "{green} {red}");
}

#[test]
fn waiting_for_a_retest_is_free() {
    let world = world(Database::Sqlite, "");
    red_pr(&world);
    world.github.state().workflows.get_mut(&50).unwrap().run["status"] = "in_progress".into();
    command(&world, "/retest all");
    let before = world.github.state().exchanges.len();
    // The end of any workflow run, here of another branch, has the requests looked at.
    world.github.state().workflow(70, "push", "f", &["success"]).run["head_branch"] = "other".into();
    assert_eq!(cost(&world, || (0..5).for_each(|_| finish(&world, 70))), 0);
    assert!(world.github.state().exchanges.len() - before <= 5);
}

#[test]
fn an_installed_repository_that_never_uploads_is_not_polled() {
    let mut world = World::with_app(Database::Sqlite);
    let before = world.github.state().spent();
    world.restart();
    world.caught_up();
    assert_eq!(world.github.state().spent(), before);
}

#[test]
fn github_is_reached_through_the_proxy_unless_that_is_ruled_out() {
    for is_proxied in [true, false] {
        let mut world = World::stopped(Database::Sqlite);
        // The fake GitHub answers a proxy's requests too. Nothing listens on the other address.
        let nowhere = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        let github = world.github.url.replace("/api/v3", "");
        let (api, proxy, exempt) = if is_proxied { (nowhere, github, "") } else { (github, nowhere, "127.0.0.1") };
        world.variables.extend([
            ("KERNELWATCH_GITHUB_API_URL", api + "/api/v3"),
            ("KERNELWATCH_GITHUB_TOKEN", crate::github::TOKEN.to_owned()),
        ]);
        world.variables.extend([
            ("HTTP_PROXY", proxy),
            ("NO_PROXY", exempt.to_owned()),
            ("no_proxy", exempt.to_owned()),
        ]);
        world.variables.retain(|(name, _)| *name != "KERNELWATCH_PUBLIC_URL");
        assert_has(&world.command("doctor").out, &["✓ credentials: a token of acme-ci"]);
    }
}
