//! A `[[read.rename]]` entry.

use regex::Regex;
use serde::Deserialize;
use serde::{Deserializer, de::Error};
use std::borrow::Cow;

/// Each match can be replaced, so this bounds how far one id can grow.
const REPLACEMENT_BYTES: usize = 200;

patterns! {
    /// `$$`, `${name}` or `$name`, as the regex crate reads them.
    REFERENCE = r"\$(?:\$|\{([^}]*)\}|([0-9A-Za-z_]+))";
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct Rename {
    pattern: Regex,
    replacement: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(deserialize_with = "regex")]
    pattern: Regex,
    replacement: String,
}

pub(super) fn regex<'de, D: Deserializer<'de>, R: From<Regex>>(input: D) -> Result<R, D::Error> {
    Regex::new(&String::deserialize(input)?).map(R::from).map_err(D::Error::custom)
}

impl TryFrom<Written> for Rename {
    type Error = String;

    fn try_from(Written { pattern, replacement }: Written) -> Result<Self, String> {
        if replacement.len() > REPLACEMENT_BYTES {
            return Err(format!("the replacement is over the limit of {REPLACEMENT_BYTES} bytes"));
        }
        let has_group = |name: &str| match name.parse::<usize>() {
            Ok(number) => number < pattern.captures_len(),
            Err(_) => pattern.capture_names().flatten().any(|own| own == name),
        };
        // An unknown group would silently stand for nothing, and so merge tests.
        let mut groups = REFERENCE.captures_iter(&replacement).filter_map(|found| found.get(1).or(found.get(2)));
        if let Some(name) = groups.find(|name| !has_group(name.as_str())) {
            let name = name.as_str();
            return Err(format!(
                "the pattern has no group {name:?}; write ${{1}} before a letter, and $$ for a dollar"
            ));
        }
        Ok(Self { pattern, replacement })
    }
}

impl Rename {
    /// Replaces every match, unless nothing would be left of the id.
    pub fn apply(&self, id: String) -> String {
        match self.pattern.replace_all(&id, &self.replacement) {
            Cow::Owned(renamed) if !renamed.trim().is_empty() => renamed,
            _ => id,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Settings;

    #[test]
    fn a_mistake_in_an_entry_is_named() {
        for (entry, complaint) in [
            ("pattern = '('\nreplacement = ''", "unclosed group"),
            ("pattern = 'a'", "missing field `replacement`"),
            ("pattern = '(a)'\nreplacement = '$1_f32'", "no group \"1_f32\""),
            ("pattern = '(a)'\nreplacement = '${2}'", "no group \"2\""),
            (&format!("pattern = ''\nreplacement = '{}'", "x".repeat(201)), "200 bytes"),
        ] {
            let error = Settings::parse(&format!("[[read.rename]]\n{entry}")).read.unwrap_err();
            assert!(error.key.starts_with("read.rename[0]") && error.message.contains(complaint), "{error}");
        }
        let too_many = Settings::parse(&"[[read.rename]]\npattern = 'a'\nreplacement = ''\n".repeat(51));
        assert!(too_many.read.unwrap_err().message.contains("at most 50"));
    }
}
