//! kernelwatch tells whether a GPU test changed because of the code, the driver or toolkit, the
//! machine, or chance.
//!
//! The product's interface is its command line and HTTP API. This library exposes the command's
//! entry point alone. docs/architecture.md has the order of the modules.

/// Declares regular expressions that are compiled on first use.
macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $source:expr;)*) => {$(
        $(#[$doc])*
        static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a fixed pattern"));
    )*};
}

mod cli;

mod runner;
mod web;

mod bot;

mod github;
mod store;

mod formats;
mod judge;

mod model;

pub use cli::main;

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn imports_point_down() {
        let rows = ["cli", "web runner", "bot", "store github", "judge formats", "model"];
        let row = |module: &str| rows.iter().position(|row| row.split(' ').any(|name| name == module));
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let (path_of, mut imports) = (regex::Regex::new(r"\bcrate::(\w*)").unwrap(), 0);
        for file in glob::glob(&format!("{}/*/**/*.rs", root.display())).unwrap().map(Result::unwrap) {
            let from = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
            for to in path_of.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
                assert!(&to[1] == from || row(&to[1]) > row(from), "{} imports {}", file.display(), &to[0]);
                imports += 1;
            }
        }
        assert!(imports > 100);
    }
}
