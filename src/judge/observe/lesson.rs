//! The noise in a failure's repeats. Each upload judges the last few runs again, so that of long logs is kept.

use crate::judge::thresholds::{REPEATS, SWITCHES};
use crate::model::{Failure, Noise};
use hashbrown::HashMap;
use moka::sync::Cache;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

/// With fewer lines in all, learning costs less than keeping.
const LONG: usize = 50;

/// By the digests of the repeats.
static LESSONS: LazyLock<Cache<Vec<u64>, Arc<Lesson>>> =
    LazyLock::new(|| Cache::builder().max_capacity(32 << 20).weigher(|_, lesson: &Arc<Lesson>| lesson.bytes).build());

fn weight(line: &String) -> usize {
    size_of_val(line) * 2 + line.len()
}

/// A failure's lines without the noise, unless it was condensed.
pub type BareLines = Option<Arc<BTreeSet<String>>>;

pub struct Lesson {
    noise: Noise,
    /// The lines of some failures without the noise, by their digests.
    bare_lines: Mutex<HashMap<u64, Arc<BTreeSet<String>>>>,
    bytes: u32,
}

impl Lesson {
    /// `read` gives the repeats that have these digests.
    pub fn of(digests: Vec<u64>, read: impl FnOnce() -> Vec<Arc<Failure>>) -> Arc<Self> {
        LESSONS.get(&digests).unwrap_or_else(|| {
            let repeats = read();
            let whole = Vec::from_iter(repeats.iter().map(|repeat| &**repeat).filter(|repeat| repeat.lines.is_some()));
            let lines = || whole.iter().flat_map(|repeat| repeat.lines.iter().flatten());
            let (noise, bytes) = (Noise::learn(&whole, SWITCHES), lines().map(weight).sum::<usize>() as u32);
            let lesson = Arc::new(Self { noise, bytes, bare_lines: Mutex::default() });
            if lines().nth(LONG).is_some() {
                LESSONS.insert(digests, lesson.clone());
            }
            lesson
        })
    }

    /// `read` gives the failure that has this digest.
    pub fn bare_lines(&self, digest: u64, read: impl FnOnce() -> Arc<Failure>) -> BareLines {
        let mut known = self.bare_lines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lines) = known.get(&digest) {
            return Some(lines.clone());
        }
        let bytes = || known.values().flat_map(|lines| lines.iter()).map(weight).sum::<usize>();
        if known.len() > 2 * REPEATS && bytes() > self.bytes as usize {
            known.clear();
        }
        let lines = Arc::new(self.noise.remove(read().lines.as_ref()?));
        known.insert(digest, lines.clone());
        Some(lines)
    }
}
