//! Keeps secrets out of a bundle, which Actions' masking never sees.

use aho_corasick::{AhoCorasick, MatchKind};
use std::collections::BTreeMap;
use std::io::{self, Read, Write};

const MASK: &str = "***";

pub fn is_secret_name(name: &str) -> bool {
    ["TOKEN", "SECRET", "KEY", "PASSWORD", "JIT_CONFIG", "JITCONFIG"]
        .iter()
        .any(|word| name.to_ascii_uppercase().contains(word))
}

/// Masking the value of `MAX_TOKENS=4096` or `TOKENIZERS_PARALLELISM=false` would rename tests.
fn is_worth_masking(name: &str, value: &str) -> bool {
    let surely = ["TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.to_ascii_uppercase().ends_with(word));
    value.len() >= 6
        || (surely && value.len() >= 4 && !["true", "false"].contains(&value.to_ascii_lowercase().as_str()))
}

/// The ways in which a report may have written a value.
fn spellings(value: &str) -> Vec<String> {
    let (json, xml) = (serde_json::Value::from(value).to_string(), quick_xml::escape::escape(value));
    vec![
        value.to_owned(),
        json[1..json.len() - 1].to_owned(),
        json[1..json.len() - 1].replace('/', "\\/"),
        quick_xml::escape::partial_escape(value).into_owned(),
        quick_xml::escape::minimal_escape(value).into_owned(),
        xml.replace("&apos;", "'"),
        xml.replace("&apos;", "&#x27;"),
        xml.replace("&apos;", "&#39;"),
        xml.into_owned(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
    ]
}

pub struct Redactor {
    secrets: AhoCorasick,
    masks: Vec<Vec<u8>>,
}

impl Redactor {
    pub fn new(variables: impl Iterator<Item = (String, String)>) -> anyhow::Result<Self> {
        let wide = |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
        let mut masks: BTreeMap<Vec<u8>, Vec<u8>> = BTreeMap::new();
        for (name, value) in variables.filter(|(name, _)| is_secret_name(name)) {
            // A key of many lines may be printed with other line ends, or indented.
            let lines = value.lines().map(str::trim).filter(|line| is_worth_masking(&name, line));
            for spelling in lines.flat_map(spellings) {
                masks.extend([(wide(&spelling), wide(MASK)), (spelling.into_bytes(), MASK.into())]);
            }
        }
        let secrets = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(masks.keys())?;
        Ok(Self { secrets, masks: masks.into_values().collect() })
    }

    /// For the secrets among this process's variables.
    pub fn of_process() -> anyhow::Result<Self> {
        Self::new(std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())))
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.secrets.replace_all_bytes(text.as_bytes(), &self.masks)).into_owned()
    }

    pub fn copy(&self, mut from: impl Read, to: &mut impl Write) -> io::Result<()> {
        let mut held = Vec::new();
        loop {
            let ended = from.by_ref().take(1 << 16).read_to_end(&mut held)? == 0;
            // A secret that starts after this may go on in the next piece.
            let safe = if ended { held.len() } else { held.len().saturating_sub(self.secrets.max_pattern_len()) };
            let mut done = 0;
            for found in self.secrets.find_iter(&held).take_while(|found| found.start() < safe) {
                to.write_all(&held[done..found.start()])?;
                to.write_all(&self.masks[found.pattern()])?;
                done = found.end();
            }
            to.write_all(&held[done..safe.max(done)])?;
            held.drain(..safe.max(done));
            if ended {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redactor() -> Redactor {
        let variables = [
            ("HF_TOKEN", "hf_abcdef"),
            ("other_token", "hf_abcdef_longer"),
            ("DB_PASSWORD", "p&\"w'<"),
            ("DEPLOY_KEY", "first line\r\nsecond line\n"),
            ("MAX_TOKENS", "4096"),
            ("HOME", "/home/ci"),
        ];
        Redactor::new(variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()))).unwrap()
    }

    #[test]
    fn a_secret_is_masked_in_each_spelling_and_nothing_else_is() {
        let text = r#"hf_abcdef_longer p&amp;&quot;w'&lt; p&\"w'< p%26%22w%27%3C second line 4096 /home/ci"#;
        assert_eq!(redactor().text(text), "*** *** *** *** *** 4096 /home/ci");
    }

    #[test]
    fn a_secret_is_masked_wherever_a_piece_ends() {
        let redactor = redactor();
        for padding in (65_440..65_540).map(|length| " ".repeat(length)) {
            let mut copy = Vec::new();
            redactor.copy(format!("{padding}hf_abcdef_longer!").as_bytes(), &mut copy).unwrap();
            assert_eq!(copy, format!("{padding}***!").as_bytes());
        }
    }
}
