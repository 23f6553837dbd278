//! The inputs and outputs of the action.

use super::{Release, outline};
use crate::support::project;
use serde_json::{Value, json};

fn today() -> String {
    std::fs::read_to_string(project("action.yml")).unwrap()
}

/// It reads YAML only as far as the action is written: in blocks, indented by two.
fn outline_of(yaml: &str) -> Value {
    let mut outline = json!({"inputs": {}, "outputs": {}});
    let (mut section, mut name) = ("", "");
    for line in yaml.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let Some((key, value)) = line.split_once(':') else { continue };
        match (key.len() - key.trim_start().len(), section) {
            (0, _) => section = key,
            (2, "inputs" | "outputs") => {
                name = key.trim();
                outline[section][name] = json!({"required": false});
            }
            (4, "inputs") if key.trim() == "required" => {
                outline[section][name]["required"] = value.contains("true").into()
            }
            _ => {}
        }
    }
    outline
}

pub fn record(release: &Release) {
    release.write("action.yml", today());
}

pub fn check(release: &Release) {
    let then = outline_of(&String::from_utf8(release.read("action.yml")).unwrap());
    release.assert_unbroken("action.yml", &outline::breaks(&then, &outline_of(&today())));
}

#[test]
fn the_action_keeps_its_inputs_and_outputs() {
    Release::all().iter().for_each(check);
}

#[test]
fn an_edit_of_the_action_is_a_break_unless_it_adds() {
    let after = |from: &str, to: &str| outline::breaks(&outline_of(&today()), &outline_of(&today().replace(from, to)));
    assert_eq!(after("\n  shard:", "\n  part:"), ["/inputs/shard is gone"]);
    assert_eq!(after("\n  url:", "\n  link:"), ["/outputs/url is gone"]);
    assert_eq!(after("\n  shard:", "\n  shard:\n    required: true"), ["/inputs/shard is now required"]);
    assert_eq!(after("\ninputs:", "\ninputs:\n  added:\n    description: New"), [""; 0]);
}
