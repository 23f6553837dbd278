//! Tests' ids in the order that they came. A conformance suite's are a few stems and leaves in many
//! pairs, as in `dEQP-VK.image.2d.` and `linear_frag`, so each part is held once.

use hashbrown::{DefaultHashBuilder, HashTable};
use std::hash::BuildHasher;
use std::ops::Range;

/// So many rows are searched faster one by one than through a table that no cache holds.
const FEW: usize = 32;

/// Distinct texts, numbered from zero, up to 4 GiB in all.
#[derive(Debug, Clone, Default)]
struct Texts {
    joined: String,
    spans: Vec<Range<u32>>,
    /// With their spans again, which saves a trip to memory.
    numbers: HashTable<(Range<u32>, u32)>,
    hasher: DefaultHashBuilder,
}

fn slice<'a>(joined: &'a str, span: &Range<u32>) -> &'a str {
    &joined[span.start as usize..span.end as usize]
}

impl Texts {
    fn get(&self, number: u32) -> &str {
        slice(&self.joined, &self.spans[number as usize])
    }

    fn find(&self, text: &str) -> Option<u32> {
        self.numbers
            .find(self.hasher.hash_one(text), |(span, _)| slice(&self.joined, span) == text)
            .map(|(_, number)| *number)
    }

    fn add(&mut self, text: &str) -> Option<u32> {
        let Self { joined, spans, numbers, hasher } = self;
        let (span, number) = (joined.len() as u32..u32::try_from(joined.len() + text.len()).ok()?, spans.len() as u32);
        spans.push(span.clone());
        joined.push_str(text);
        numbers.insert_unique(hasher.hash_one(text), (span, number), |(span, _)| hasher.hash_one(slice(joined, span)));
        Some(number)
    }

    /// Ids mostly come in families, so the text of the id before is tried first.
    fn find_after(&self, text: &str, before: Option<u32>) -> Option<u32> {
        before.filter(|number| self.get(*number) == text).or_else(|| self.find(text))
    }

    /// Each text's place in sorted order.
    fn ranks(&self) -> Vec<u32> {
        let mut sorted: Vec<u32> = (0..self.spans.len() as u32).collect();
        sorted.sort_unstable_by_key(|number| self.get(*number));
        let mut ranks = vec![0; sorted.len()];
        (0..).zip(sorted).for_each(|(rank, number)| ranks[number as usize] = rank);
        ranks
    }
}

/// The rows of one stem.
#[derive(Debug, Clone)]
struct Family {
    /// The first few, as long as they follow one another.
    first: Range<u32>,
    /// It has others, which are in `IdList::scattered`.
    has_more: bool,
    /// A bit for each leaf's number modulo 64, so that most new rows need no search.
    leaves: u64,
}

#[derive(Debug, Clone, Default)]
pub struct IdList {
    stems: Texts,
    leaves: Texts,
    families: Vec<Family>,
    /// Each row's stem and leaf.
    rows: Vec<(u32, u32)>,
    scattered: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

fn split(id: &str) -> (&str, &str) {
    id.split_at(id.bytes().rposition(|byte| matches!(byte, b'.' | b'/' | b',' | b':' | b'@')).map_or(0, |at| at + 1))
}

impl IdList {
    pub fn bytes(&self) -> usize {
        self.stems.joined.len() + self.leaves.joined.len() + size_of_val(&self.rows[..])
    }

    /// A row's stem and leaf.
    pub fn parts(&self, row: usize) -> [&str; 2] {
        [self.stems.get(self.rows[row].0), self.leaves.get(self.rows[row].1)]
    }

    fn row(&self, pair: (u32, u32)) -> Option<usize> {
        let (family, is_it) = (&self.families[pair.0 as usize], |row: &u32| self.rows[*row as usize] == pair);
        let scattered = family.has_more.then(|| self.scattered.find(self.hasher.hash_one(pair), is_it).copied());
        scattered.flatten().or_else(|| family.first.clone().find(is_it)).map(|row| row as usize)
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.find_all([id])[0]
    }

    pub fn find_all<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Vec<Option<usize>> {
        let mut before = None;
        let pair = |(stem, leaf): (&str, &str)| {
            before = self.stems.find_after(stem, before);
            before.zip(self.leaves.find(leaf))
        };
        // In a short loop of their own, the look-ups wait for memory side by side.
        let pairs: Vec<Option<(u32, u32)>> = ids.into_iter().map(split).map(pair).collect();
        pairs.into_iter().map(|pair| self.row(pair?)).collect()
    }

    /// Adds an id unless it is there. Returns its row, or `None` when the list is full.
    pub fn insert(&mut self, id: &str) -> Option<usize> {
        let ((stem, leaf), row) = (split(id), self.rows.len() as u32);
        let stem =
            self.stems.find_after(stem, self.rows.last().map(|(stem, _)| *stem)).or_else(|| self.stems.add(stem))?;
        let pair = (stem, self.leaves.find(leaf).or_else(|| self.leaves.add(leaf))?);
        self.families.resize(self.stems.spans.len(), Family { first: row..row, has_more: false, leaves: 0 });
        let bit = 1 << (pair.1 % 64);
        if self.families[stem as usize].leaves & bit != 0
            && let Some(row) = self.row(pair)
        {
            return Some(row);
        }
        self.rows.push(pair);
        let family = &mut self.families[stem as usize];
        family.leaves |= bit;
        if family.first.end == row && family.first.len() < FEW {
            family.first.end += 1;
        } else {
            family.has_more = true;
            let hash = |row: &u32| self.hasher.hash_one(self.rows[*row as usize]);
            self.scattered.insert_unique(hash(&row), row, hash);
        }
        Some(row as usize)
    }

    /// Sorts rows by stem, and then by leaf.
    pub fn sort(&self, rows: &mut [u32]) {
        let (stems, leaves) = (self.stems.ranks(), self.leaves.ranks());
        let rank = |(stem, leaf): (u32, u32)| [stems[stem as usize], leaves[leaf as usize]];
        rows.sort_by_cached_key(|row| rank(self.rows[*row as usize]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn it_is_a_list_without_repeats(ids in prop::collection::vec("(a\\.|a\\.|a\\.|a\\.|é/b,|)[a-h.]{0,2}|a\\.[a-z]{2}", 0..200), sorted: bool) {
            let (mut ids, mut list, mut plain) = (ids, IdList::default(), Vec::new());
            if sorted {
                ids.sort();
            }
            for id in ids {
                let held = plain.iter().position(|other| *other == id);
                prop_assert_eq!(list.find(&id), held);
                prop_assert_eq!(list.insert(&id), Some(held.unwrap_or(plain.len())));
                plain.extend(held.is_none().then_some(id));
            }
            prop_assert_eq!(&Vec::from_iter((0..plain.len()).map(|row| list.parts(row).concat())), &plain);
            let mut rows = Vec::from_iter(0..plain.len() as u32);
            list.sort(&mut rows);
            prop_assert!(rows.is_sorted_by(|a, b| list.parts(*a as usize) < list.parts(*b as usize)));
        }
    }
}
