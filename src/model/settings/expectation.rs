//! A failure that the settings declare known.

use crate::model::{Environment, Invalid, Lane, version};
use jiff::civil::Date;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use std::fmt;
use wildmatch::WildMatch;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    pub tests: Tests,
    pub lanes: Option<String>,
    pub when: Option<Condition>,
    pub message: Option<String>,
    pub issue: Option<String>,
    #[serde(default, deserialize_with = "date")]
    pub expires: Option<Date>,
    /// The tests fail only some of the time, so a pass is no XPASS.
    #[serde(default)]
    pub flaky: bool,
    /// The tests are benchmarks, and the change that adds the entry may slow them. It expects no failure.
    #[serde(default)]
    pub slower: bool,
}

/// Whether the `new` settings have an entry more often than the `old`, with each entry in one line. A second copy
/// accepts a second slowdown.
pub fn is_added(entry: &String, old: &[String], new: &[String]) -> bool {
    let copies = |entries: &[String]| entries.iter().filter(|other| *other == entry).count();
    copies(new) > copies(old)
}

/// The ids that an entry covers.
#[derive(Debug, Clone)]
pub enum Tests {
    Matching(WildMatch),
    /// For an id with `*` or `?` in it. Any escape character would change the meaning of some pattern:
    /// `dir\*` and `test[*]` are both in use.
    Exactly(String),
}

/// Why an entry does not apply to a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Lapse {
    Expired(Date),
    /// The run does not record the key that a bound is on.
    Unrecorded {
        key: String,
        bound: String,
    },
    /// The run's version has no order against the bound's.
    Unordered {
        key: String,
        actual: String,
        limit: String,
    },
    Outside {
        key: String,
        actual: String,
        bound: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LapsedExpectation {
    /// The entry, in one line.
    pub entry: String,
    pub lapse: Lapse,
}

impl Tests {
    pub fn matches(&self, id: &str) -> bool {
        match self {
            Self::Matching(pattern) => pattern.matches(id),
            Self::Exactly(exact) => exact == id,
        }
    }

    /// Texts that every matching id has in it.
    pub fn plain_pieces(&self) -> Vec<String> {
        match self {
            Self::Matching(pattern) => {
                pattern.to_string().split(['*', '?']).filter(|piece| !piece.is_empty()).map(str::to_owned).collect()
            }
            Self::Exactly(id) => vec![id.clone()],
        }
    }

    pub fn has_wildcard(&self) -> bool {
        matches!(self, Self::Matching(pattern) if pattern.to_string().contains(['*', '?']))
    }

    /// The value of `tests` that covers this id and no other.
    pub fn setting_for(id: &str) -> toml::Value {
        match id.contains(['*', '?']) {
            true => toml::Table::from_iter([("exactly".to_owned(), id.into())]).into(),
            false => id.into(),
        }
    }
}

impl<'de> Deserialize<'de> for Tests {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let named = |value: &toml::Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let tests = match toml::Value::deserialize(input)? {
            toml::Value::Table(table) if table.len() == 1 => table.get("exactly").and_then(named).map(Self::Exactly),
            value => named(&value).map(|pattern| Self::Matching(WildMatch::new(&pattern))),
        };
        tests.ok_or_else(|| D::Error::custom(r#"name the tests; * and ? are wildcards, except in { exactly = "ID" }"#))
    }
}

impl fmt::Display for Tests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Matching(pattern) => write!(f, "{pattern}"),
            Self::Exactly(id) => write!(f, "exactly {id}"),
        }
    }
}

fn date<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Date>, D::Error> {
    let text = match toml::Value::deserialize(input)? {
        toml::Value::Datetime(date) => date.to_string(),
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let day = text.split(['T', ' ']).next().unwrap_or_default();
    Date::strptime("%Y-%m-%d", day)
        .ok()
        .filter(|date| date.year() >= 1000)
        .map(Some)
        .ok_or_else(|| D::Error::custom(format!("{text:?} is not a date; write it as 2027-06-01")))
}

impl Expectation {
    pub fn covers(&self, lane: &Lane) -> bool {
        self.lanes.as_deref().is_none_or(|pattern| lane.matches(pattern))
    }

    /// Whether a failure's message is the expected one.
    pub fn describes(&self, message: &str) -> bool {
        !self.slower && self.message.as_deref().is_none_or(|expected| message.contains(expected))
    }

    /// Why the entry does not apply to a run. It holds through the day it expires.
    pub fn lapse(&self, environment: &Environment, today: Date) -> Option<Lapse> {
        if let Some(expires) = self.expires.filter(|expires| *expires < today) {
            return Some(Lapse::Expired(expires));
        }
        self.when.as_ref()?.0.iter().find_map(|bound| bound.breach(environment))
    }
}

/// The entry in one line. Runs store it, and tell entries apart by it, so its spelling never changes.
impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.tests)?;
        let parts = [
            ("on", self.lanes.clone()),
            ("when", self.when.as_ref().map(Condition::to_string)),
            ("with message", self.message.as_ref().map(|message| format!("{message:?}"))),
            ("until", self.expires.map(|date| date.to_string())),
            ("tracked at", self.issue.clone()),
        ];
        if self.flaky {
            f.write_str(" (flaky)")?;
        }
        if self.slower {
            f.write_str(" (slower)")?;
        }
        parts.iter().try_for_each(|(word, value)| value.iter().try_for_each(|value| write!(f, " {word} {value}")))
    }
}

/// Bounds that must all hold, such as `toolkit >= 12, toolkit < 13`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Condition(Vec<Bound>);

#[derive(Debug, Clone)]
struct Bound {
    key: String,
    operator: String,
    value: String,
}

patterns! {
    AND = r",|&&|\sand\s";
    BOUND = r"^\s*([\w.-]+)\s*(<=|>=|==|!=|<|>|=)\s*([^<>=|\s][^<>|]*?)\s*$";
}

impl TryFrom<String> for Condition {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        let bound = |part: &str| {
            let (_, [key, operator, value]) = BOUND.captures(part).map(|found| found.extract()).ok_or_else(|| {
                Invalid(format!("{:?} is not a bound; write it as \"toolkit < 2025.2\"", part.trim()))
            })?;
            let value = value.trim_matches(['"', '\'']);
            if operator.contains(['<', '>']) && !version::is_version(value) {
                return Err(Invalid(format!("{value:?} is not a version that has an order; use == or !=")));
            }
            Ok(Bound { key: key.to_owned(), operator: operator.to_owned(), value: value.to_owned() })
        };
        AND.split(&text).map(bound).collect::<Result<_, _>>().map(Self)
    }
}

impl Bound {
    /// What cannot be compared is outside the bound: an entry excuses only on evidence.
    fn breach(&self, environment: &Environment) -> Option<Lapse> {
        let key = self.key.clone();
        let Some(actual) = environment.get(&self.key) else {
            return Some(Lapse::Unrecorded { key, bound: self.to_string() });
        };
        let order = version::compare(actual, &self.value);
        let equal = order.is_some_and(|order| order.is_eq()) || WildMatch::new(&self.value).matches(actual);
        let holds = match (self.operator.as_str(), order) {
            ("=" | "==", _) => equal,
            ("!=", _) => !equal,
            (_, None) => return Some(Lapse::Unordered { key, actual: actual.to_owned(), limit: self.value.clone() }),
            ("<", Some(order)) => order.is_lt(),
            ("<=", Some(order)) => order.is_le(),
            (">", Some(order)) => order.is_gt(),
            (_, Some(order)) => order.is_ge(),
        };
        (!holds).then(|| Lapse::Outside { key, actual: actual.to_owned(), bound: self.to_string() })
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.key, self.operator, self.value)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Bound::to_string).collect::<Vec<String>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(tests: impl fmt::Display) -> Result<Expectation, toml::de::Error> {
        toml::from_str(&format!("tests = {tests}"))
    }

    #[test]
    fn the_setting_for_an_id_covers_no_other() {
        for (id, other) in [("copy<float*>", "copy<float4>"), ("op[a?\"b]", "op[a+\"b]"), ("exp", "exp2")] {
            let tests = entry(Tests::setting_for(id)).unwrap().tests;
            assert!(tests.matches(id) && !tests.matches(other), "{id}");
        }
    }

    #[test]
    fn a_pattern_has_no_escape_character() {
        for (pattern, id) in [(r"gpu\*", r"gpu\exp.py"), ("op[*]", "op[f16]")] {
            let entry = entry(format!("'{pattern}'")).unwrap();
            assert!(entry.tests.matches(id));
            assert_eq!(entry.to_string(), pattern);
        }
    }

    #[test]
    fn an_entry_must_name_tests() {
        for tests in ["''", "3", "{}", "{ exactly = '' }", "{ exact = 'a' }", "{ exactly = 'a', b = 1 }"] {
            assert!(entry(tests).unwrap_err().to_string().contains("name the tests"), "{tests}");
        }
    }
}
