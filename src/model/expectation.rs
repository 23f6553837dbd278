//! A failure that the settings declare known.

use super::{Environment, Invalid, Lane, version};
use jiff::civil::Date;
use serde::{Deserialize, Deserializer, de::Error};
use std::fmt;
use wildmatch::WildMatch;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    #[serde(deserialize_with = "wildcard")]
    pub tests: WildMatch,
    pub lanes: Option<String>,
    pub when: Option<Condition>,
    pub message: Option<String>,
    pub issue: Option<String>,
    #[serde(default, deserialize_with = "date")]
    pub expires: Option<Date>,
}

fn wildcard<'de, D: Deserializer<'de>>(input: D) -> Result<WildMatch, D::Error> {
    match String::deserialize(input)?.as_str() {
        "" => Err(D::Error::custom("name the tests; * and ? are wildcards")),
        pattern => Ok(WildMatch::new(pattern)),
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
        self.message.as_deref().is_none_or(|expected| message.contains(expected))
    }

    /// Why the entry does not apply to a run. It holds through the day it expires.
    pub fn lapse(&self, environment: &Environment, today: Date) -> Option<String> {
        if let Some(expires) = self.expires.filter(|expires| *expires < today) {
            return Some(format!("it expired on {expires}"));
        }
        self.when.as_ref()?.0.iter().find_map(|bound| bound.breach(environment))
    }
}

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
    fn breach(&self, environment: &Environment) -> Option<String> {
        let Some(actual) = environment.get(&self.key) else {
            return Some(format!("the run does not record {}, so {self} cannot be checked", self.key));
        };
        let order = version::compare(actual, &self.value);
        let equal = order.is_some_and(|order| order.is_eq()) || WildMatch::new(&self.value).matches(actual);
        let holds = match (self.operator.as_str(), order) {
            ("=" | "==", _) => equal,
            ("!=", _) => !equal,
            (_, None) => return Some(format!("{} {actual} has no order against {}", self.key, self.value)),
            ("<", Some(order)) => order.is_lt(),
            ("<=", Some(order)) => order.is_le(),
            (">", Some(order)) => order.is_gt(),
            (_, Some(order)) => order.is_ge(),
        };
        (!holds).then(|| format!("{} {actual} is outside {self}", self.key))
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
