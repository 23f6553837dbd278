//! Which marks are on a case: those of its function, classes, module and parameters, inherited ones too.

use super::module::{Module, PythonMark, Scope};
use crate::mend::source::PythonTest;
use crate::mend::weigh::Reach;

/// A case, and what its own file defines of it.
pub struct Located<'a> {
    pub path: &'a str,
    pub test: PythonTest<'a>,
    /// Its classes and their bases, as far as the file has them, and the module.
    classes: Vec<Scope>,
    /// The bases that the file takes from elsewhere.
    imported: Vec<&'a str>,
    /// `None` if the function is inherited or imported from another file.
    function: Option<Scope>,
    is_defined_twice: bool,
}

impl<'a> Located<'a> {
    pub fn new(path: &'a str, module: &'a Module, test: PythonTest<'a>) -> Self {
        let names = Scope::from_iter(test.names.iter().map(|name| (*name).to_owned()));
        let (name, class) = names.split_last().map_or((None, &[][..]), |(name, class)| (Some(name), class));
        let (mut lineage, mut pending, mut imported) = (Vec::new(), vec![class.to_vec()], Vec::new());
        while let Some(class) = pending.pop() {
            if lineage.contains(&class) {
                continue;
            }
            for base in module.definitions.get(&class).iter().flat_map(|class| class.bases.iter().rev()) {
                match vec![base.clone()] {
                    own if own != class && module.definitions.contains_key(&own) => pending.push(own),
                    _ => imported.push(base.as_str()),
                }
            }
            lineage.push(class);
        }
        let mut candidates = lineage.iter().map(|class| Scope::from_iter(class.iter().chain(name).cloned()));
        let function = candidates.find(|function| module.definitions.contains_key(function));
        let is_defined_twice = lineage
            .iter()
            .chain(&function)
            .any(|scope| module.definitions.get(scope).is_some_and(|own| own.is_repeated));
        lineage.extend((0..class.len()).map(|depth| class[..depth].to_vec()));
        Self { path, test, classes: lineage, imported, function, is_defined_twice }
    }

    pub fn is_defined(&self) -> bool {
        self.function.is_some()
    }

    /// Whether the case is among those that a mark of the file at `path` is written for, whatever its parameters.
    pub fn reach(&self, path: &str, mark: &PythonMark) -> Option<Reach> {
        let is_own = path == self.path;
        let Some(scope) = &mark.scope else {
            let is_visible = path.strip_suffix("conftest.py").map_or(is_own, |folder| self.path.starts_with(folder));
            return Some(if is_visible { Reach::Likely } else { Reach::Possible });
        };
        if is_own && (self.function.as_ref() == Some(scope) || self.classes.contains(scope)) {
            let is_certain = mark.cases.is_empty() && !mark.has_raises && !self.is_defined_twice;
            return Some(if is_certain { Reach::Certain } else { Reach::Likely });
        }
        let name = scope.last()?.as_str();
        // A case that no `def` has can be made of any function in its file.
        let is_heir = !self.is_defined() && (is_own || self.test.names.contains(&name) || !name.starts_with("test"));
        (is_heir || self.imported.contains(&name)).then_some(Reach::Possible)
    }
}
