//! The device page: every change of environment, on each machine.

use super::*;

/// Each change as "gpu-1 upgrade 1→2", oldest first.
fn changes(world: &World, device: &str) -> Vec<String> {
    let said = |each: &Value| {
        let machine = each["runner"].as_str().map_or_else(|| format!("shard {}", each["shard"]), str::to_owned);
        let change = &each["changes"][0];
        format!("{machine} {} {}→{}", text(&each["direction"]), text(&change["before"]), text(&change["after"]))
    };
    items(&world.view(&format!("/device?device={device}"))["changes"]).iter().rev().map(said).collect()
}

fn push(world: &World, device: &str, n: usize, query: &str) {
    let run = format!("suite=k&device={device}&branch=main&commit={n:04}fff&parent={:04}fff&{query}", n - 1);
    world::send(world.post(&run).body(notation::junit("add"))).json();
}

#[test]
fn every_runner_of_a_pool_shows_its_upgrades_and_rollbacks_however_old() {
    let world = World::new(Database::Sqlite);
    let long = "a-driver-with-a-version-that-is-longer-than-any-label";
    for n in 1..=140 {
        let driver = match (n % 22, n / 22) {
            (1, 1) | (2, 1..) => "2",
            (3, 6) => long,
            _ => "1",
        };
        push(&world, "h100", n, &format!("runner=gpu-{}&env=driver%3D{driver}", n % 22));
    }
    let expected = ["gpu-1 upgrade 1→2", "gpu-2 upgrade 1→2", "gpu-1 rollback 2→1", &format!("gpu-3 change 1→{long}")];
    assert_eq!(changes(&world, "h100"), expected);
    let page = world.get("/acme/kernels/device?device=h100").body;
    assert_eq!((page.matches("runner gpu-").count(), page.matches(&format!("driver 1 → {long}<")).count()), (22, 1));
    assert_has(&world.get("/acme/kernels/device/table.csv?device=h100").body, &[r#""rollback","driver","2","1""#]);
}

#[test]
fn shards_and_runners_for_one_job_show_theirs_and_turns_are_no_changes() {
    let world = World::new(Database::Sqlite);
    for (n, driver) in (1..).zip([1, 2, 2, 1]) {
        push(&world, "sharded", n, &format!("workflow_run={n}&shard=1/2&env=driver%3D1"));
        push(&world, "sharded", n, &format!("workflow_run={n}&shard=2/2&env=driver%3D{driver}"));
        push(&world, "pods", n, &format!("runner=pod-{n}&env=driver%3D{driver}"));
        for toolkit in [12, 13] {
            push(&world, "matrix", n, &format!("runner=m&workflow_run={n}&env=toolkit%3D{toolkit}"));
        }
        push(&world, "nightly", n, "runner=n&event=push&env=toolkit%3D12");
        push(&world, "nightly", n, "runner=n&event=schedule&env=toolkit%3D13");
    }
    assert_eq!(changes(&world, "sharded"), ["shard 2 upgrade 1→2", "shard 2 rollback 2→1"]);
    assert_eq!(changes(&world, "pods"), ["pod-2 upgrade 1→2", "pod-4 rollback 2→1"]);
    assert_eq!((changes(&world, "matrix"), changes(&world, "nightly")), (vec![], vec!["n upgrade 12→13".to_owned()]));
}
