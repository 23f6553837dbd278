//! What a log shows of lit's features and `LIT_XFAIL`, before and between its runs.

use crate::model::LitSetup;
use std::collections::{BTreeMap, BTreeSet};

const MOST_FEATURES: usize = 1000;

patterns! {
    /// One of these is in each line that tells anything.
    SIGN = r"vailable [Ff]eatures: |note: (?:\t|Architectures|Detected GPU)|LIT_XFAIL|--xfail";
    /// From `--show-suites`, from libc++, and from SYCL with `--param print_features=True`.
    WHOLE_LIST = r"(?:^ *Available Features|note: All available features|note: \t\w+:\S+): (.*)";
    /// SYCL always says so much of each device.
    DEVICE = r"note: (Architectures|Detected GPU family) for (\w+):(\w+): (.*)";
}

#[derive(Default)]
pub struct SetupReader {
    whole_lists: BTreeSet<BTreeSet<String>>,
    devices: BTreeMap<String, BTreeSet<String>>,
    setup: LitSetup,
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split([' ', ',']).filter(|name| (1..200).contains(&name.len())).take(MOST_FEATURES)
}

pub fn may_be_in(console: &[u8]) -> bool {
    SIGN.is_match(&String::from_utf8_lossy(console))
}

impl SetupReader {
    pub fn line(&mut self, line: &str) {
        if !SIGN.is_match(line) {
            return;
        }
        self.setup.read_xfail(line);
        // Two of either are enough to know that there is no one list.
        if self.whole_lists.len() < 2
            && let Some(list) = WHOLE_LIST.captures(line)
        {
            self.whole_lists.insert(names(&list[1]).map(str::to_owned).collect());
        } else if self.devices.len() < 2
            && let Some(note) = DEVICE.captures(line)
        {
            let (prefix, device) = (if &note[1] == "Architectures" { "arch-" } else { "" }, [&note[2], &note[3]]);
            let features = self.devices.entry(device.join(":")).or_default();
            let room = MOST_FEATURES.saturating_sub(features.len());
            features.extend(names(&note[4]).take(room).map(|name| format!("{prefix}{name}")));
            features.extend(device.into_iter().filter(|name| name.parse::<u32>().is_err()).map(str::to_owned));
        }
    }

    /// With several suites or devices, no list is known to be a test's.
    pub fn finish(mut self) -> LitSetup {
        let (features, has_all_features) = match (self.whole_lists.len(), self.devices.len()) {
            (1, 0 | 1) => (self.whole_lists.pop_first(), true),
            (0, 1) => (self.devices.into_values().next(), false),
            _ => (None, false),
        };
        LitSetup { features: features.unwrap_or_default(), has_all_features, ..self.setup }
    }
}
