//! What a lit run shows of why its failures were expected. It is stored with the run, by these names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

patterns! { XFAIL_OPTION = r"(?:\bLIT_XFAIL[:=]|--xfail[= ])(.*)"; }

/// It is no part of the environment: features change with the project's own lit.cfg.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LitSetup {
    pub features: BTreeSet<String>,
    /// A feature that is not listed did not hold.
    pub has_all_features: bool,
    /// The words that followed `LIT_XFAIL` or `--xfail`, among which are the tests' paths.
    pub xfail: BTreeSet<String>,
}

impl LitSetup {
    const MOST_WORDS: usize = 2000;

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Takes the tests that a command line or a line of a log expects to fail.
    pub fn read_xfail(&mut self, line: &str) {
        let Some(list) = XFAIL_OPTION.captures(line) else { return };
        let words = list[1].split([';', ' ', '\'', '"']).filter(|word| (1..500).contains(&word.len()));
        let room = Self::MOST_WORDS.saturating_sub(self.xfail.len());
        self.xfail.extend(words.take(room).map(Self::spelling));
    }

    /// lit's JUnit writes a dot in a folder's name as `_`, and Windows has its own slash.
    fn spelling(path: &str) -> String {
        path.replace('\\', "/").replace('.', "_")
    }

    /// Whether a test was expected to fail from outside its file.
    pub fn lists(&self, path: &str) -> bool {
        path.split(' ').all(|word| self.xfail.contains(&Self::spelling(word)))
    }

    /// Takes in another part of the run. Of unlike features, those that both have are left.
    pub fn join(&mut self, other: Self) {
        self.xfail.extend(other.xfail);
        if self.features.is_empty() {
            (self.features, self.has_all_features) = (other.features, other.has_all_features);
        } else if !other.features.is_empty() && other.features != self.features {
            self.features.retain(|feature| other.features.contains(feature));
            self.has_all_features = false;
        }
    }
}
