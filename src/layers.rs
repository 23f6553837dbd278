//! Holds the source to its layout: layers, no circle of imports, and each type's methods in one place.

use std::collections::{BTreeMap, BTreeSet};

/// A module imports from its own folder, and from the rows after its own.
const LAYERS: [&str; 8] =
    ["cli", "replay", "web runner", "bot canary", "store github", "report", "judge formats mend", "model"];

patterns! {
    USE = r"(?m)^\s*(pub )?use ([^;]+);";
    PATH = r"\b(?:\w+::)+\w+";
    TYPE = r"\b(?:struct|enum) (\w+)";
    INHERENT_IMPL = r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{";
    COMMENT = r"(?m)^\s*//.*";
}

/// The text of each module, by its path from the crate's root, such as `store::jobs`.
type Sources = BTreeMap<String, String>;
/// The modules whose items each module uses.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn sources() -> Sources {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = glob::glob(&format!("{}/*/**/*.rs", root.display())).unwrap().map(Result::unwrap);
    let source = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let names: Vec<_> = path.iter().map(|name| name.to_str().unwrap()).filter(|name| *name != "mod").collect();
        (names.join("::"), std::fs::read_to_string(&file).unwrap())
    };
    files.map(source).filter(|(module, _)| !module.contains("::tests")).collect()
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<String> {
    let (mut paths, mut prefixes, mut path) = (Vec::new(), vec![String::new()], String::new());
    for c in tree.chars().chain([',']) {
        match c {
            '{' => prefixes.push(std::mem::take(&mut path)),
            ',' | '}' => {
                paths.extend(
                    path.split_whitespace()
                        .next()
                        .map(|last| prefixes.concat().replace(char::is_whitespace, "") + last),
                );
                path.clear();
                prefixes.truncate(prefixes.len() - usize::from(c == '}'));
            }
            c => path.push(c),
        }
    }
    paths
}

/// A path that `module` writes, from the crate's root.
fn absolute(module: &str, path: &str) -> String {
    match (path.strip_prefix("crate::"), path.strip_prefix("super::")) {
        (Some(path), _) => path.to_owned(),
        (_, Some(path)) => absolute(module.rsplit_once("::").map_or("", |(parent, _)| parent), path),
        (None, None) => format!("{module}::{path}"),
    }
}

fn imports(sources: &Sources) -> Imports {
    let (mut used, mut re_exports) = (Vec::new(), BTreeMap::new());
    for (module, text) in sources {
        let code = COMMENT.replace_all(text.split("#[cfg(test)]\nmod tests {").next().unwrap(), "");
        for statement in USE.captures_iter(&code) {
            for path in expand(&statement[2]).iter().map(|path| absolute(module, path)) {
                match statement.get(1) {
                    Some(_) => _ = re_exports.insert(format!("{module}::{}", path.rsplit("::").next().unwrap()), path),
                    None => used.push((module, path)),
                }
            }
        }
        used.extend(PATH.find_iter(&USE.replace_all(&code, "")).map(|path| (module, absolute(module, path.as_str()))));
    }
    let mut imports = Imports::new();
    for (module, mut path) in used {
        while !sources.contains_key(&path) && path.contains("::") {
            path = re_exports.get(&path).cloned().unwrap_or_else(|| path.rsplit_once("::").unwrap().0.to_owned());
        }
        imports
            .entry(module.clone())
            .or_default()
            .extend((path != *module && sources.contains_key(&path)).then_some(path));
    }
    imports
}

fn upward_imports(imports: &Imports) -> Vec<String> {
    let folder = |module: &str| module.split("::").next().unwrap().to_owned();
    let row =
        |module: &str| LAYERS.iter().position(|row| row.split(' ').any(|name| name == folder(module))).expect(module);
    let pairs = imports.iter().flat_map(|(from, used)| used.iter().map(move |to| (from, to)));
    let upward = pairs.filter(|(from, to)| folder(from) != folder(to) && row(to) <= row(from));
    upward.map(|(from, to)| format!("{from} imports {to}")).collect()
}

fn modules_in_circles(imports: &Imports) -> Vec<&String> {
    let reaches_itself = |start: &&String| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = next.pop() {
            next.extend(imports.get(module).into_iter().flatten().filter(|used| reached.insert(*used)));
        }
        reached.contains(start)
    };
    imports.keys().filter(reaches_itself).collect()
}

#[test]
fn imports_point_down_and_form_no_circle() {
    let imports = imports(&sources());
    assert!(imports.values().map(BTreeSet::len).sum::<usize>() > 500);
    assert_eq!(upward_imports(&imports), [""; 0]);
    assert_eq!(modules_in_circles(&imports), [""; 0]);
}

#[test]
fn a_circle_is_found_through_a_re_export_and_so_is_an_upward_import() {
    let sources = [
        ("judge", "pub use a::A;"),
        ("judge::a", "use super::{b::{self, B}, c::C};"),
        ("judge::b", "fn b(_: crate::judge::A) {}"),
        ("judge::c", "use crate::report::Topic as T;"),
        ("report", ""),
    ];
    let imports = imports(&sources.map(|(module, text)| (module.to_owned(), text.to_owned())).into());
    assert_eq!(modules_in_circles(&imports), ["judge::a", "judge::b"]);
    assert_eq!(upward_imports(&imports), ["judge::c imports report"]);
}

/// The `impl` blocks that are neither beside their type, nor in a folder that defines it or has its name.
fn scattered_methods(sources: &Sources) -> Vec<String> {
    let defines = |module: &str, name: &str| TYPE.captures_iter(&sources[module]).any(|found| &found[1] == name);
    let is_home = |module: &str, name: &str| {
        defines(module, name) || module.rsplit("::").next() == Some(name.to_lowercase().as_str())
    };
    let mut scattered = Vec::new();
    for (module, text) in sources {
        let around = || std::iter::successors(Some(module.as_str()), |inner| Some(inner.rsplit_once("::")?.0));
        for block in INHERENT_IMPL.captures_iter(text) {
            if !around().any(|folder| is_home(folder, &block[1])) {
                scattered.push(format!("{} in {module}", &block[1]));
            }
        }
    }
    scattered
}

#[test]
fn a_type_s_methods_live_in_one_file_or_one_folder_of_its_own() {
    assert_eq!(scattered_methods(&sources()), [""; 0]);
    let sources = [
        ("bot", ""),
        ("bot::a", "pub struct A<'a>;\nimpl A<'_> {"),
        ("bot::b", "impl<'a> A<'a> {\nimpl Display for A<'_> {"),
        ("store", "pub struct Write;"),
        ("store::runs", "impl Store {\nimpl Write {"),
    ];
    let sources = sources.map(|(module, text)| (module.to_owned(), text.to_owned())).into();
    assert_eq!(scattered_methods(&sources), ["A in bot::b"]);
}

#[test]
fn no_condition_hides_in_a_filter() {
    let hiding = sources().into_iter().filter(|(_, text)| text.contains(".filter(|_|"));
    assert_eq!(Vec::from_iter(hiding.map(|(module, _)| module)), [""; 0]);
}
