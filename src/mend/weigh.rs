//! Decides what is left of marks, one term of their conditions at a time. A term goes if an XPASS shows that it held
//! and no other result needs it.

use super::condition::{Condition, Operators, Term};
use super::features::Features;
use super::mark::Kept;
use std::collections::{BTreeMap, BTreeSet};

/// What a result says of the marks on its test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shows {
    Failure,
    Flakiness,
    /// The test may have failed, for all that the run tells.
    Nothing,
    Xpass,
}

/// How sure it is that a mark was on a test, as that was run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Enough for a failure to keep the mark.
    Possible,
    /// Enough for a pass to clear it.
    Likely,
    /// Enough to stand in for another mark.
    Certain,
}

/// One test in one run.
pub struct Outcome<'a> {
    pub place: &'a str,
    pub features: &'a Features,
    pub shows: Shows,
    /// By each mark's index.
    pub reach: BTreeMap<usize, Reach>,
    /// Why something other than these marks may have expected the failure.
    pub doubt: Option<Kept>,
}

/// What is left of a mark.
pub enum Remains {
    Whole(Kept),
    Part(Condition),
    Nothing,
}

/// Finds factors that are false for as many passes as can be, and true for all that need the term.
pub type Narrowing<'a> = &'a dyn Fn(&[&Features], &[&Features]) -> Term;

struct Scales<'a> {
    operators: &'a Operators,
    /// Each mark's terms, as they were.
    tested: Vec<Vec<Condition>>,
    /// And as they are after the edits so far. `None` is gone.
    left: Vec<Vec<Option<Term>>>,
}

/// A mark's index, and its term's.
type TermAt = (usize, usize);

impl Scales<'_> {
    fn terms_reached<'o>(&'o self, outcome: &'o Outcome<'_>, least: Reach) -> impl Iterator<Item = TermAt> + 'o {
        let marks = outcome.reach.iter().filter(move |(_, reach)| **reach >= least);
        marks.flat_map(|(mark, _)| (0..self.tested[*mark].len()).map(|term| (*mark, term)))
    }

    /// The terms that can have made an XPASS of a pass.
    fn suspects(&self, outcome: &Outcome<'_>) -> Vec<TermAt> {
        let may_hold = |(mark, term): &TermAt| outcome.features.value(&self.tested[*mark][*term]) != Some(false);
        self.terms_reached(outcome, Reach::Likely).filter(may_hold).collect()
    }

    /// Whether an XPASS shows that a term held, or else why not.
    fn has_held(&self, at: TermAt, outcome: &Outcome<'_>) -> Result<(), Kept> {
        let (term, suspects) = (&self.tested[at.0][at.1], self.suspects(outcome));
        let written = |(mark, term): &TermAt| self.tested[*mark][*term].written(self.operators);
        let disputed = term.features().into_iter().find(|feature| outcome.features.disputed.contains(*feature));
        match (&outcome.doubt, disputed) {
            _ if suspects.contains(&at) && outcome.features.value(term) == Some(true) => Ok(()),
            (Some(doubt), _) => Err(doubt.clone()),
            _ if !suspects.contains(&at) => Err(Kept::Unproved(written(&at))),
            (_, Some(feature)) => Err(Kept::Disputed { feature: feature.to_owned(), place: outcome.place.to_owned() }),
            _ if suspects == [at] => Ok(()),
            _ => {
                Err(Kept::Undecided { terms: suspects.iter().map(written).collect(), place: outcome.place.to_owned() })
            }
        }
    }

    /// Whether a test that may fail would lose its expectation with a term.
    fn is_needed(&self, at: TermAt, outcome: &Outcome<'_>) -> bool {
        let value = |(mark, term): TermAt| match &self.left[mark][term] {
            Some(factors) => outcome.features.value(&Condition::All(factors.clone())),
            None => Some(false),
        };
        let mut others = self.terms_reached(outcome, Reach::Certain).filter(|other| *other != at);
        value(at) != Some(false) && !others.any(|other| value(other) == Some(true))
    }

    /// Takes a term away or narrows it, or else says why it stays. `outcomes` are those that its mark reaches.
    fn edit(&mut self, at: TermAt, outcomes: &[&Outcome<'_>], narrowing: Narrowing<'_>) -> Result<(), Kept> {
        let (passes, others): (Vec<&Outcome<'_>>, Vec<&Outcome<'_>>) =
            outcomes.iter().partition(|outcome| outcome.shows == Shows::Xpass);
        let proofs = Vec::from_iter(passes.iter().filter(|pass| self.has_held(at, pass).is_ok()));
        let needs = Vec::from_iter(others.into_iter().filter(|other| self.is_needed(at, other)));
        if proofs.is_empty() {
            let reasons = passes.iter().filter_map(|pass| self.has_held(at, pass).err());
            let unproved = || Kept::Unproved(self.tested[at.0][at.1].written(self.operators));
            return Err(objection(at.0, &needs).or_else(|| reasons.min()).unwrap_or_else(unproved));
        }
        let Some(objection) = objection(at.0, &needs) else {
            self.left[at.0][at.1] = None;
            return Ok(());
        };
        let factors = narrowing(
            &Vec::from_iter(proofs.iter().map(|proof| proof.features)),
            &Vec::from_iter(needs.iter().map(|need| need.features)),
        );
        if factors.is_empty() {
            return Err(objection);
        }
        self.left[at.0][at.1].get_or_insert_default().extend(factors);
        Ok(())
    }
}

fn objection(mark: usize, needs: &[&Outcome<'_>]) -> Option<Kept> {
    let worst = needs.iter().map(|need| need.shows).min()?;
    let places = BTreeSet::from_iter(needs.iter().filter(|need| need.shows == worst).map(|need| need.place));
    let places = places.into_iter().map(str::to_owned).collect();
    let is_likely = needs.iter().any(|need| need.shows == worst && need.reach[&mark] > Reach::Possible);
    Some(match worst {
        Shows::Failure if !is_likely => Kept::MayBeNeededOn(places),
        Shows::Failure => Kept::NeededOn(places),
        Shows::Flakiness => Kept::FlakyOn(places),
        Shows::Nothing | Shows::Xpass => Kept::UnknownOn(places),
    })
}

/// What is left of each mark, given by its condition.
pub fn weigh(
    marks: &[&Condition],
    outcomes: &[Outcome<'_>],
    operators: &Operators,
    narrowing: Narrowing<'_>,
) -> Vec<Remains> {
    let terms = Vec::from_iter(marks.iter().map(|mark| mark.terms()));
    let mut scales = Scales {
        operators,
        tested: terms.iter().map(|terms| terms.iter().cloned().map(Condition::all).collect()).collect(),
        left: terms.iter().map(|terms| terms.iter().cloned().map(Some).collect()).collect(),
    };
    let mut reached = vec![Vec::new(); marks.len()];
    for outcome in outcomes {
        outcome.reach.keys().for_each(|mark| reached[*mark].push(outcome));
    }
    let remains = |(mark, outcomes): (usize, &Vec<&Outcome<'_>>)| {
        let count = terms[mark].len();
        let reasons =
            Vec::from_iter((0..count).filter_map(|term| scales.edit((mark, term), outcomes, narrowing).err()));
        let left = Vec::from_iter(scales.left[mark].iter().flatten().cloned());
        match reasons.iter().min() {
            Some(why) if reasons.len() == count => Remains::Whole(why.clone()),
            _ if left.is_empty() => Remains::Nothing,
            _ => Remains::Part(Condition::of_terms(&left)),
        }
    };
    reached.iter().enumerate().map(remains).collect()
}
