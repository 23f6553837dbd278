//! The keys of the settings file, and the words that they take.

use super::Release;
use crate::support::{files_under, kernelwatch, run, text};
use serde_json::Value;

const EVERY_SETTING: &str = include_str!("every_setting.toml");

/// The other words of the keys that a file can have only once.
const OTHER_WORDS: [&str; 3] = [
    "comment = \"always\"\n\n[environment]\ntoolkit = \"hip\"\n",
    "comment = \"never\"\n\n[environment]\ntoolkit = \"icpx\"\n",
    "control_workflow = \"control.yaml\"\n\n[environment]\ntoolkit = \"none\"\n",
];

/// A wrong key for each table and a wrong word for each enum. The error lists the right ones.
const MISTAKES: [&str; 14] = [
    "wrong = 1",
    "environment.wrong = 1",
    "read.wrong = 1",
    "read.rename = [{ wrong = 1 }]",
    "read.harness = [{ wrong = 1 }]",
    "canary.wrong = 1",
    "canary.device = [{ wrong = 1 }]",
    "canary.device = [{ tolerances = [{ wrong = 1 }] }]",
    "expect = [{ wrong = 1 }]",
    "comment = 'wrong'",
    "environment.toolkit = 'wrong'",
    "environment.libraries = ['wrong']",
    "canary.device = [{ api = 'wrong' }]",
    "canary.device = [{ tolerances = [{ measurement = 'wrong' }] }]",
];

fn check_config(settings: impl AsRef<[u8]>) -> Value {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("settings.toml"), settings).unwrap();
    run(kernelwatch(dir.path()).args(["check-config", "settings.toml", "--json"])).json()
}

pub fn record(release: &Release) {
    let all = EVERY_SETTING.to_owned() + &OTHER_WORDS.concat();
    let used: Vec<&str> = all.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    for mistake in MISTAKES {
        let checked = check_config(mistake);
        let (_, known) = text(&checked["error"]["message"]).split_once("expected").unwrap();
        for word in known.split('`').skip(1).step_by(2) {
            assert!(used.contains(&word), "add {word} to every_setting.toml");
        }
    }
    release.write("settings/every-key.toml", EVERY_SETTING);
    for (number, settings) in (1..).zip(OTHER_WORDS) {
        release.write(&format!("settings/other-words-{number}.toml"), settings);
    }
}

pub fn check(release: &Release) {
    let files = files_under(&release.path("settings"));
    assert!(!files.is_empty());
    for path in files {
        let checked = check_config(std::fs::read(&path).unwrap());
        assert_eq!(checked["valid"], true, "{}: {}", path.display(), checked["error"]);
    }
}

#[test]
fn every_setting_stays_valid() {
    Release::all().iter().for_each(check);
}

/// Otherwise a file would stay valid when one of its keys had been renamed.
#[test]
fn a_key_or_word_that_is_not_known_is_a_mistake_in_every_table() {
    for mistake in MISTAKES {
        let checked = check_config(mistake);
        assert_eq!(checked["valid"], false, "{mistake}");
        assert!(checked["error"].to_string().contains("wrong"), "{mistake}: {checked}");
    }
}
