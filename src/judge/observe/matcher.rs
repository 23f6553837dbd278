//! Finds the expectations that cover a name, without trying each of them.

use crate::model::Tests;
use aho_corasick::AhoCorasick;
use std::collections::{BTreeMap, HashMap};

/// A pattern is tried only on the names that have its rarest piece of plain text.
pub struct Matcher<'a> {
    patterns: Vec<&'a Tests>,
    pieces: Option<AhoCorasick>,
    /// By the index of their piece.
    patterns_with: Vec<Vec<usize>>,
    always_tried: Vec<usize>,
}

impl<'a> Matcher<'a> {
    pub fn new(patterns: Vec<&'a Tests>) -> Self {
        let all_pieces: Vec<Vec<String>> = patterns.iter().map(|tests| tests.plain_pieces()).collect();
        let mut uses: HashMap<&str, usize> = HashMap::new();
        all_pieces.iter().flatten().for_each(|piece| *uses.entry(piece).or_default() += 1);
        let (mut by_piece, mut always_tried) = (BTreeMap::<&str, Vec<usize>>::new(), Vec::new());
        for (index, pieces) in all_pieces.iter().enumerate() {
            match pieces.iter().min_by_key(|piece| (uses[piece.as_str()], usize::MAX - piece.len())) {
                Some(rarest) => by_piece.entry(rarest).or_default().push(index),
                None => always_tried.push(index),
            }
        }
        let pieces = AhoCorasick::new(by_piece.keys()).ok();
        if pieces.is_none() {
            always_tried = (0..patterns.len()).collect();
        }
        Self { patterns, pieces, patterns_with: by_piece.into_values().collect(), always_tried }
    }

    /// The indexes of the patterns that match.
    pub fn matching(&self, name: &str) -> Vec<usize> {
        let found = self.pieces.iter().flat_map(|pieces| pieces.find_overlapping_iter(name));
        let candidates = found.flat_map(|piece| &self.patterns_with[piece.pattern()]).chain(&self.always_tried);
        let mut indexes: Vec<usize> = candidates.copied().collect();
        indexes.sort_unstable();
        indexes.dedup();
        indexes.retain(|index| self.patterns[*index].matches(name));
        indexes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn it_finds_what_trying_each_pattern_finds(patterns in prop::collection::vec("[abü*?]{1,5}", 0..12), name in "[abü*]{0,7}") {
            let both = |text: &String| [Tests::Matching(wildmatch::WildMatch::new(text)), Tests::Exactly(text.clone())];
            let all = Vec::from_iter(patterns.iter().flat_map(both));
            let tried = Vec::from_iter((0..all.len()).filter(|index| all[*index].matches(&name)));
            prop_assert_eq!(Matcher::new(all.iter().collect()).matching(&name), tried);
        }
    }
}
