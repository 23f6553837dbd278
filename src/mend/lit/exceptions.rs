//! Narrows a term that some runs still need, by features that tell those runs from the ones that pass.

use crate::mend::condition::{Condition, Term};
use crate::mend::features::Features;
use std::collections::BTreeMap;

/// More would describe today's machines, and no bug.
const MOST_FEATURES: usize = 4;

patterns! { DEVICE = r"^(?:gpu|arch|target)\b"; }

/// How many of the suite's marks use each feature.
pub type Usage<'a> = BTreeMap<&'a str, usize>;

/// Features as they were for one pass, of which each run that `needs` the term differs in one.
fn setting_apart<'a>(
    pass: &'a Features,
    passes: &[&Features],
    needs: &[&Features],
    usage: &Usage<'_>,
) -> Option<Vec<(&'a str, bool)>> {
    let (mut chosen, mut alike, mut passes) = (Vec::new(), needs.to_vec(), passes.to_vec());
    while !alike.is_empty() {
        let count = |runs: &[&Features], feature: &str, value: bool| {
            runs.iter().filter(|run| run.proved.get(feature) == Some(&value)).count()
        };
        // One that holds for the pass leaves the mark as it was on devices that we have not seen.
        let merit = |(feature, value): &(&str, bool)| {
            let uses = usage.get(feature).copied().unwrap_or(0);
            let is_familiar = uses > 0 || DEVICE.is_match(feature);
            (is_familiar, count(&alike, feature, !value), count(&passes, feature, *value), *value, uses)
        };
        let candidates = pass.proved.iter().map(|(feature, value)| (feature.as_str(), *value));
        let telling =
            candidates.filter(|(feature, value)| !feature.contains('{') && count(&alike, feature, !value) > 0);
        let (feature, value) = telling.max_by_key(merit)?;
        alike.retain(|need| need.proved.get(feature) != Some(&!value));
        passes.retain(|other| other.proved.get(feature) == Some(&value));
        chosen.push((feature, value));
    }
    Some(chosen)
}

/// Factors such as `!gpu-intel-dg2`, which are proved true for all `needs` and false for some `passes`.
pub fn factors(passes: &[&Features], needs: &[&Features], usage: &Usage<'_>) -> Term {
    let (mut factors, mut left, mut room) = (Term::new(), passes.to_vec(), MOST_FEATURES);
    while let Some(pass) = left.last() {
        let Some(apart) = setting_apart(pass, &left, needs, usage).filter(|apart| apart.len() <= room) else {
            left.pop();
            continue;
        };
        room -= apart.len();
        let literals = |flip: bool| {
            Vec::from_iter(apart.iter().map(|(feature, value)| Condition::literal(feature, *value != flip)))
        };
        let passing = Condition::all(literals(false));
        left.retain(|other| other.value(&passing) != Some(true));
        // `!(a && b)` and `a || b` read better than their equals.
        let are_all_held = apart.iter().all(|(_, value)| *value);
        factors.push(if are_all_held { passing.negated() } else { Condition::any(literals(true)) });
    }
    factors
}
