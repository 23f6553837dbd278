//! Gathers tests by the hierarchy in their names, in one pass, at the first level where they differ.

use super::group::shared_length;
use crate::model::TestId;
use hashbrown::HashMap;

#[derive(Debug)]
pub struct Branch {
    /// What the names have in common.
    shared: String,
    pub tests: Vec<TestId>,
}

impl Branch {
    /// A lone test's name, or else the prefix of all.
    pub fn name(&self) -> &str {
        if self.tests.len() == 1 { &self.shared } else { &self.shared[..level_within(&self.shared, self.shared.len())] }
    }
}

#[derive(Debug, Default)]
pub struct Rollup {
    /// The levels that all names share.
    common: String,
    branches: Vec<Branch>,
    /// Each branch's place, by the names' start up to the first level after `common`.
    branch_indexes: HashMap<String, usize>,
}

fn ends_level(name: &[u8], end: usize) -> bool {
    matches!(name[..end], [.., b'/' | b'.' | b'(' | b'[' | b',' | b'@'] | [.., b':', b':'])
}

/// The end of the last level within the first `most` bytes.
fn level_within(name: &str, most: usize) -> usize {
    (1..=most).rfind(|end| ends_level(name.as_bytes(), *end)).unwrap_or(0)
}

fn through_next_level(name: &str, from: usize) -> &str {
    &name[..(from + 1..name.len()).find(|end| ends_level(name.as_bytes(), *end)).unwrap_or(name.len())]
}

impl Rollup {
    pub fn add(&mut self, test: TestId, name: &str) {
        if self.branches.is_empty() {
            self.common = name[..level_within(name, name.len())].to_owned();
        } else if !name.starts_with(&self.common) {
            // All so far become one branch of a higher level.
            let shared = if let [only] = &self.branches[..] { only.shared.clone() } else { self.common.clone() };
            self.common.truncate(level_within(name, shared_length(name, &self.common)));
            self.branch_indexes = HashMap::from([(through_next_level(&shared, self.common.len()).to_owned(), 0)]);
            self.branches =
                vec![Branch { shared, tests: self.branches.drain(..).flat_map(|branch| branch.tests).collect() }];
        }
        let index =
            *self.branch_indexes.entry_ref(through_next_level(name, self.common.len())).or_insert(self.branches.len());
        match self.branches.get_mut(index) {
            Some(branch) => {
                if !name.starts_with(&branch.shared) {
                    branch.shared.truncate(shared_length(name, &branch.shared));
                }
                branch.tests.push(test);
            }
            None => self.branches.push(Branch { shared: name.to_owned(), tests: vec![test] }),
        }
    }

    pub fn finish(self) -> Vec<Branch> {
        self.branches
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn rolled<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Branch> {
        let mut rollup = Rollup::default();
        names.into_iter().enumerate().for_each(|(at, name)| rollup.add(TestId::at(at), name));
        rollup.finish()
    }

    #[test]
    fn levels_that_all_share_are_passed() {
        let branches = rolled(["vk.api.copy.a", "vk.api.copy.b", "vk.draw.x", "vk.api.fill"]);
        assert_eq!(
            Vec::from_iter(branches.iter().map(|branch| (branch.name(), branch.tests.len()))),
            [("vk.api.", 3), ("vk.draw.x", 1)]
        );
    }

    proptest! {
        #[test]
        fn a_branchs_name_selects_its_tests_and_fewer_than_all(names in prop::collection::hash_set("[aéè.:/]{1,6}", 2..20)) {
            let names: Vec<String> = names.into_iter().collect();
            let branches = rolled(names.iter().map(String::as_str));
            prop_assert!(branches.len() > 1);
            prop_assert_eq!(branches.iter().map(|branch| branch.tests.len()).sum::<usize>(), names.len());
            for branch in branches.iter().filter(|branch| branch.tests.len() > 1) {
                prop_assert_eq!(names.iter().filter(|name| name.starts_with(branch.name())).count(), branch.tests.len());
            }
        }
    }
}
