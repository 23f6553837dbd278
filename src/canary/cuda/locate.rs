//! Where NVRTC and its headers are, in a toolkit, a distribution's packages or PyPI's.

use crate::model::pattern::Pattern;
use std::env;
use std::path::{Path, PathBuf};

patterns! {
    LIBRARY = r"^(?:libnvrtc\.so[.\d]*|nvrtc64_\d+_0\.dll)$";
    BUILTINS = r"^(?:libnvrtc-builtins\.so\.\d+\.\d+|nvrtc-builtins64_\d+\.dll)$";
    VERSION = r"(?m)^#define\s+CUDART_VERSION\s+(\d+)";
}

/// For the system's loader, newest first. A stub has the name with no version.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"]
};

fn toolkits() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(env::var_os).filter(|path| !path.is_empty());
    named.map(PathBuf::from).chain(["/usr/local/cuda".into()])
}

fn files(folder: &Path, name: &Pattern) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| name.is_match(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect()
}

/// The newest NVRTC in a folder.
pub fn library_in(folder: &Path) -> Option<PathBuf> {
    files(folder, &LIBRARY).into_iter().max()
}

/// A toolkit has stubs to link against, which load and then do nothing. Builds leave them on the library path.
fn libraries_in(folders: impl IntoIterator<Item = PathBuf>) -> impl Iterator<Item = PathBuf> {
    folders.into_iter().filter(|folder| !folder.ends_with("stubs")).filter_map(|folder| library_in(&folder))
}

/// The candidates, best first. Folders come before names, or a newer version elsewhere would win
/// over the one that the library path chooses.
pub fn libraries() -> Vec<PathBuf> {
    let search = env::var_os(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" }).unwrap_or_default();
    let in_toolkits = toolkits().flat_map(|root| ["lib64", "lib", "bin/x64", "bin"].map(|folder| root.join(folder)));
    let found = libraries_in(env::split_paths(&search).chain(in_toolkits));
    found.chain(NAMES.iter().map(PathBuf::from)).collect()
}

pub fn builtins(library: &Path) -> Vec<PathBuf> {
    library.parent().map(|folder| files(folder, &BUILTINS)).unwrap_or_default()
}

/// The half functions are written in a header, so one of another version would test another toolkit.
pub fn headers(library: &Path, (major, minor): (i32, i32)) -> Option<PathBuf> {
    let near = library.ancestors().skip(2).take(2).flat_map(|root| [root.to_owned(), root.join("cuda_runtime")]);
    near.chain(toolkits()).chain(["/usr".into()]).map(|root| root.join("include")).find(|folder| {
        let text = std::fs::read_to_string(folder.join("cuda_runtime_api.h")).unwrap_or_default();
        let version = VERSION.captures(&text).and_then(|found| found[1].parse().ok());
        version == Some(1000 * major + 10 * minor) && folder.join("cuda_fp16.h").is_file()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolkits_stub_is_passed_by() {
        let root = tempfile::tempdir().unwrap();
        let folders = ["lib64/stubs", "lib64"].map(|folder| root.path().join(folder));
        std::fs::create_dir_all(&folders[0]).unwrap();
        folders.iter().for_each(|folder| std::fs::write(folder.join("libnvrtc.so"), "").unwrap());
        assert_eq!(Vec::from_iter(libraries_in(folders.clone())), [folders[1].join("libnvrtc.so")]);
    }

    #[test]
    fn wheels_give_the_library_and_only_headers_of_its_version() {
        let root = tempfile::tempdir().unwrap();
        let (lib, include) = (root.path().join("cuda_nvrtc/lib"), root.path().join("cuda_runtime/include"));
        for (folder, name) in [
            (&lib, "libnvrtc.so.7"),
            (&lib, "libnvrtc.alt.so.7"),
            (&lib, "libnvrtc-builtins.so.7.4"),
            (&include, "cuda_fp16.h"),
            (&include, "cuda_runtime_api.h"),
        ] {
            std::fs::create_dir_all(folder).unwrap();
            std::fs::write(folder.join(name), "#define CUDART_VERSION  7040\n").unwrap();
        }
        let library = library_in(&lib).unwrap();
        assert_eq!(library, lib.join("libnvrtc.so.7"));
        assert_eq!(builtins(&library), [lib.join("libnvrtc-builtins.so.7.4")]);
        assert_eq!((headers(&library, (7, 4)), headers(&library, (7, 3))), (Some(include), None));
    }
}
