//! The definitions and marks in one Python file.

use super::parameters;
use super::syntax::{Code, ancestors, children, descendants, parse};
use crate::mend::condition::Condition;
use crate::mend::edit::{Edit, lines_around};
use crate::mend::tracker::{links, only_tracks};
use regex::Regex;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use tree_sitter::Node;

patterns! {
    XFAIL = r"(?:^|\.)mark\.xfail$";
    /// A project's own marks, such as `xfail_on_arm` and `expectedFailureCUDA`.
    NAMED_AS_MARK = r"(?i)xfail|expected_?failure";
    SUBTESTS = r"\.subTest\(|\bsubtests\.test\(";
    FLAKY = r"(?i)flak[ey]|intermittent|sporadic|sometimes|occasional|non-?deterministic";
}

/// The names of a definition's classes, and then its own.
pub type Scope = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub definitions: BTreeMap<Scope, Definition>,
    pub marks: Vec<PythonMark>,
    /// The modules whose `pytestmark` it imports, each by the last part of its name.
    pub shares_marks_of: Vec<String>,
}

/// For a file that was not found.
pub static NO_MODULE: Module = Module { definitions: BTreeMap::new(), marks: Vec::new(), shares_marks_of: Vec::new() };

pub struct Definition {
    /// The last part of each base class's name.
    pub bases: Vec<String>,
    /// The name is defined twice, so a mark may be on the one that does not run.
    pub is_repeated: bool,
}

pub struct PythonMark {
    pub range: Range<usize>,
    /// What it marks: an empty scope is the module. `None` is whichever tests use a list of parameters or a fixture.
    pub scope: Option<Scope>,
    /// For a mark on some cases only, the patterns of their ids.
    pub cases: Vec<Regex>,
    pub condition: Condition,
    /// Where the condition is written, if it can be narrowed there.
    pub condition_at: Option<Range<usize>>,
    /// How its reason begins. pytest reports the reason of the mark that held.
    pub reason: String,
    pub is_strict: bool,
    /// It expects only some exceptions.
    pub has_raises: bool,
    pub trackers: Vec<String>,
    /// Or what stands in the way.
    pub removal: Result<Vec<Edit>, &'static str>,
}

/// Where a mark is written.
#[derive(Clone, Copy, PartialEq)]
enum Position<'t> {
    Decorator(Node<'t>),
    /// `pytestmark = …`
    Statement(Node<'t>),
    /// `marks=…`, and its `pytest.param`.
    Argument(Node<'t>, Node<'t>),
    InCode,
}

/// The class or function that a node is in, or decorates.
fn scope_of(code: Code<'_>, node: Node<'_>) -> Scope {
    let name = |outer: Node<'_>| match outer.kind() {
        "function_definition" | "class_definition" => Some(code.field(outer, "name")),
        "decorator" => Some(code.field(outer.parent()?.child_by_field_name("definition")?, "name")),
        _ => None,
    };
    let mut scope = Scope::from_iter([node].into_iter().chain(ancestors(node)).filter_map(name).map(Into::into));
    scope.reverse();
    scope
}

/// Whether the function, class or module that a mark is written on has any.
fn has_subtests(code: Code<'_>, mark: Node<'_>) -> bool {
    let is_marked = |outer: &Node<'_>| matches!(outer.kind(), "decorated_definition" | "class_definition" | "module");
    ancestors(mark).find(is_marked).is_some_and(|marked| SUBTESTS.is_match(&code.text(marked)))
}

struct Reader<'a, 't> {
    code: Code<'a>,
    /// The module's names for marks, as in `slow_on_arm = pytest.mark.xfail(…)`.
    aliases: HashMap<String, Node<'t>>,
}

impl<'t> Reader<'_, 't> {
    fn is_xfail(&self, node: Node<'_>) -> bool {
        let named = node.child_by_field_name("function").unwrap_or(node);
        named.kind() == "attribute"
            && self.code.field(named, "attribute") == "xfail"
            && XFAIL.is_match(&self.code.text(named))
    }

    fn position(&self, node: Node<'t>) -> Position<'t> {
        let in_list = node.parent().filter(|parent| matches!(parent.kind(), "list" | "tuple"));
        let Some(holder) = in_list.unwrap_or(node).parent() else { return Position::InCode };
        let call = holder.parent().and_then(|arguments| arguments.parent());
        match (holder.kind(), holder.parent(), call) {
            ("decorator", ..) if in_list.is_none() => Position::Decorator(holder),
            ("assignment", Some(statement), _) if self.code.field(holder, "left") == "pytestmark" => {
                Position::Statement(statement)
            }
            ("keyword_argument", _, Some(call)) if self.code.field(holder, "name") == "marks" => {
                Position::Argument(holder, call)
            }
            _ => Position::InCode,
        }
    }

    /// The `mark.xfail` that a node is or names, as the call that has its arguments.
    fn xfail(&self, node: Node<'t>) -> Option<Node<'t>> {
        let named = node.child_by_field_name("function").unwrap_or(node);
        match self.aliases.get(&*self.code.text(named)) {
            _ if self.is_xfail(node) => Some(node),
            Some(alias) if alias.kind() == "call" => (node == named).then_some(*alias),
            Some(_) => Some(node),
            None => None,
        }
    }

    /// A statement or a decorator, with the comments above it that only track it.
    fn without_lines(&self, node: Node<'_>) -> Vec<Range<usize>> {
        let bytes = self.code.0;
        let comment_above = |line: &Range<usize>| {
            let end = line.start.checked_sub(1).filter(|end| bytes[*end] == b'\n')?;
            Some(lines_around(bytes, end..end)).filter(|above| bytes[above.clone()].trim_ascii().starts_with(b"#"))
        };
        let text = |line: Option<Range<usize>>| String::from_utf8_lossy(&bytes[line.unwrap_or_default()]);
        let tracks = |line: &Range<usize>| only_tracks(&text(Some(line.clone())), &text(comment_above(line)));
        let own = lines_around(bytes, node.byte_range());
        std::iter::successors(Some(own), |line| comment_above(line).filter(tracks)).collect()
    }

    /// Whether the file does more with `pytestmark` than to set it, so that the name must stay.
    fn is_pytestmark_read(&self, statement: Node<'_>) -> bool {
        let is_set = |name: &Node<'_>| {
            name.parent().is_some_and(|holder| holder.kind() == "assignment" && holder.child(0) == Some(*name))
        };
        let is_read =
            |node: Node<'_>| node.kind() == "identifier" && self.code.text(node) == "pytestmark" && !is_set(&node);
        ancestors(statement).last().is_some_and(|file| descendants(file).any(is_read))
    }

    fn removal(&self, node: Node<'t>, position: Position<'t>) -> Result<Vec<Edit>, &'static str> {
        let element =
            |element: Node<'_>| Ok(vec![self.code.without_element(element).ok_or("a comment is in the way")?]);
        let has_company =
            node.parent().is_some_and(|list| matches!(list.kind(), "list" | "tuple") && children(list).len() > 1);
        match position {
            Position::InCode => Err("code applies it"),
            Position::Decorator(holder) | Position::Statement(holder) | Position::Argument(_, holder)
                if holder.parent().is_some_and(|outer| outer.has_error()) =>
            {
                Err("the code around it cannot be parsed")
            }
            _ if has_company => element(node),
            Position::Argument(argument, _) => element(argument),
            Position::Statement(statement) if self.is_pytestmark_read(statement) => {
                let list = node.parent().filter(|parent| parent.kind() == "list").ok_or("other code uses it")?;
                Ok(vec![Edit::replace(list.byte_range(), "[]".to_owned())])
            }
            Position::Statement(statement) if statement.parent().is_some_and(|body| children(body).len() == 1) => {
                Ok(vec![Edit::replace(statement.byte_range(), "pass".to_owned())])
            }
            Position::Statement(statement) if !self.code.stands_alone(statement) => Err("it shares its line with code"),
            Position::Statement(statement) => Ok(self.without_lines(statement).into_iter().map(Edit::remove).collect()),
            Position::Decorator(_) => Ok(self.without_lines(node).into_iter().map(Edit::remove).collect()),
        }
    }

    fn mark(&self, node: Node<'t>) -> Option<PythonMark> {
        let (code, name) = (self.code, self.code.last_name(node)?);
        if !NAMED_AS_MARK.is_match(&name) && !self.aliases.contains_key(&*name) {
            return None;
        }
        let (position, xfail, scope) = (self.position(node), self.xfail(node), scope_of(code, node));
        let is_test = scope.last().is_some_and(|name| name.to_lowercase().starts_with("test"));
        let is_called = node.parent().and_then(|call| call.child_by_field_name("function")) == Some(node);
        if position == Position::InCode && (is_called || !is_test || !self.is_xfail(node)) {
            return None;
        }
        let is_in_decorator = ancestors(node).any(|outer| outer.kind() == "decorator");
        let (scope, cases) = match position {
            Position::Argument(_, param) => {
                ((is_test && is_in_decorator).then_some(scope), parameters::patterns(code, param))
            }
            _ => (Some(scope), Vec::new()),
        };
        let arguments =
            xfail.map(|call| code.keyword(call, "condition").map_or(code.positional(call), |only| vec![only]));
        let (condition, condition_at) = match arguments.as_deref() {
            // Nothing shows that such a mark is on a test, but that no other is.
            _ if scope.is_none() || position == Position::InCode => {
                (Condition::Feature(format!("the mark on line {}", node.start_position().row + 1)), None)
            }
            Some([]) => (Condition::ALWAYS, None),
            Some([only]) if xfail == Some(node) => (code.condition(*only), Some(only.byte_range())),
            None if name == "expectedFailure" => (Condition::ALWAYS, None),
            _ => (code.operand(node), None),
        };
        let keyword = |name: &str| code.keyword(xfail?, name);
        let lines = self.without_lines(node).into_iter().chain(xfail.map(|call| call.byte_range()));
        let text = Vec::from_iter(lines.flat_map(|lines| [&code.0[lines], b"\n"].concat()));
        let is_strict = keyword("strict").is_some_and(|strict| strict.kind() == "true");
        let is_for_flakiness = keyword("reason").is_some_and(|reason| FLAKY.is_match(&code.text(reason)));
        let removal = match xfail {
            None if !code.positional(node).is_empty() => Err("it is the project's own kind of mark"),
            _ if is_for_flakiness && !is_strict => Err("it is for a flaky test, which one pass does not clear"),
            Some(_) if has_subtests(code, node) => Err("it covers subtests, whose failures pytest can leave out"),
            _ => self.removal(node, position),
        };
        let reason = keyword("reason").map(|reason| code.string_start(reason).0).unwrap_or_default();
        let trackers = links(&text);
        Some(PythonMark {
            range: node.byte_range(),
            scope,
            cases,
            condition,
            condition_at,
            reason,
            is_strict,
            has_raises: keyword("raises").is_some(),
            trackers,
            removal,
        })
    }
}

impl Module {
    pub fn read(bytes: &[u8]) -> Self {
        let Some(tree) = parse(bytes) else { return Self::default() };
        let (code, mut module) = (Code(bytes), Self::default());
        let mut reader = Reader { code, aliases: HashMap::new() };
        for node in descendants(tree.root_node()) {
            match (node.kind(), node.child_by_field_name("right")) {
                ("function_definition" | "class_definition", _) => {
                    let bases = node.child_by_field_name("superclasses").map(children).unwrap_or_default();
                    let bases = bases.into_iter().filter_map(|base| code.last_name(base)).map(Into::into).collect();
                    let scope = scope_of(code, node);
                    let is_repeated = module.definitions.contains_key(&scope);
                    module.definitions.insert(scope, Definition { bases, is_repeated });
                }
                ("assignment", Some(value)) if reader.is_xfail(value) && scope_of(code, node).is_empty() => {
                    reader.aliases.insert(code.field(node, "left").into_owned(), value);
                    reader.aliases.remove("pytestmark");
                }
                ("import_from_statement", _) if code.text(node).contains("pytestmark") => {
                    let from = code.field(node, "module_name");
                    module.shares_marks_of.extend(from.rsplit('.').next().map(str::to_owned));
                }
                _ => module.marks.extend(reader.mark(node)),
            }
        }
        module
    }
}
