//! pytest's `@pytest.mark.xfail`, found in the file's syntax tree.

use super::edit::{Edit, lines_around};
use super::mark::{Found, Kept, links};
use super::proof::{Proof, objection};
use std::collections::BTreeSet;
use tree_sitter::{Node, Parser, Tree};

pub fn path(test: &str) -> Option<&str> {
    test.split_once("::").map(|(path, _)| path).filter(|path| path.ends_with(".py"))
}

/// An id without its parameters.
pub fn function(test: &str) -> &str {
    test.split('[').next().unwrap_or(test)
}

/// The classes and the function in an id.
fn names(test: &str) -> Vec<&str> {
    function(test).split("::").skip(1).collect()
}

fn bare_name(test: &str) -> Option<&str> {
    path(test).and(function(test).rsplit("::").next())
}

/// The functions in the results that have a sought test's name. Each may be the same one, inherited or imported.
pub fn namesakes(proof: &Proof) -> BTreeSet<&str> {
    let sought = BTreeSet::from_iter(proof.sought.iter().filter_map(|test| bare_name(test)));
    let all = proof.places.iter().flat_map(|place| place.tests.keys());
    all.filter(|test| bare_name(test).is_some_and(|name| sought.contains(name))).map(|test| function(test)).collect()
}

fn parse(bytes: &[u8]) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    parser.parse(bytes, None)
}

/// Whether a file has the test's own definition.
pub fn defines(test: &str, bytes: &[u8]) -> bool {
    parse(bytes).is_some_and(|tree| definitions(tree.root_node(), &names(test), bytes).is_some())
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
    let is_xfail = |name: &[u8]| name == b"mark.xfail" || name.ends_with(b".mark.xfail");
    match named.kind() == "attribute" && is_xfail(text(named, bytes)) {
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

/// `heirs` are the namesakes with no definition of their own, which may share the mark.
pub fn marks(test: &str, bytes: &[u8], proof: &Proof, heirs: &BTreeSet<&str>) -> Vec<Found> {
    let Some(tree) = parse(bytes) else { return Vec::new() };
    let module = tree.root_node();
    let scopes = definitions(module, &names(test), bytes).unwrap_or_default();
    let covers = |other: &str| {
        function(other) == function(test) || (heirs.contains(function(other)) && bare_name(other) == bare_name(test))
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
