//! Says in a few words what many tests have in common.

use super::dtype::dtype;
use std::collections::{BTreeMap, BTreeSet};

/// The tests that share a signature and a family, by their place in the input.
#[derive(Debug, PartialEq)]
pub struct Group {
    pub members: Vec<usize>,
    pub label: Label,
}

/// What to call a set of tests. The strings are parts of test names.
#[derive(Debug, Clone, PartialEq)]
pub enum Label {
    One(String),
    /// One operation or parametrised test, with the parameters that all have in common.
    Family {
        name: String,
        shared: Vec<String>,
    },
    Under(String),
    Mixed,
}

/// Where a name's parameters begin.
fn first_bracket(name: &str) -> Option<usize> {
    memchr::memchr2(b'(', b'[', name.as_bytes())
}

/// `EXP(type=f16,ne=[1,2])` as `EXP` with `type=f16` and `ne=[1,2]`; `test_math[exp-f16]` likewise.
pub fn parameters(name: &str) -> Option<(&str, Vec<&str>)> {
    let name = name
        .rsplit_once(" #")
        .filter(|(_, twin)| twin.bytes().all(|b| b.is_ascii_digit()))
        .map_or(name, |(name, _)| name);
    let open = first_bracket(name).filter(|at| *at > 0)?;
    let (closer, separator) = if name[open..].starts_with('(') { (')', ',') } else { (']', '-') };
    let mut depth = 0_i32;
    let at_top = |c: char| {
        depth += i32::from(matches!(c, '(' | '[' | '<')) - i32::from(matches!(c, ')' | ']' | '>'));
        c == separator && depth == 0
    };
    Some((&name[..open], name[open + 1..].strip_suffix(closer)?.split(at_top).collect()))
}

/// The name up to its last separator: a lit directory, a dEQP group, a pytest module.
fn parent(name: &str) -> &str {
    let plain = &name[..first_bracket(name).unwrap_or(name.len())];
    let end = if plain.contains(" :: ") {
        plain.rfind('/').map(|at| at + 1).or_else(|| plain.find(" :: ").map(|at| at + 4))
    } else {
        plain.rfind("::").map(|at| at + 2).or_else(|| plain.rfind(['/', '.', '@']).map(|at| at + 1))
    };
    &name[..end.unwrap_or(0)]
}

/// The length of the start that two names have in common.
pub fn shared_length(a: &str, b: &str) -> usize {
    a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count())
}

pub fn label(names: &[&str]) -> Label {
    let distinct: BTreeSet<&str> = names.iter().copied().collect();
    let (Some(first), Some(last)) = (distinct.first(), distinct.last()) else { return Label::Mixed };
    if distinct.len() == 1 {
        return Label::One((*first).to_owned());
    }
    if let Some((family, mut shared)) = parameters(first) {
        let in_family = |name: &&str| {
            parameters(name)
                .filter(|(own_family, _)| *own_family == family)
                .map(|(_, own)| shared.retain(|each| own.contains(each)))
                .is_some()
        };
        if distinct.iter().all(in_family) {
            // A dtype says more than a shape does.
            let typed: Vec<&str> = shared.iter().copied().filter(|each| dtype(each).is_some()).collect();
            let shown = if typed.is_empty() { shared } else { typed };
            return Label::Family {
                name: family.to_owned(),
                shared: shown.iter().take(3).map(|each| (*each).to_owned()).collect(),
            };
        }
    }
    let under = parent(&first[..shared_length(first, last)]);
    // lit's suite name is the same for every test of a lane.
    match under.split_once(" :: ").map_or(under, |(_, path)| path) {
        "" => Label::Mixed,
        under => Label::Under(under.to_owned()),
    }
}

/// Groups tests, given as name and signature, by signature and then by family or directory.
/// Largest first. Where that gives more than `most` groups, the signature alone decides.
pub fn groups(tests: &[(&str, &str)], most: usize) -> Vec<Group> {
    let by = |fine: bool| {
        let mut found: BTreeMap<(&str, &str), Vec<usize>> = BTreeMap::new();
        for (at, (name, signature)) in tests.iter().enumerate() {
            let family = parameters(name).map_or_else(|| parent(name), |(family, _)| family);
            found.entry((signature, if fine { family } else { "" })).or_default().push(at);
        }
        found
    };
    let found = Some(by(true)).filter(|found| found.len() <= most).unwrap_or_else(|| by(false));
    let named = |members: Vec<usize>| Group {
        label: label(&members.iter().map(|at| tests[*at].0).collect::<Vec<&str>>()),
        members,
    };
    let mut groups: Vec<Group> = found.into_values().map(named).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
    groups
}
