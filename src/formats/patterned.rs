//! The harnesses that patterns describe: the built-in ones, and the settings' own.

use super::file_report::Format;
use crate::model::{HarnessPatterns, ReadSettings};
use regex::Regex;
use std::sync::{Arc, LazyLock};

static BUILT_IN: LazyLock<Vec<(Format, Arc<HarnessPatterns>)>> = LazyLock::new(|| {
    let settings: ReadSettings = toml::from_str(include_str!("patterned.toml")).expect("fixed patterns");
    settings.harness.into_iter().map(|harness| (harness.name.parse().expect("a format"), Arc::new(harness))).collect()
});

/// The harnesses to look for. The default is all the built-in ones.
#[derive(Clone, Default)]
pub struct Harnesses {
    asked: Option<Format>,
    custom: Vec<Arc<HarnessPatterns>>,
}

impl Harnesses {
    pub fn new(asked: Option<Format>, settings: &ReadSettings) -> Self {
        // `--format ctest` names the outer harness alone.
        let asked = asked.filter(|format| *format != Format::Ctest);
        Self { asked, custom: settings.harness.iter().cloned().map(Arc::new).collect() }
    }

    /// The harness whose output can begin with this line.
    pub fn opened_by(&self, line: &str) -> Option<&Arc<HarnessPatterns>> {
        let custom = self.custom.iter().map(|harness| (Format::Custom, harness));
        let all = custom.chain(BUILT_IN.iter().map(|(format, harness)| (*format, harness)));
        let mut wanted = all.filter(|(format, _)| self.asked.is_none_or(|asked| asked == *format));
        wanted.find(|(_, harness)| fits(&harness.first, line) || fits(&harness.sign, line)).map(|(_, harness)| harness)
    }
}

pub fn fits(pattern: &Option<Regex>, line: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(line))
}
