//! A regular expression that `patterns!` has declared.
//!
//! Each thread searches with a clone of its own, whose scratch space ends with the thread. A shared `Regex` takes a
//! lock for each search, and keeps the scratch space of eight threads for good.

use regex::{Captures, Match, Regex, Replacer};
use std::borrow::Cow;
use std::thread::LocalKey;
use std::vec::IntoIter;

pub struct Pattern(pub &'static LocalKey<Regex>);

impl Pattern {
    pub fn regex(&self) -> Regex {
        self.0.with(Regex::clone)
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.0.with(|own| own.is_match(text))
    }

    pub fn find<'t>(&self, text: &'t str) -> Option<Match<'t>> {
        self.0.with(|own| own.find(text))
    }

    pub fn find_iter<'t>(&self, text: &'t str) -> IntoIter<Match<'t>> {
        self.0.with(|own| Vec::from_iter(own.find_iter(text))).into_iter()
    }

    pub fn captures<'t>(&self, text: &'t str) -> Option<Captures<'t>> {
        self.captures_at(text, 0)
    }

    pub fn captures_at<'t>(&self, text: &'t str, start: usize) -> Option<Captures<'t>> {
        self.0.with(|own| own.captures_at(text, start))
    }

    pub fn captures_iter<'t>(&self, text: &'t str) -> IntoIter<Captures<'t>> {
        self.0.with(|own| Vec::from_iter(own.captures_iter(text))).into_iter()
    }

    pub fn split<'t>(&self, text: &'t str) -> IntoIter<&'t str> {
        self.0.with(|own| Vec::from_iter(own.split(text))).into_iter()
    }

    pub fn replace<'t>(&self, text: &'t str, with: impl Replacer) -> Cow<'t, str> {
        self.0.with(|own| own.replace(text, with))
    }

    pub fn replace_all<'t>(&self, text: &'t str, with: impl Replacer) -> Cow<'t, str> {
        self.0.with(|own| own.replace_all(text, with))
    }
}
