//! The subcommands, with their aliases, arguments, flags and the variables that stand in for flags.

use super::{Release, outline};
use crate::support::{kernelwatch, run};
use serde_json::{Map, Value, json};

pub const FILE: &str = "commands.json";

/// The items of a note such as `[possible values: a, b]`, under any of its labels.
fn noted(line: &str, labels: &[&str]) -> Vec<String> {
    let notes = labels.iter().filter_map(|label| line.split_once(&format!("[{label}: "))?.1.split_once(']'));
    notes.flat_map(|(items, _)| items.split(", ")).map(str::to_owned).collect()
}

/// One command's outline and its subcommands' lines, from its short help, which has a line for each item.
fn parse(help: &str) -> (Value, Vec<&str>) {
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
    let (mut flags, mut arguments, mut subcommands) = (Map::new(), Map::new(), Vec::new());
    let mut heading = "";
    for line in help.lines().filter(|line| !line.is_empty()) {
        if !line.starts_with(' ') {
            heading = line;
            continue;
        }
        let syntax = line.trim_start().split("  ").next().unwrap();
        let values = noted(line, &["possible values"]);
        if heading == "Commands:" {
            subcommands.push(line);
        } else if syntax.starts_with('-') {
            let words: Vec<&str> = syntax.split([' ', ',']).collect();
            let long = *words.iter().find(|word| word.starts_with("--")).unwrap_or(&words[0]);
            let variable = noted(line, &["env"]).pop().map(|note| note.split('=').next().unwrap().to_owned());
            let flag = json!({
                "short": (words[0] != long).then_some(words[0]),
                "aliases": noted(line, &["alias", "aliases"]),
                "takes_value": syntax.contains('<'),
                "takes_several": syntax.ends_with("...").then_some(true),
                "required": usage.split(' ').any(|word| word == long),
                "values": values,
                "variable": variable,
            });
            flags.insert(long.to_owned(), flag);
        } else if syntax.starts_with(['<', '[']) {
            let argument = json!({
                "takes_several": syntax.ends_with("...").then_some(true),
                "after_dashes": usage.contains(&format!("-- {syntax}")),
                "required": syntax.starts_with('<'),
                "values": values,
            });
            // Its place is what a caller relies on, and its name is only prose.
            arguments.insert((arguments.len() + 1).to_string(), argument);
        }
    }
    (json!({"flags": flags, "arguments": arguments}), subcommands)
}

/// Each command's outline, under its words: `kernelwatch repo add`.
fn today() -> Value {
    let dir = tempfile::tempdir().unwrap();
    let (mut commands, mut unread) = (Map::new(), vec![("kernelwatch".to_owned(), Vec::new())]);
    while let Some((command, aliases)) = unread.pop() {
        let help = run(kernelwatch(dir.path()).args(command.split(' ').skip(1)).arg("-h")).ok().out;
        let (mut outline, subcommands) = parse(&help);
        for line in subcommands {
            let name = line.split_whitespace().next().unwrap();
            unread.extend((name != "help").then(|| (format!("{command} {name}"), noted(line, &["alias", "aliases"]))));
        }
        outline["aliases"] = aliases.into();
        commands.insert(command, outline);
    }
    commands.into()
}

pub fn record(release: &Release) {
    release.write_json(FILE, &today());
}

pub fn check(release: &Release) {
    release.assert_unbroken(FILE, &outline::breaks(&release.read_json(FILE), &today()));
}

#[test]
fn every_subcommand_keeps_its_arguments_flags_and_variables() {
    Release::all().iter().for_each(check);
}

#[test]
fn a_value_s_alias_that_the_help_does_not_list_is_still_taken() {
    let mut env = kernelwatch(&crate::support::fixture("logs"));
    run(env.args(["env", "--from", "sycl-ls-new.txt", "--backend", "level_zero"])).ok();
}

#[test]
fn an_edit_of_a_command_is_a_break_unless_it_adds() {
    let help = "Usage: kernelwatch read [OPTIONS] [FILE]\n\nArguments:\n  [FILE]  A report\n\nOptions:\n  \
                -a, --api <API>  Which [env: KERNELWATCH_API=] [possible values: cuda, hip]\n";
    let after = |from: &str, to: &str| outline::breaks(&parse(help).0, &parse(&help.replace(from, to)).0).join("\n");
    for (from, to, said) in [
        ("--api", "--backend", "/flags/--api is gone"),
        ("-a, ", "", r#"/flags/--api/short was "-a", and is null"#),
        (" <API>", "", "/flags/--api/takes_value was true, and is false"),
        ("_API=", "_X=", r#"/flags/--api/variable was "KERNELWATCH_API", and is "KERNELWATCH_X""#),
        (", hip", "", r#"/flags/--api/values has lost "hip""#),
        ("[OPTIONS]", "--api <API>", "/flags/--api is now required"),
        ("[FILE]", "<FILE>", "/arguments/1 is now required"),
        ("Options:", "Options:\n      --all  New", ""),
        ("Which", "Reworded", ""),
    ] {
        assert_eq!(after(from, to), said);
    }
}
