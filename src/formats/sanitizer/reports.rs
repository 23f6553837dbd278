//! The texts of sanitizers' reports. A kernel's fault is reported once for each thread, in any order.

use crate::model::text::shorten;

/// One test's reports fit into the end that is kept of a long message.
const KEPT_BYTES: usize = 7000;
pub const REPORT_BYTES: usize = 3400;

patterns! {
    NUMBER = r"0x[0-9a-f]+|\b\d+";
}

/// Reports that differ in more than numbers: each one's text, and that without its numbers.
#[derive(Debug, Clone, Default)]
pub struct Reports(Vec<(String, String)>);

impl Reports {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(text, _)| text.as_str())
    }

    pub fn push(&mut self, text: &str) {
        let text = shorten(text.trim_end(), REPORT_BYTES);
        if self.texts().map(str::len).sum::<usize>() + text.len() > KEPT_BYTES {
            return;
        }
        let without_numbers = NUMBER.replace_all(&text, "").into_owned();
        if self.0.iter().all(|(_, known)| *known != without_numbers) {
            self.0.push((text, without_numbers));
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|(text, _)| is_kept(text));
    }
}
