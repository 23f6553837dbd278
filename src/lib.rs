//! kernelwatch tells whether a GPU test changed because of the code, the driver or toolkit, the
//! machine, or chance.
//!
//! The product's interface is its command line and HTTP API. This library exposes the command's
//! entry point alone. docs/architecture.md has the order of the modules.

/// Declares regular expressions that are compiled on first use.
macro_rules! patterns {
    ($($(#[$doc:meta])* $visibility:vis $name:ident = $source:expr;)*) => {$(
        $(#[$doc])*
        $visibility static $name: crate::model::pattern::Pattern = {
            static COMPILED: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
                // A Unicode word boundary sends any text that is not ASCII to a far slower engine.
                regex::Regex::new(&$source.replace(r"\b", r"(?-u:\b)")).expect("a fixed pattern")
            });
            thread_local!(static CLONE: regex::Regex = COMPILED.clone());
            crate::model::pattern::Pattern(&CLONE)
        };
    )*};
}

mod cli;

mod replay;

mod runner;
mod web;

mod bot;
mod canary;

mod github;
mod store;

mod report;

mod formats;
mod judge;
mod mend;

mod model;

pub use cli::main;

#[cfg(test)]
mod layers;
