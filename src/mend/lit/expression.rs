//! lit's boolean expressions.

use crate::mend::condition::{Condition, LONGEST, Operators};
use std::iter::Peekable;

pub const OPERATORS: Operators = Operators { not: "!", and: " && ", or: " || ", always: "*" };

patterns! {
    TOKEN = r"&&|\|\||(?:[-+=._a-zA-Z0-9]+|\{\{.+?\}\})+|\S";
    FEATURE = r"^(?:[-+=._a-zA-Z0-9]|\{\{)";
    PATTERN = r"\{\{(.+?)\}\}|[^{]+";
}

type Tokens<'a> = Peekable<std::vec::IntoIter<&'a str>>;

fn joined(
    tokens: &mut Tokens<'_>,
    operator: &str,
    operand: fn(&mut Tokens<'_>) -> Option<Condition>,
) -> Option<Vec<Condition>> {
    let mut parts = vec![operand(tokens)?];
    while tokens.next_if_eq(&operator).is_some() {
        parts.push(operand(tokens)?);
    }
    Some(parts)
}

fn any(tokens: &mut Tokens<'_>) -> Option<Condition> {
    joined(tokens, "||", |tokens| joined(tokens, "&&", factor).map(Condition::all)).map(Condition::any)
}

fn factor(tokens: &mut Tokens<'_>) -> Option<Condition> {
    match tokens.next()? {
        "!" => factor(tokens).map(Condition::negated),
        "(" => {
            let inner = any(tokens)?;
            tokens.next_if_eq(&")").and(Some(inner))
        }
        "true" => Some(Condition::ALWAYS),
        token => FEATURE.is_match(token).then(|| Condition::Feature(token.to_owned())),
    }
}

/// One item of a list. `None` if lit would refuse it.
pub fn parse(text: &str) -> Option<Condition> {
    if text == "*" {
        return Some(Condition::ALWAYS);
    }
    if text.len() > LONGEST {
        return None;
    }
    let mut tokens = Vec::from_iter(TOKEN.find_iter(text).map(|token| token.as_str())).into_iter().peekable();
    let condition = any(&mut tokens)?;
    tokens.next().is_none().then_some(condition)
}

/// Whether a feature, which may have patterns in braces, is among those `listed`. `None` for a pattern that we cannot read.
pub fn is_among(feature: &str, listed: &[&str]) -> Option<bool> {
    if !feature.contains("{{") {
        return Some(listed.contains(&feature));
    }
    let piece = |piece: regex::Captures<'_>| match piece.get(1) {
        Some(pattern) => format!("(?:{})", pattern.as_str()),
        None => regex::escape(&piece[0]),
    };
    let pattern =
        regex::Regex::new(&format!("^{}$", String::from_iter(PATTERN.captures_iter(feature).map(piece)))).ok()?;
    Some(listed.iter().any(|name| pattern.is_match(name)))
}
