//! The variables that have no flag, and so are in no help.

use super::{Release, commands, outline};
use crate::github::app::KEY;
use crate::support::{Database, World, files_under, project, run};
use regex::Regex;
use serde_json::json;
use std::collections::BTreeSet;

const FILE: &str = "variables.json";

/// The variables whose whole name is a string in the source. A message that mentions one does not count.
fn named_in_source() -> BTreeSet<String> {
    let name = Regex::new(r#""((?:KERNELWATCH|GITHUB|ACTIONS|RUNNER|ONEAPI)_[A-Z_]+|CUDA_PATH|CUDA_HOME)""#).unwrap();
    let sources = files_under(&project("src")).into_iter().map(|path| std::fs::read_to_string(path).unwrap());
    name.captures_iter(&sources.collect::<String>()).map(|found| found[1].to_owned()).collect()
}

pub fn record(release: &Release) {
    let of_flags = String::from_utf8(release.read(commands::FILE)).unwrap();
    let mut names = named_in_source();
    names.retain(|name| !of_flags.contains(&format!("\"{name}\"")));
    release.write_json(FILE, &names);
}

pub fn check(release: &Release) {
    release.assert_unbroken(FILE, &outline::breaks(&release.read_json(FILE), &json!(named_in_source())));
}

#[test]
fn every_variable_without_a_flag_is_still_named_in_the_source() {
    Release::all().iter().for_each(check);
}

#[test]
fn an_app_can_be_given_in_variables_with_its_key_on_one_line() {
    let mut world = World::stopped(Database::Sqlite);
    world.github.state().app.installed = true;
    world.variables.push(("KERNELWATCH_GITHUB_APP_ID", "5".to_owned()));
    world.variables.push(("KERNELWATCH_GITHUB_APP_KEY", KEY.replace('\n', "\\n")));
    world.restart();
    world.caught_up();
    assert_eq!(run(&mut world.admin(&["repo", "list", "--json"])).json()[0]["installed"], true);
}
