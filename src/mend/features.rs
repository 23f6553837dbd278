//! Which features held in a run, worked out from its results. An XPASS or XFAIL proves that its mark's condition held,
//! a pass that it did not, and a test that ran that its requirements were met.

use super::condition::Condition;
use super::proof::{TestedOn, words};
use std::collections::{BTreeMap, BTreeSet};

/// Words that only lead up to a name, as in `gpu-intel-dg2` and `IS_ROCM`.
const LEAD_INS: [&str; 14] =
    ["gpu", "arch", "target", "device", "intel", "amd", "amdgpu", "nvidia", "nvptx", "is", "on", "has", "test", "with"];

/// A condition, and the value that it had.
pub type Fact = (Condition, bool);

#[derive(Default)]
pub struct Features {
    pub proved: BTreeMap<String, bool>,
    /// The results say both that these held and that they did not.
    pub disputed: BTreeSet<String>,
    /// The lane is named after these. That counts only where the results say nothing.
    named: BTreeSet<String>,
}

impl Features {
    /// `shown` is what the run itself told. The most trusted `facts` come first, so that a dispute falls on the features
    /// of the doubtful fact and not on what follows from it.
    pub fn infer(place: &TestedOn, shown: &BTreeMap<String, bool>, facts: &[BTreeSet<Fact>]) -> Self {
        let mut features = Self::default();
        loop {
            features.proved = shown.clone();
            features.proved.retain(|feature, _| !features.disputed.contains(feature));
            let settled = (1..=facts.len()).try_for_each(|trusted| features.propagate(&facts[..trusted]));
            match settled {
                Ok(()) => break,
                Err(contradicted) => features.disputed.extend(contradicted),
            }
        }
        let mentioned = facts.iter().flatten().flat_map(|(condition, _)| condition.features());
        features.named = mentioned.filter(|feature| is_named_after(place, feature)).map(str::to_owned).collect();
        features
    }

    /// Learns all that follows from the facts, or fails with the features that contradict one.
    fn propagate(&mut self, facts: &[BTreeSet<Fact>]) -> Result<(), Vec<String>> {
        loop {
            let before = self.proved.len();
            for (condition, value) in facts.iter().flatten() {
                let implied = condition.implies(*value, &|feature| self.proved.get(feature).copied());
                let contradicted = implied.iter().filter(|(feature, _)| self.proved.contains_key(*feature));
                let contradicted = Vec::from_iter(contradicted.map(|(feature, _)| (*feature).to_owned()));
                if !contradicted.is_empty() {
                    return Err(contradicted);
                }
                let learnt = implied.into_iter().filter(|(feature, _)| !self.disputed.contains(*feature));
                self.proved.extend(learnt.map(|(feature, value)| (feature.to_owned(), value)));
            }
            if self.proved.len() == before {
                return Ok(());
            }
        }
    }

    pub fn value(&self, condition: &Condition) -> Option<bool> {
        let by_name =
            |feature: &str| (self.named.contains(feature) && !self.disputed.contains(feature)).then_some(true);
        condition.value(&|feature| self.proved.get(feature).copied().or_else(|| by_name(feature)))
    }
}

/// Whether a feature is the whole name of the lane's device or variant, after any lead-ins.
fn is_named_after(place: &TestedOn, feature: &str) -> bool {
    let words_of_feature = words(feature);
    let is_named = |name: &String| {
        let lead = words_of_feature.strip_suffix(&words(name)[..]);
        !name.is_empty() && lead.is_some_and(|lead| lead.iter().all(|word| LEAD_INS.contains(&word.as_str())))
    };
    let is_plain = !feature.contains(['!', '<', '>', '{']);
    is_plain && place.lane.as_ref().is_some_and(|lane| is_named(&lane.device) || is_named(&lane.variant))
}
