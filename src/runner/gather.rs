//! Turns what a command left into a bundle that the server will take, with no secret in it.

use super::execute::Executed;
use super::redact::Redactor;
use crate::formats::{Fault, ReadError, Reading, bundle, unzip};
use crate::model::{Manifest, ReadSettings, Report, Status};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

const OUTPUT: &str = "output.log";
const TAIL_BYTES: u64 = 8192;
/// Of a file that is kept only for people to read, this much of the end.
const KEPT_BYTES: u64 = 16 << 20;

pub struct Gathering<'a> {
    pub redactor: &'a Redactor,
    pub settings_text: Option<&'a str>,
    pub read: &'a ReadSettings,
    pub probes: &'a [(String, Vec<u8>)],
    pub reports: Vec<PathBuf>,
    /// The command's output is a report too.
    pub with_output: bool,
}

impl Gathering<'_> {
    /// Adds the run's problems to the manifest, and returns the report as the server will read it.
    pub fn write(&self, manifest: &mut Manifest, executed: &Executed, into: &File) -> Result<Report> {
        let output = self.redacted(last(&executed.output, u64::MAX)?)?;
        let mut files: Vec<(String, TempPath)> = Vec::new();
        for path in &self.reports {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match File::open(path).and_then(|file| self.redacted(unzip(file).1)) {
                Ok(copy) => files.push((self.redactor.text(&name), copy)),
                Err(error) => manifest.problems.push(format!("cannot read {name}: {error}")),
            }
        }
        let from_output = self.with_output || files.is_empty();
        if from_output {
            files.push((OUTPUT.to_owned(), self.readable_output(manifest, executed, &output)?));
        }

        let (mut reading, mut entries) = (self.reading(manifest)?, Vec::new());
        for (name, path) in &files {
            let refusal = reading.add(name, File::open(path)?).err();
            entries.push((name, path, refusal.is_none()));
            manifest.problems.extend(refusal.map(|error| match error.fault {
                Fault::Unreadable(_) if name == OUTPUT => {
                    "no report was found, and the output has no test results".to_owned()
                }
                _ => error.to_string(),
            }));
        }
        let mut report = reading.finish()?;
        let any_red = report.counts().matching(Status::is_red) > 0;
        manifest.problems.splice(0..0, executed.ending.problem(any_red));
        if !manifest.problems.is_empty() || !report.is_complete() {
            let mut tail = Vec::new();
            last(&File::open(&output)?, TAIL_BYTES)?.read_to_end(&mut tail)?;
            manifest.log_tail = Some(String::from_utf8_lossy(&tail).trim().to_owned()).filter(|tail| !tail.is_empty());
        }
        self.redact_manifest(manifest);
        report.problems.splice(0..0, manifest.problems.iter().cloned());

        let settings = self.settings_text.map(|text| self.redactor.text(text));
        let mut writer = bundle::Writer::new(BufWriter::new(into), manifest, settings.as_deref())?;
        for (at, (name, path, readable)) in entries.into_iter().enumerate() {
            match readable {
                true => io::copy(&mut File::open(path)?, writer.report(name)?)?,
                false if at < 20 => keep(&mut writer, &format!("unread/{at}/{name}"), path)?,
                false => 0,
            };
        }
        if !from_output {
            keep(&mut writer, OUTPUT, &output)?;
        }
        for (name, text) in self.probes {
            self.redactor.copy(&text[..], writer.file(&format!("probes/{name}"))?)?;
        }
        writer.finish()?.flush().context("cannot write the bundle")?;
        Ok(report)
    }

    fn reading(&self, manifest: &Manifest) -> Result<Reading, ReadError> {
        let mut reading = Reading::new(manifest.format.as_deref(), self.read)?;
        reading.sharded = manifest.shard.is_some_and(|shard| shard.total > 1);
        Ok(reading)
    }

    /// Both streams, since FAIL may go to either, unless the one spoils a report on the other.
    fn readable_output(&self, manifest: &Manifest, executed: &Executed, output: &Path) -> Result<TempPath> {
        let quality = |path: &Path| -> Option<(usize, usize, bool)> {
            let mut reading = self.reading(manifest).ok()?;
            reading.add(OUTPUT, File::open(path).ok()?).ok()?;
            let report = reading.finish().ok()?;
            Some((report.counts().matching(Status::is_red), report.len(), report.is_complete()))
        };
        let stdout = self.redacted(last(&executed.stdout, u64::MAX)?)?;
        let alone = stdout.metadata()?.len() == output.metadata()?.len();
        Ok(if alone || quality(&stdout) > quality(output) { stdout } else { self.redacted(File::open(output)?)? })
    }

    fn redacted(&self, file: impl Read) -> io::Result<TempPath> {
        let mut copy = BufWriter::new(NamedTempFile::new()?);
        self.redactor.copy(file, &mut copy)?;
        Ok(copy.into_inner()?.into_temp_path())
    }

    /// Not the commit or the lane: a cache key may well be a commit's hash.
    fn redact_manifest(&self, manifest: &mut Manifest) {
        let Manifest { problems, notes, command, sickness, environment, .. } = manifest;
        let texts = problems.iter_mut().chain(notes).chain(command).chain(sickness).chain(environment.0.values_mut());
        texts.for_each(|text| *text = self.redactor.text(text));
    }
}

/// A file, placed so that at most its last `bytes` are read.
fn last(mut file: &File, bytes: u64) -> io::Result<&File> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes))).map(|_| file)
}

fn keep(writer: &mut bundle::Writer<impl Write + Seek>, name: &str, path: &Path) -> io::Result<u64> {
    io::copy(&mut last(&File::open(path)?, KEPT_BYTES)?, writer.file(name)?)
}
