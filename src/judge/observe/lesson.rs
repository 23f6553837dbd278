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
    LazyLock::new(|| Cache::builder().max_capacity(16 << 20).weigher(|_, lesson: &Arc<Lesson>| lesson.bytes).build());

fn weight(line: &String) -> usize {
    size_of_val(line) * 2 + line.len()
}

#[derive(Default)]
pub struct Lesson {
    noise: Noise,
    /// The lines of some failures without the noise, by their digests.
    bare_lines: Mutex<HashMap<u64, Arc<BTreeSet<String>>>>,
    bytes: u32,
}

impl Lesson {
    pub fn of(repeats: &[Arc<Failure>]) -> Arc<Self> {
        let whole = Vec::from_iter(repeats.iter().map(|repeat| &**repeat).filter(|repeat| repeat.lines.is_some()));
        let lines = || whole.iter().flat_map(|repeat| repeat.lines.iter().flatten());
        let learn = || {
            let bytes = lines().map(weight).sum::<usize>() as u32;
            Arc::new(Self { noise: Noise::learn(&whole, SWITCHES), bytes, ..Self::default() })
        };
        match lines().nth(LONG) {
            Some(_) => LESSONS.get_with(whole.iter().map(|repeat| repeat.digest).collect(), learn),
            None => learn(),
        }
    }

    /// A failure's lines without the noise, unless it was condensed.
    pub fn bare_lines(&self, failure: &Failure) -> Option<Arc<BTreeSet<String>>> {
        let (lines, mut known) =
            (failure.lines.as_ref()?, self.bare_lines.lock().unwrap_or_else(PoisonError::into_inner));
        let bytes = || known.values().flat_map(|lines| lines.iter()).map(weight).sum::<usize>();
        if !known.contains_key(&failure.digest) && known.len() > 2 * REPEATS && bytes() > self.bytes as usize {
            known.clear();
        }
        Some(known.entry(failure.digest).or_insert_with(|| Arc::new(self.noise.remove(lines))).clone())
    }
}
