//! Small questions to a Python file's syntax tree.

use crate::mend::condition::{Condition, LONGEST, Operators};
use crate::mend::edit::{Edit, lines_around};
use std::borrow::Cow;
use tree_sitter::{Node, Parser, Tree};

pub const OPERATORS: Operators = Operators { not: "not ", and: " and ", or: " or ", always: "True" };

pub fn parse(bytes: &[u8]) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    parser.parse(bytes, None)
}

/// Without comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// In the file's order.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut pending = vec![node];
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        pending.extend(children(next).into_iter().rev());
        Some(next)
    })
}

pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

/// A file's bytes, which its nodes point into.
#[derive(Clone, Copy)]
pub struct Code<'a>(pub &'a [u8]);

impl<'a> Code<'a> {
    pub fn text(self, node: Node<'_>) -> Cow<'a, str> {
        String::from_utf8_lossy(&self.0[node.byte_range()])
    }

    pub fn field(self, node: Node<'_>, name: &str) -> Cow<'a, str> {
        node.child_by_field_name(name).map(|field| self.text(field)).unwrap_or_default()
    }

    /// The last part of a dotted name, or of the one that is called.
    pub fn last_name(self, node: Node<'_>) -> Option<Cow<'a, str>> {
        let named = node.child_by_field_name("function").unwrap_or(node);
        match named.kind() {
            "identifier" => Some(self.text(named)),
            "attribute" => Some(self.field(named, "attribute")),
            _ => None,
        }
    }

    pub fn positional<'t>(self, call: Node<'t>) -> Vec<Node<'t>> {
        let arguments = call.child_by_field_name("arguments").map(children).unwrap_or_default();
        arguments.into_iter().filter(|argument| argument.kind() != "keyword_argument").collect()
    }

    pub fn keyword<'t>(self, call: Node<'t>, name: &str) -> Option<Node<'t>> {
        let has_name =
            |argument: &Node<'_>| argument.kind() == "keyword_argument" && self.field(*argument, "name") == name;
        children(call.child_by_field_name("arguments")?).into_iter().find(has_name)?.child_by_field_name("value")
    }

    /// How a string begins, up to any escape or substitution, and whether that is all of it.
    pub fn string_start(self, node: Node<'_>) -> (String, bool) {
        let mut start = String::new();
        for part in descendants(node) {
            match part.kind() {
                "string_content" => match self.text(part).split_once(['\\', '{', '\r', '\n']) {
                    Some((plain, _)) => return (start + plain, false),
                    None => start += &self.text(part),
                },
                "string" | "string_start" | "string_end" | "concatenated_string" | "parenthesized_expression" => {}
                _ => return (start, false),
            }
        }
        (start, true)
    }

    pub fn string(self, node: Node<'_>) -> Option<String> {
        let (text, is_whole) = self.string_start(node);
        is_whole.then_some(text)
    }

    pub fn operand(self, node: Node<'_>) -> Condition {
        Condition::Feature(self.text(node).into_owned())
    }

    /// An expression as its `and`, `or` and `not` of other things. One with a comment in it stays whole.
    pub fn condition(self, node: Node<'_>) -> Condition {
        let parts = || children(node).into_iter().map(|part| self.condition(part));
        let is_boolean = |inner: &Node<'_>| matches!(inner.kind(), "boolean_operator" | "not_operator");
        match (node.kind(), &*self.field(node, "operator")) {
            _ if node.byte_range().len() > LONGEST || self.text(node).contains('#') => self.operand(node),
            ("true", _) => Condition::ALWAYS,
            ("boolean_operator", "and") => Condition::All(parts().collect()),
            ("boolean_operator", _) => Condition::Any(parts().collect()),
            ("not_operator", _) => Condition::all(parts().collect()).negated(),
            ("parenthesized_expression", _) if children(node).iter().all(is_boolean) => {
                Condition::all(parts().collect())
            }
            _ => self.operand(node),
        }
    }

    /// Whether nothing but a comma and a comment shares its lines.
    pub fn stands_alone(self, node: Node<'_>) -> bool {
        let lines = lines_around(self.0, node.byte_range());
        let after = self.0[node.end_byte()..lines.end].trim_ascii();
        let after = after.strip_prefix(b",").unwrap_or(after).trim_ascii();
        self.0[lines.start..node.start_byte()].trim_ascii().is_empty() && (after.is_empty() || after.starts_with(b"#"))
    }

    /// Takes an element out of a list, or an argument out of a call. `None` if a comment is in the way.
    pub fn without_element(self, element: Node<'_>) -> Option<Edit> {
        let comma = element.next_sibling().filter(|next| next.kind() == ",");
        let own_lines = lines_around(self.0, element.byte_range());
        if self.stands_alone(element) && comma.is_none_or(|comma| comma.end_byte() <= own_lines.end) {
            return Some(Edit::remove(own_lines));
        }
        let (neighbour, range) = match (element.prev_named_sibling(), element.next_named_sibling()) {
            (_, Some(next)) if !next.is_extra() => (next, element.start_byte()..next.start_byte()),
            (before, _) => (before?, before?.end_byte()..element.end_byte()),
        };
        (!neighbour.is_extra()).then(|| Edit::remove(range))
    }
}
