//! When a mark holds: a boolean expression over lit's features, or over the operands of a Python condition.

use std::collections::BTreeSet;

/// An expression with more alternatives is weighed as one.
const MOST_TERMS: usize = 64;
/// A longer expression is not parsed, which also bounds its depth.
pub const LONGEST: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Feature(String),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// The factors of one way in which a condition can hold.
pub type Term = Vec<Condition>;

/// What is known of each feature.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<bool>;

pub struct Operators {
    pub not: &'static str,
    pub and: &'static str,
    pub or: &'static str,
    pub always: &'static str,
}

impl Condition {
    pub const ALWAYS: Self = Self::All(Vec::new());

    pub fn literal(feature: &str, holds: bool) -> Self {
        let feature = Self::Feature(feature.to_owned());
        if holds { feature } else { feature.negated() }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }

    pub fn all(parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(Self::All, |[only]| only)
    }

    pub fn any(parts: Vec<Self>) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(Self::Any, |[only]| only)
    }

    /// `None` if it depends on a feature that is not known.
    pub fn value(&self, known: Lookup<'_>) -> Option<bool> {
        let decided_by = |parts: &[Self], deciding: bool| {
            let values = Vec::from_iter(parts.iter().map(|part| part.value(known)));
            if values.contains(&Some(deciding)) {
                return Some(deciding);
            }
            (!values.contains(&None)).then_some(!deciding)
        };
        match self {
            Self::Feature(name) => known(name),
            Self::Not(inner) => inner.value(known).map(|value| !value),
            Self::All(parts) => decided_by(parts, false),
            Self::Any(parts) => decided_by(parts, true),
        }
    }

    /// What the features must be for it to have `value`. Where it cannot have it, they are those that stand in the way.
    pub fn implies(&self, value: bool, known: Lookup<'_>) -> Vec<(&str, bool)> {
        match (self, value) {
            _ if self.value(known) == Some(value) => Vec::new(),
            (Self::Feature(name), _) => vec![(name, value)],
            (Self::Not(inner), _) => inner.implies(!value, known),
            (Self::All(parts), true) | (Self::Any(parts), false) => {
                parts.iter().flat_map(|part| part.implies(value, known)).collect()
            }
            (Self::All(parts), false) | (Self::Any(parts), true) => {
                match Vec::from_iter(parts.iter().filter(|part| part.value(known).is_none()))[..] {
                    [] => parts.iter().flat_map(|part| part.implies(value, known)).collect(),
                    [open] => open.implies(value, known),
                    _ => Vec::new(),
                }
            }
        }
    }

    pub fn features(&self) -> BTreeSet<&str> {
        match self {
            Self::Feature(name) => [name.as_str()].into(),
            Self::Not(inner) => inner.features(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::features).collect(),
        }
    }

    /// `a && (b || c)` has the terms `a && b` and `a && c`. What is negated stays whole.
    pub fn terms(&self) -> Vec<Term> {
        self.few_terms().unwrap_or_else(|| vec![vec![self.clone()]])
    }

    fn few_terms(&self) -> Option<Vec<Term>> {
        let few = |terms: Vec<Term>| (terms.len() <= MOST_TERMS).then_some(terms);
        match self {
            Self::Feature(_) | Self::Not(_) => Some(vec![vec![self.clone()]]),
            Self::Any(parts) => few(parts.iter().map(Self::few_terms).collect::<Option<Vec<_>>>()?.concat()),
            Self::All(parts) => parts.iter().try_fold(vec![Term::new()], |so_far, part| {
                let own = part.few_terms()?;
                few(so_far.iter().flat_map(|left| own.iter().map(|right| [&left[..], right].concat())).collect())
            }),
        }
    }

    /// The reverse of `terms`, with what all of them share written once.
    pub fn of_terms(terms: &[Term]) -> Self {
        let is_shared = |factor: &&Self| terms.iter().all(|term| term.contains(factor));
        let mut factors = Vec::from_iter(terms.first().into_iter().flatten().filter(is_shared).cloned());
        let rest = |term: &Term| Self::all(term.iter().filter(|factor| !is_shared(factor)).cloned().collect());
        let rests = Vec::from_iter(terms.iter().map(rest));
        if !rests.contains(&Self::ALWAYS) {
            factors.push(Self::any(rests));
        }
        Self::all(factors)
    }

    pub fn written(&self, operators: &Operators) -> String {
        let operand = |part: &Self| match part {
            Self::Feature(_) | Self::Not(_) => part.written(operators),
            Self::All(parts) if parts.is_empty() => "true".to_owned(),
            Self::All(_) | Self::Any(_) => format!("({})", part.written(operators)),
        };
        match self {
            Self::Feature(name) => name.clone(),
            Self::Not(inner) => format!("{}{}", operators.not, operand(inner)),
            Self::All(parts) if parts.is_empty() => operators.always.to_owned(),
            Self::All(parts) => Vec::from_iter(parts.iter().map(operand)).join(operators.and),
            Self::Any(parts) => Vec::from_iter(parts.iter().map(operand)).join(operators.or),
        }
    }
}
