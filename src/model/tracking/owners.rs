//! Who is to hear of a test or a lane. Names come from the repository's own files, never from a report.

use crate::model::runs::lane::Lane;
use serde::{Deserialize, Deserializer, de::Error};
use wildmatch::WildMatch;

patterns! {
    HANDLE = r"^@[A-Za-z0-9][\w-]*(?:/[\w.-]+)?$";
}

/// An entry of the settings.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Owners {
    tests: Option<String>,
    lanes: Option<String>,
    #[serde(deserialize_with = "handles")]
    who: Vec<String>,
}

fn handles<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let who = Vec::<String>::deserialize(input)?;
    match who.iter().find(|handle| !HANDLE.is_match(handle)) {
        Some(wrong) => Err(D::Error::custom(format!("{wrong:?} is not a name such as \"@login\" or \"@acme/team\""))),
        None => Ok(who),
    }
}

impl Owners {
    /// A test's own owners come before its lane's. With no `test`, the trouble is the lane's or its machine's.
    pub fn of<'a>(entries: &'a [Self], lane: &Lane, test: Option<&str>) -> &'a [String] {
        let in_lane =
            || entries.iter().filter(|entry| entry.lanes.as_deref().is_none_or(|pattern| lane.matches(pattern)));
        let names_test = |entry: &&Self| {
            entry.tests.as_deref().zip(test).is_some_and(|(pattern, test)| WildMatch::new(pattern).matches(test))
        };
        in_lane()
            .find(names_test)
            .or_else(|| in_lane().find(|entry| entry.tests.is_none()))
            .map_or(&[], |entry| &entry.who)
    }
}

/// CODEOWNERS has gitignore's patterns, except that `folder/*` leaves out deeper files.
fn covers(pattern: &str, path: &str) -> bool {
    let bare = pattern.trim_matches('/');
    let anchor = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let matches = |rest: &str| {
        glob::Pattern::new(&format!("{anchor}{bare}{rest}")).is_ok_and(|glob| glob.matches_with(path, options))
    };
    (!pattern.ends_with('/') && matches("")) || (!pattern.ends_with("/*") && matches("/**"))
}

/// The owners of a path by a CODEOWNERS file, in which the last line that matches decides.
pub fn code_owners(file: &str, path: &str) -> Vec<String> {
    let mut rules = file.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let rule = rules.rfind(|words| words.clone().next().is_some_and(|pattern| covers(pattern, path)));
    rule.into_iter().flatten().skip(1).filter(|owner| HANDLE.is_match(owner)).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_line_of_codeowners_that_matches_decides() {
        let file = "* @all\n*.cu @cuda a@b.org # why\n/docs/* @docs\ntests/ @acme/qa\n/tests/free\n";
        let paths = ["a.c", "src/k/a.cu", "docs/a.md", "docs/deep/a.md", "x/tests/a/b.cu", "tests/free/a.c"];
        assert_eq!(
            paths.map(|path| super::code_owners(file, path).concat()),
            ["@all", "@cuda", "@docs", "@all", "@acme/qa", ""]
        );
    }
}
