//! How far two sets of levels are apart, by ranks: the Hodges–Lehmann estimate, with the exact interval of the
//! Mann–Whitney test.

/// Old and new levels that can be compared.
#[derive(Debug, Clone, Default)]
pub struct Stratum {
    pub old: Vec<f64>,
    pub new: Vec<f64>,
}

/// The differences between new and old levels, within each stratum.
#[derive(Debug, Clone)]
pub struct Shift {
    /// In order, and never empty.
    differences: Vec<f64>,
    /// How many old and new levels each stratum has.
    sizes: Vec<[usize; 2]>,
}

/// NaN for no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    crate::model::median(values).unwrap_or(f64::NAN)
}

impl Shift {
    /// `None` if no stratum has both sides.
    pub fn of(strata: &[Stratum]) -> Option<Self> {
        let paired = || strata.iter().filter(|stratum| !stratum.old.is_empty() && !stratum.new.is_empty());
        let pairs = paired().flat_map(|Stratum { old, new }| new.iter().flat_map(|a| old.iter().map(move |b| a - b)));
        let mut differences = Vec::from_iter(pairs);
        differences.sort_unstable_by(f64::total_cmp);
        let sizes = Vec::from_iter(paired().map(|stratum| [stratum.old.len(), stratum.new.len()]));
        (!sizes.is_empty()).then_some(Self { differences, sizes })
    }

    /// Above zero if the new levels are slower.
    pub fn size(&self) -> f64 {
        median(self.differences.iter().copied())
    }

    /// How many old and new levels it rests on.
    pub fn counts(&self) -> [usize; 2] {
        [0, 1].map(|side| self.sizes.iter().map(|sizes| sizes[side]).sum())
    }

    /// The true shift is below it with at most this `chance`, and above it likewise. `None` for too few levels.
    pub fn interval(&self, chance: f64) -> Option<[f64; 2]> {
        let cumulative = self.chances_of_inversions().into_iter().scan(0.0, |sum, exactly| {
            *sum += exactly;
            Some(*sum)
        });
        let left_out = cumulative.take_while(|sum| *sum <= chance).count().checked_sub(1)?;
        Some([self.differences[left_out], self.differences[self.differences.len() - 1 - left_out]])
    }

    /// The same, or else the widest that the levels give.
    pub fn interval_or_extremes(&self, chance: f64) -> [f64; 2] {
        self.interval(chance).unwrap_or([self.differences[0], self.differences[self.differences.len() - 1]])
    }

    /// Whether equal speeds would give such ranks with at most this `chance`. A tie counts against it.
    pub fn is_beyond(&self, chance: f64) -> bool {
        self.interval(chance).is_some_and(|[low, high]| low > 0.0 || high < 0.0)
    }

    /// With equal speeds, how likely each number of pairs is to be the wrong way round, up to half of all. They are
    /// the coefficients of a product of Gaussian binomials.
    fn chances_of_inversions(&self) -> Vec<f64> {
        let mut chances = vec![0.0; self.differences.len().div_ceil(2)];
        chances[0] = 1.0;
        for (old, new) in self.sizes.iter().flat_map(|[old, new]| (1..=*new).map(|nth| (*old, nth))) {
            (old + new..chances.len()).rev().for_each(|at| chances[at] -= chances[at - old - new]);
            (new..chances.len()).for_each(|at| chances[at] += chances[at - new]);
            chances.iter_mut().for_each(|chance| *chance *= new as f64 / (old + new) as f64);
        }
        chances
    }
}
