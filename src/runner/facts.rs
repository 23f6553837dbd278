//! The part of the environment that no device probe gives: the OS, and what the settings ask for.

use super::process::ask;
use super::program::shell;
use crate::formats::secrets::is_secret_name;
use crate::model::text::shorten;
use crate::model::{Environment, Library, ProbeSettings};
use regex::Regex;
use std::path::{Path, PathBuf};
use std::time::Duration;
use sysinfo::System;

/// Adds to `environment`, and returns what could not be found out.
pub async fn add(environment: &mut Environment, settings: &ProbeSettings, limit: Duration) -> Vec<String> {
    let os = System::name().map(|name| [name, System::os_version().unwrap_or_default()].join(" "));
    let mut facts: Vec<(String, Result<Option<String>, String>)> =
        vec![("os".to_owned(), Ok(os.ok())), ("kernel".to_owned(), Ok(System::kernel_version().ok()))];
    facts.extend(settings.libraries.iter().map(|library| (library.to_string(), library_version(*library).map(Some))));
    facts.extend(settings.variables.iter().map(|name| match is_secret_name(name, &settings.secrets) {
        true => (name.clone(), Err("it is named like a secret".to_owned())),
        false => (name.clone(), Ok(std::env::var(name).ok())),
    }));
    let cache = settings.cmake_cache.as_deref().unwrap_or(Path::new("build/CMakeCache.txt"));
    facts.extend(settings.cmake.iter().map(|key| (key.clone(), text_of(cache).map(|text| cmake_entry(&text, key)))));
    for (key, line) in &settings.commands {
        let answer = ask(shell(line), limit).await.unwrap_or_default();
        let printed = String::from_utf8_lossy(&answer.stdout).trim().lines().next().map(str::to_owned);
        facts.push((key.clone(), answer.failure.map_or(Ok(printed), |failure| Err(format!("its command {failure}")))));
    }

    let mut problems = Vec::new();
    for (key, fact) in facts {
        match fact {
            Ok(Some(value)) if !value.trim().is_empty() => environment.set(&key, &shorten(value.trim(), 1000)),
            Ok(_) => {}
            Err(why) => problems.push(format!("{key} is not recorded: {why}")),
        }
    }
    problems
}

fn text_of(path: &Path) -> Result<String, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Entries are `KEY:TYPE=VALUE`.
fn cmake_entry(cache: &str, key: &str) -> Option<String> {
    cache.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.split_once('=')?.1.to_owned()))
}

fn library_version(library: Library) -> Result<String, String> {
    let (root, files, fields): (&str, &[&str], &[&str]) = match library {
        Library::Onemkl => {
            ("MKLROOT", &["include/mkl_version.h"], &["__INTEL_MKL__", "__INTEL_MKL_UPDATE__", "__INTEL_MKL_PATCH__"])
        }
        Library::Onednn => (
            "DNNLROOT",
            &["include/oneapi/dnnl/dnnl_version.h"],
            &["DNNL_VERSION_MAJOR", "DNNL_VERSION_MINOR", "DNNL_VERSION_PATCH"],
        ),
        Library::Onemath => (
            "oneMath_ROOT",
            &["lib/cmake/oneMath/oneMathConfigVersion.cmake", "lib64/cmake/oneMath/oneMathConfigVersion.cmake"],
            &["PACKAGE_VERSION"],
        ),
    };
    let folder = PathBuf::from(std::env::var_os(root).ok_or_else(|| format!("{root} is not set"))?);
    let path = folder.join(files.iter().find(|file| folder.join(file).exists()).unwrap_or(&files[0]));
    let text = text_of(&path)?;
    let value =
        |field: &&str| Some(Regex::new(&format!(r#"\b{field}\s+"?(\d[\d.]*)"#)).ok()?.captures(&text)?[1].to_owned());
    // Older releases lack the last field.
    let parts: Vec<String> = fields.iter().map_while(value).collect();
    (!parts.is_empty()).then(|| parts.join(".")).ok_or_else(|| format!("{} states no version", path.display()))
}

/// The variables by which lit can be told to expect failures, each as `NAME=VALUE`.
pub fn lit_variables() -> Vec<String> {
    let assignment = |name: &str| Some(format!("{name}={}", std::env::var(name).ok()?));
    ["LIT_XFAIL", "LIT_OPTS"].into_iter().filter_map(assignment).collect()
}
