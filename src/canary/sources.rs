//! The text of the kernels in runners/canary.

use super::device::{Build, GROUP};
use crate::model::Api;
use anyhow::{Context, Result, bail};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(rust_embed::Embed)]
#[folder = "runners/canary"]
struct Embedded;

pub struct Sources {
    api: Api,
    /// By file name.
    files: BTreeMap<String, String>,
    nonce: u64,
}

impl Sources {
    /// The files in `replacements` take the place of the built-in ones of the same name.
    pub fn new(api: Api, replacements: Option<&Path>) -> Result<Self> {
        let embedded = Embedded::iter().filter_map(|path| {
            let name = path.strip_prefix(&format!("{api}/"))?.to_owned();
            Some((name, String::from_utf8_lossy(&Embedded::get(&path)?.data).into_owned()))
        });
        let mut files: BTreeMap<String, String> = embedded.collect();
        if let Some(folder) = replacements {
            let names: Vec<String> = files.keys().cloned().collect();
            let paths: Vec<_> =
                names.iter().map(|name| (name, folder.join(name))).filter(|(_, p)| p.exists()).collect();
            if paths.is_empty() {
                bail!("{} has none of the kernel files: {}", folder.display(), names.join(", "));
            }
            for (name, path) in paths {
                let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
                files.insert(name.clone(), text);
            }
        }
        let nonce = getrandom::u64().map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
        Ok(Self { api, files, nonce })
    }

    /// A program with one empty kernel. Its name is new in each run, so no cache has seen a program
    /// that contains it; a comment would not do, since caches can look at preprocessed text.
    pub fn empty(&self) -> String {
        match self.api {
            Api::OpenCl => format!("kernel void run_{:x}(global int *out) {{}}\n", self.nonce),
            Api::Cuda => format!("extern \"C\" __global__ void run_{:x}() {{}}\n", self.nonce),
        }
    }

    pub fn text(&self, build: &Build) -> Result<String> {
        let names = match self.api {
            Api::OpenCl => vec![format!("{}.cl", build.file)],
            Api::Cuda => vec!["common.cuh".to_owned(), format!("{}.cu", build.file)],
        };
        let mut text = format!("{}#define GROUP {GROUP}\n#define {}\n", self.empty(), build.variant);
        for name in names {
            let file = self.files.get(&name).with_context(|| format!("there is no kernel file {name}"))?;
            text += &format!("#line 1 \"{name}\"\n{file}\n");
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_runs_compile_the_same_text() {
        let text = || Sources::new(Api::Cuda, None).unwrap().text(&Build::new("math", "f32")).unwrap();
        assert!(text().contains("#define F32\n") && text().contains("UNARY(tanh)"));
        assert_ne!(text(), text());
    }
}
