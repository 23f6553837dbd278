//! Ordering of driver and toolkit versions, within one family of spellings.

use std::cmp::Ordering;

patterns! {
    SPELLING = r"^(?:(?<word>[A-Za-z][A-Za-z ]*) |[vV])?(?<fields>\d+(?:\.\d+)*)(?<rest>[-_+~ ].*|rc\d+)?$";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Family {
    Dotted,
    /// `1.6.31294.120000`: the third field is the build, and the fourth does not rank.
    LevelZero,
    /// `31.0.101.4502`: the last two fields are the build.
    IntelWindows,
}

#[derive(Debug)]
struct Version<'a> {
    word: Option<&'a str>,
    family: Family,
    fields: Vec<u64>,
    /// `devel`, then each `rc`, then the release.
    stage: u64,
}

fn parse(text: &str) -> Option<Version<'_>> {
    let found = SPELLING.captures(text.trim())?;
    let fields: Vec<u64> = found["fields"].split('.').map(str::parse).collect::<Result<_, _>>().ok()?;
    let rest = found.name("rest").map_or("", |rest| rest.as_str()).trim_start_matches(['-', '~']);
    let stage = match rest.strip_prefix("rc") {
        Some(number) => number.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()?.saturating_add(1),
        None if rest.starts_with("devel") => 0,
        None => u64::MAX,
    };
    let (family, fields) = match fields[..] {
        // A build number with no dots says nothing about age.
        [lone] if lone > 99_999 => return None,
        [1, _, build, ..] if build >= 10_000 => (Family::LevelZero, vec![build]),
        [20..=39, 0 | 20, high @ 100..=199, low] => (Family::IntelWindows, vec![high, low]),
        _ => (Family::Dotted, fields),
    };
    Some(Version { word: found.name("word").map(|word| word.as_str()), family, fields, stage })
}

/// For listing versions of any family, where `compare` would not be a total order.
pub fn sort_key(text: &str) -> Option<(Vec<u64>, u64)> {
    parse(text).map(|version| (version.fields, version.stage))
}

pub fn is_version(text: &str) -> bool {
    parse(text).is_some()
}

/// How `version` stands to `bound`, on the fields that the bound has: 12.4.127 equals 12.4.
/// `None` when the spellings have no order between them.
pub fn compare(version: &str, bound: &str) -> Option<Ordering> {
    if version == bound {
        return Some(Ordering::Equal);
    }
    let (version, bound) = (parse(version)?, parse(bound)?);
    // Intel's own notation for a minimum driver gives the build alone.
    let build_only = match (version.family, &bound.fields[..]) {
        (Family::LevelZero, [(10_000..)]) | (Family::IntelWindows, [100..=199, _]) => bound.family == Family::Dotted,
        _ => false,
    };
    let other_product = matches!((version.word, bound.word), (Some(a), Some(b)) if !a.eq_ignore_ascii_case(b));
    if other_product || (version.family != bound.family && !build_only) {
        return None;
    }
    let fields = match (&version.fields[..], &bound.fields[..]) {
        ([0..=99, 0..=53, build @ (10_000..), ..], [(10_000..)]) => vec![*build],
        (fields, wanted) => fields.iter().copied().chain(std::iter::repeat(0)).take(wanted.len()).collect(),
    };
    let staged = version.fields.len() <= bound.fields.len();
    Some(fields.cmp(&bound.fields).then(if staged { version.stage.cmp(&bound.stage) } else { Ordering::Equal }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_spellings_ascend_within_their_family() {
        for family in [
            &["22.35.24055", "24.26.30049.6", "25.13.33276.19"][..],
            &["1.3.26918", "1.3.30049.600000", "1.6.31294.120000", "1.15.38308+1"],
            &["27.20.100.9466", "31.0.101.4502", "30.0.101.5000", "32.0.101.8860"],
            &["2024.18.6.0.02_160000", "2024.18.10.0.08_160000", "2025.19.4.0.18_160000.xmain-hotfix"],
            &["525.89.02", "550.54.14", "550.120", "610.43.02"],
            &["3.8.20371-d1886b0b", "3.10.20465-f9876b8d", "6.2.41133-dd7f95766"],
            &["HIP 60140.9", "HIP 60342.13"],
            &["25.2.8", "25.3.3", "26.0.0-devel", "26.0.0-rc1", "26.0.0-rc2", "26.0.0"],
        ] {
            for pair in family.windows(2) {
                assert_eq!(compare(pair[0], pair[1]), Some(Ordering::Less), "{pair:?}");
                assert_eq!(compare(pair[1], pair[0]), Some(Ordering::Greater), "{pair:?}");
            }
        }
    }

    #[test]
    fn a_bound_counts_only_the_fields_it_has() {
        assert_eq!(compare("2025.2.1", "2025.2"), Some(Ordering::Equal));
        assert_eq!(compare("13", "13.0"), Some(Ordering::Equal));
        assert_eq!(compare("1.3.30049.600000", "1.3.30049.120000"), Some(Ordering::Equal));
        assert_eq!(compare("24.26.30049.6", "31294"), Some(Ordering::Less));
        assert_eq!(compare("1.6.31294.120000", "30049"), Some(Ordering::Greater));
        assert_eq!(compare("31.0.101.4502", "101.5000"), Some(Ordering::Less));
    }

    #[test]
    fn unknown_spellings_and_other_families_have_no_order() {
        for (a, b) in [
            ("16929133", "16929134"),
            ("7B7A46009E666C4D10E1134", "1.0"),
            ("igc-dev-db4de5f", "2.0"),
            ("1.3.0", "1.3.26918"),
            ("1.6.31294", "24.26.30049.6"),
            ("31.0.101.4502", "24.26.30049.6"),
            ("HIP 60140.9", "CUDA 12.6"),
        ] {
            assert_eq!(compare(a, b), None, "{a} {b}");
        }
    }
}
