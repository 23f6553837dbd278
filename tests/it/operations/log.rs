//! An operator follows one upload through the log.

use crate::support::*;
use serde_json::Value;

#[test]
fn an_upload_can_be_followed_from_its_request_to_its_post() {
    let mut world = World::new(Database::Sqlite);
    world.variables.push(("KERNELWATCH_LOG_FORMAT", "json".to_owned()));
    world.restart();
    world.ran("h100 main@a", "add");
    world.settle();
    let run = world.ran("h100 pr7@b^a --attempt=2", "add fail");
    world.settle();

    let lines = Vec::from_iter(world.log().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
    let is_of_upload = |span: &Value| span["run"] == run && span["attempt"] == 2 && span["repo"] == world::REPO;
    let of_upload = lines.iter().filter(|line| is_of_upload(&line["spans"][0]));
    let told = |line: &Value| format!("{} {} {}", line["message"], line["post"], line["span"]["path"]);
    assert_has(
        &Vec::from_iter(of_upload.map(told)).join("\n"),
        &["upload stored", r#"post queued" "comment 7"#, "/issues/7/comments", r#"post sent" "comment 7"#],
    );
}
