//! pytest's `@pytest.mark.xfail`, found in the file's syntax tree.

use super::edit::{Edit, lines_around};
use super::mark::{Found, Kept, links};
use super::proof::{Proof, objection};
use tree_sitter::{Node, Parser};

pub fn path(test: &str) -> Option<&str> {
    test.split_once("::").map(|(path, _)| path).filter(|path| path.ends_with(".py"))
}

/// The classes and the function in an id.
fn names(test: &str) -> Vec<&str> {
    test.split('[').next().unwrap_or_default().split("::").skip(1).collect()
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

fn text<'a>(node: Node<'_>, bytes: &'a [u8]) -> &'a [u8] {
    &bytes[node.byte_range()]
}

/// The definition of each name in turn, with its decorators. Of two with one name, Python keeps the last.
fn definitions<'a>(module: Node<'a>, names: &[&str], bytes: &[u8]) -> Option<Vec<Node<'a>>> {
    let (mut body, mut found) = (module, Vec::new());
    for name in names {
        let bare = |node: Node<'a>| node.child_by_field_name("definition").unwrap_or(node);
        let has_name = |node: &Node<'a>| {
            bare(*node).child_by_field_name("name").is_some_and(|own| text(own, bytes) == name.as_bytes())
        };
        let definition = children(body).into_iter().rfind(has_name)?;
        body = bare(definition).child_by_field_name("body")?;
        found.push(definition);
    }
    Some(found)
}

/// Each `mark.xfail` in a node, or its call.
fn xfails<'a>(node: Node<'a>, bytes: &[u8]) -> Vec<Node<'a>> {
    let named = node.child_by_field_name("function").unwrap_or(node);
    match named.kind() == "attribute" && matches!(text(named, bytes), b"pytest.mark.xfail" | b"mark.xfail") {
        true => vec![node],
        false => children(node).into_iter().flat_map(|child| xfails(child, bytes)).collect(),
    }
}

fn has_condition(mark: Node<'_>, bytes: &[u8]) -> bool {
    let is_option = |argument: Node<'_>| {
        let name = argument.child_by_field_name("name").map(|name| text(name, bytes));
        argument.kind() == "comment" || matches!(name, Some(b"reason" | b"strict" | b"raises" | b"run"))
    };
    mark.child_by_field_name("arguments").is_some_and(|arguments| !children(arguments).into_iter().all(is_option))
}

pub fn marks(test: &str, bytes: &[u8], proof: &Proof) -> Vec<Found> {
    let mut parser = Parser::new();
    let tree = parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok().and_then(|()| parser.parse(bytes, None));
    let Some(module) = tree.as_ref().map(tree_sitter::Tree::root_node) else { return Vec::new() };
    let own_names = names(test);
    let scopes = definitions(module, &own_names, bytes).unwrap_or_default();
    // A class that inherits the method shares its mark.
    let covers = |other: &str| {
        let names = names(other);
        path(other) == path(test)
            && names.last() == own_names.last()
            && (names == own_names || definitions(module, &names, bytes).is_none())
    };
    let (places, has_cases) = (proof.places_of(test), test.ends_with(']'));
    let has_passed =
        |case: &String| places.iter().any(|place| place.tests.get(case).is_some_and(|status| status.is_passing()));
    let unproved = places.iter().filter(|place| place.tests.keys().any(|case| covers(case) && !has_passed(case)));
    let unproved = Some(Vec::from_iter(unproved.map(|place| place.name.clone()))).filter(|names| !names.is_empty());
    let against = objection(&places, covers, has_cases).or(unproved.map(Kept::UnknownOn));

    let decorators = scopes.iter().flat_map(|scope| children(*scope)).filter(|node| node.kind() == "decorator");
    let of_module = children(module).into_iter().filter(|node| text(*node, bytes).starts_with(b"pytestmark"));
    let found = |(holder, mark): (Node<'_>, Node<'_>)| {
        let lines = lines_around(bytes, mark.byte_range());
        let edits = match &against {
            _ if holder.parent() != scopes.last().copied() => Err(Kept::Unsafe("it marks a whole class or module")),
            _ if mark.parent() != Some(holder) => Err(Kept::Unsafe("it marks one case")),
            _ if has_condition(mark, bytes) => Err(Kept::Unsafe("it has a condition")),
            _ if holder.parent().is_some_and(|function| function.has_error()) => {
                Err(Kept::Unsafe("the function cannot be parsed"))
            }
            Some(why) => Err(why.clone()),
            None => Ok(vec![Edit::remove(lines.clone())]),
        };
        Found::new(mark.start_byte(), test, links(&bytes[lines]), edits)
    };
    decorators
        .chain(of_module)
        .flat_map(|holder| xfails(holder, bytes).into_iter().map(move |mark| (holder, mark)))
        .map(found)
        .collect()
}
