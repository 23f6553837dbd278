//! Which cases a `pytest.param(…)` makes, as far as its source tells their ids.

use super::syntax::{Code, children};
use regex::{Regex, escape};
use tree_sitter::Node;

/// Patterns for the text in a case's brackets, from the narrowest to one that fits any.
pub fn patterns(code: Code<'_>, param: Node<'_>) -> Vec<Regex> {
    let list = param.parent().filter(|list| matches!(list.kind(), "list" | "tuple"));
    let index = list.and_then(|list| children(list).iter().position(|other| *other == param));
    let call = list.and_then(|list| super::syntax::ancestors(list).take(3).find(|node| node.kind() == "call"));
    let listed_id = call.and_then(|call| code.keyword(call, "ids")).map(|ids| match ids.kind() {
        "list" | "tuple" => children(ids).get(index?).copied(),
        _ => None,
    });
    let literal = |value: Node<'_>| match value.kind() {
        "integer" | "float" | "true" | "false" | "none" | "unary_operator" => Some(escape(&code.text(value))),
        _ => code.string(value).map(|text| escape(&text)),
    };
    // pytest names a class or a function by its own name, and other objects by the argument's and their index.
    let by_index = format!("[^-]*[^-0-9]{}", index.map_or("[0-9]+".to_owned(), |index| index.to_string()));
    let by_either = |value: Node<'_>| match code.last_name(value) {
        Some(name) => format!("(?:{by_index}|{})", escape(&name)),
        None => by_index.clone(),
    };
    let values = code.positional(param);
    let joined = |unknown: &dyn Fn(Node<'_>) -> String| {
        Vec::from_iter(values.iter().map(|value| literal(*value).unwrap_or_else(|| unknown(*value)))).join("-")
    };
    let ids = match code.keyword(param, "id").map(Some).or(listed_id) {
        Some(id) => Vec::from_iter(id.and_then(literal)),
        None => vec![joined(&|_| by_index.clone()), joined(&by_either), joined(&|_| ".*".to_owned())],
    };
    // Stacked parametrizations join their ids with `-`. One that follows no id is a minus.
    let whole = ids.into_iter().map(|id| format!("(?:^|[^-]-){id}(?:-|$)"));
    whole.chain([String::new()]).filter_map(|pattern| Regex::new(&pattern).ok()).collect()
}
