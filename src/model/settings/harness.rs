//! A `[[read.harness]]` entry: the lines of a harness that prints one for each result.

use super::rename::regex;
use crate::model::Status;
use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};

/// Each is tried on every line.
const GROUP_LEVELS: usize = 4;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub struct HarnessPatterns {
    pub name: String,
    /// Begins a run, and so ends the one before.
    #[serde(deserialize_with = "regex")]
    pub first: Option<Regex>,
    /// Shows that a run is going on, where no line begins it.
    #[serde(deserialize_with = "regex")]
    pub sign: Option<Regex>,
    /// Lines that start the ids of the tests after them, outermost first.
    #[serde(deserialize_with = "regexes")]
    pub groups: Vec<Regex>,
    #[serde(deserialize_with = "regex")]
    pub start: Option<Regex>,
    /// Starts a test inside the running one.
    #[serde(deserialize_with = "regex")]
    pub inner_start: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    error: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    timeout: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    fail: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    xpass: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    xfail: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    skip: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    pass: Option<Regex>,
    /// Left out of messages.
    #[serde(deserialize_with = "regex")]
    pub ignore: Option<Regex>,
    /// The harness's last words, if no result follows.
    #[serde(deserialize_with = "regex")]
    pub crash: Option<Regex>,
    /// The results from here to the end are repeats.
    #[serde(deserialize_with = "regex")]
    pub recap: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    pub end: Option<Regex>,
}

fn regexes<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Regex>, D::Error> {
    Vec::<String>::deserialize(input)?.iter().map(|pattern| Regex::new(pattern).map_err(D::Error::custom)).collect()
}

impl<'de> Deserialize<'de> for HarnessPatterns {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let patterns = Self::deserialize(input)?;
        patterns.check().map_err(D::Error::custom)?;
        Ok(patterns)
    }
}

impl HarnessPatterns {
    /// Worst first, so that a line which fits two is never the better one.
    pub fn results(&self) -> impl Iterator<Item = (Status, &Regex)> {
        let all = [
            (Status::Error, &self.error),
            (Status::Timeout, &self.timeout),
            (Status::Fail, &self.fail),
            (Status::Xpass, &self.xpass),
            (Status::Xfail, &self.xfail),
            (Status::Skip, &self.skip),
            (Status::Pass, &self.pass),
        ];
        all.into_iter().filter_map(|(status, pattern)| Some((status, pattern.as_ref()?)))
    }

    /// Whether a pattern's group captures a part of a test's id.
    pub fn is_part_of_id(group: Option<&str>) -> bool {
        !matches!(group, Some("message" | "seconds" | "ms"))
    }

    fn check(&self) -> Result<(), String> {
        let names_test = |pattern: &Regex| pattern.capture_names().skip(1).any(Self::is_part_of_id);
        if self.name.trim().is_empty() {
            return Err("the harness needs a `name`".to_owned());
        }
        if self.first.is_none() && self.sign.is_none() {
            return Err("the harness needs `first` or `sign`, by which its output is recognised".to_owned());
        }
        if self.fail.is_none() {
            return Err("the harness needs `fail`, or it could only pass".to_owned());
        }
        if self.groups.len() > GROUP_LEVELS {
            return Err(format!("there can be at most {GROUP_LEVELS} `groups`"));
        }
        if self.recap.is_some() && self.end.is_none() {
            return Err("`recap` needs `end`, or all later results would be left out".to_owned());
        }
        if !self.start.iter().chain(&self.inner_start).chain(&self.groups).all(names_test) {
            return Err(
                "`start`, `inner_start` and `groups` each need a group, such as (\\S+), for the name".to_owned()
            );
        }
        if self.start.is_none()
            && let Some((status, _)) = self.results().find(|(_, pattern)| !names_test(pattern))
        {
            return Err(format!("with no `start`, `{status}` needs a group, such as (\\S+), for the test's name"));
        }
        let mut counts = self.end.iter().flat_map(|end| end.capture_names().flatten());
        match counts.find(|name| !matches!(*name, "failed" | "total")) {
            Some(name) => Err(format!("`end` has a group {name:?}; it can have `failed` and `total`")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Settings;

    #[test]
    fn a_mistake_in_an_entry_is_named() {
        for (entry, complaint) in [
            ("first = '('", "unclosed group"),
            ("fail = '(a)'", "`first` or `sign`"),
            ("first = 'a'\npass = '(a)'", "needs `fail`"),
            ("first = 'a'\nfail = '(?<message>a)'", "`fail` needs a group"),
            ("first = 'a'\nfail = 'a'\nstart = 'a'", "each need a group"),
            ("first = 'a'\nfail = '(a)'\nend = '(?<failures>1)'", "\"failures\""),
            ("first = 'a'\nfailed = '(a)'", "unknown field `failed`"),
        ] {
            let error = Settings::parse(&format!("[[read.harness]]\nname = 'own'\n{entry}")).read.unwrap_err();
            assert!(error.key.starts_with("read.harness[0]") && error.message.contains(complaint), "{error}");
        }
    }
}
