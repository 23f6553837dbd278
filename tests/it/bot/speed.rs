//! `/kernelwatch accept` on an issue of slower benchmarks.

use super::*;

on_both_databases!(a_maintainer_accepts_a_new_speed);

fn a_maintainer_accepts_a_new_speed(database: Database) {
    let world = world(database, "");
    let run = |nth: u32| {
        let time = if nth < 8 { 100.0 } else { 120.0 } + f64::from(nth % 3) / 4.0;
        world.upload("h100/speed main@a", benchmarks(&[("gemm", time)]))
    };
    (0..11).for_each(|nth| _ = run(nth));
    let states = || {
        world.settle();
        Vec::from_iter(world.github.state().issues.iter().map(|issue| text(&issue["state"]).to_owned()))
    };
    world.say("stranger", 100, "/kernelwatch accept");
    assert_eq!(states(), ["open"]);
    assert_has(text(&world.github.state().issues[0]["title"]), &["gemm is 20% slower"]);

    world.say("maintainer", 100, "/kernelwatch accept");
    assert_eq!(states(), ["closed"]);
    assert_has(
        &world.github.state().bot_comments(100).concat(),
        &["The new speed of 1 benchmark is normal from now on."],
    );
    (11..20).for_each(|nth| _ = run(nth));
    assert_eq!(states(), ["closed"]);
}
