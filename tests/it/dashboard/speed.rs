//! What the pages and `diff` say of benchmarks.

use super::each;
use crate::support::*;
use serde_json::json;

/// Runs at one commit, on a card that takes 100 µs and one that takes 120, by turns.
fn runs(world: &World, count: u32, driver: &str, factor: f64) -> i64 {
    let upload = |nth: u32| {
        let (runner, usual) = [("a", 100.0), ("b", 120.0)][nth as usize % 2];
        let noise = 1.0 + f64::from(nth * 3 % 5) / 500.0;
        let report = benchmarks(&[("gemm", usual * noise * factor), ("scan", usual * noise)]);
        world.upload(&format!("h100 main@a driver={driver} --runner={runner}"), report)
    };
    (0..count).map(upload).fold(0, |_, last| last)
}

#[test]
fn an_upgrade_is_judged_by_each_runners_runs_and_two_single_runs_confirm_nothing() {
    let world = World::new(Database::Sqlite);
    let (old, new) = (runs(&world, 10, "550", 1.0), runs(&world, 2, "570", 1.08));
    let upgrade = || world.view("/compare?key=driver&from=550&to=570");
    assert_eq!(
        (each(&upgrade()["effects"], "/effect"), &upgrade()["conclusion"]),
        (json!(["maybe-slower"]), &json!("incomplete"))
    );
    runs(&world, 6, "570", 1.08);
    let view = upgrade();
    assert_eq!(
        (&view["answer"], each(&view["effects"], "/effect")),
        (&json!("1 slower benchmark across 1 lane."), json!(["slower"]))
    );
    assert_has(text(&view["effects"][0]["changes"][0]["remark"]), &["Its time is +8.", "8 trunk runs against"]);

    let pair = world.view(&format!("/compare?base={old}&head={new}"));
    assert_eq!((each(&pair["effects"], "/effect"), &pair["conclusion"]), (json!(["maybe-slower"]), &json!("success")));

    let page = world.get("/acme/kernels/test?name=gemm").body;
    assert_has(&page, &["time on a, spread 0.", "time on b, spread 0.", "driver 550 → 570", "class=\"band\" d=\"M"]);
    let first = &world.view("/test?name=gemm")["lanes"][0]["results"][0];
    assert_eq!((&first["runner"], &first["timing"]["unit"]), (&json!("a"), &json!("s")));
}

#[test]
fn diff_lists_what_differs_and_says_how_little_that_shows() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("a.json"), benchmarks(&[("gemm", 100.0), ("scan", 50.0), ("add", 9.0)])).unwrap();
    std::fs::write(dir.path().join("b.json"), benchmarks(&[("gemm", 148.0), ("scan", 51.0), ("add", 6.0)])).unwrap();
    let diff = |flags: &[&str]| run(kernelwatch(dir.path()).args(["diff", "a.json", "b.json"]).args(flags)).ok();
    assert_has(
        &diff(&[]).out,
        &["maybe slower", "+48.0%, 100 µs → 148 µs, by one run of each", "shows little about speed"],
    );
    assert_has(&diff(&["--markdown"]).out, &["| `gemm` | unconfirmed | +48.0% |", "shows little about speed"]);
    assert_eq!(news(&diff(&["--json"]).json()), ["maybe-slower gemm", "maybe-faster add"]);
    assert_has(&run(kernelwatch(dir.path()).args(["read", "a.json", "--markdown"])).ok().out, &["| `gemm` | 100 µs |"]);
}
