//! One release's folder of golden files.

use super::shape::Samples;
use crate::support::fixture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use std::path::PathBuf;

pub struct Release {
    folder: PathBuf,
}

impl Release {
    pub fn all() -> Vec<Self> {
        let folders = fixture("contract").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let releases: Vec<Self> = folders.map(|folder| Self { folder }).collect();
        assert!(!releases.is_empty());
        releases
    }

    pub fn create(folder: PathBuf) -> Self {
        assert!(!folder.exists(), "{} is never written twice", folder.display());
        Self { folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{}: {error}", self.path(name).display()))
    }

    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> T {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) {
        self.write(name, serde_json::to_string_pretty(value).unwrap() + "\n");
    }

    /// A line for each sample, since indenting would nearly double the file.
    pub fn write_samples(&self, name: &str, samples: &Samples) {
        let mut entries = Vec::new();
        for (source, list) in samples {
            let lines: Vec<String> = list.iter().map(|sample| format!("    {sample}")).collect();
            entries.push(format!("  {}: [\n{}\n  ]", json!(source), lines.join(",\n")));
        }
        self.write(name, format!("{{\n{}\n}}\n", entries.join(",\n")));
    }

    #[track_caller]
    pub fn assert_unbroken(&self, name: &str, breaks: &[String]) {
        assert!(breaks.is_empty(), "today's binary breaks {}:\n{}", self.path(name).display(), breaks.join("\n"));
    }
}
