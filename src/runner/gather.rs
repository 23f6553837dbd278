//! Turns what a command left into a bundle that the server will take, with no secret in it.

use super::execute::{Ending, Executed};
use crate::formats::bundle::{self, OUTPUT};
use crate::formats::secrets::Masker;
use crate::formats::{Fault, Reading, findings_in, omission};
use crate::model::{Manifest, ReadSettings, Report, Status};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

const TAIL_BYTES: u64 = 8192;
/// Of a file that is kept only for people to read, this much of the end.
const KEPT_BYTES: u64 = 16 << 20;

pub struct Gathering<'a> {
    pub masker: &'a Masker,
    pub settings_text: Option<&'a str>,
    pub read: &'a ReadSettings,
    pub probes: &'a [(String, Vec<u8>)],
    pub reports: Vec<PathBuf>,
    /// The command's output is a report too.
    pub with_output: bool,
}

/// A report on its way into the bundle.
struct Entry {
    name: String,
    path: TempPath,
    is_readable: bool,
}

impl Entry {
    /// Adds the file to `reading`, or else the reason why not to the manifest's problems.
    fn read(name: String, path: TempPath, reading: &mut Reading, manifest: &mut Manifest) -> io::Result<Self> {
        let refusal = reading.add(&name, File::open(&path)?).err();
        manifest.problems.extend(refusal.as_ref().map(|error| match error.fault {
            Fault::Unreadable(_) | Fault::UnreadConsole(_) if name == OUTPUT => {
                "no report was found, and the output has no test results".to_owned()
            }
            _ => error.to_string(),
        }));
        Ok(Self { name, path, is_readable: refusal.is_none() })
    }
}

impl Gathering<'_> {
    /// Adds the run's problems to the manifest, and returns the report as the server will read it.
    pub fn write(&self, manifest: &mut Manifest, executed: &Executed, into: &File) -> Result<Report> {
        let output = self.masked(last(&executed.output, u64::MAX)?)?;
        record_ending(manifest, &executed.ending, &output)?;
        let mut reading = Reading::of_run(manifest, self.read)?;
        let mut entries = Vec::new();
        for path in &self.reports {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match File::open(path).and_then(|file| self.masked(file)) {
                Ok(copy) => entries.push(Entry::read(self.masker.text(&name), copy, &mut reading, manifest)?),
                Err(error) => manifest.problems.push(format!("cannot read {name}: {error}")),
            }
        }
        let from_output = self.with_output || !entries.iter().any(|entry| entry.is_readable);
        if from_output {
            let readable = self.readable_output(manifest, executed, &output)?;
            entries.push(Entry::read(OUTPUT.to_owned(), readable, &mut reading, manifest)?);
        }

        // As much of it as the bundle keeps, so that the server finds the same.
        let whole_output = File::open(&output)?;
        let console = (!from_output).then(|| kept_output(&whole_output)).transpose()?;
        let mut report = reading.finish_run(manifest, console)?;
        let any_red = report.counts().matching(Status::is_red) > 0;
        manifest.problems.splice(0..0, executed.ending.problem(any_red));
        let unread_tail = if from_output { None } else { manifest.log_tail.as_deref() };
        manifest.problems.extend(unread_tail.and_then(|tail| omission(tail, &report)));
        if manifest.problems.is_empty() && report.is_complete() {
            manifest.log_tail = None;
        }
        self.masker.mask_manifest(manifest);
        report.problems.splice(0..0, manifest.problems.iter().cloned());

        let settings = self.settings_text.map(|text| self.masker.text(text));
        let mut writer = bundle::Writer::new(BufWriter::new(into), manifest, settings.as_deref())?;
        for (at, Entry { name, path, is_readable }) in entries.iter().enumerate() {
            match is_readable {
                true => io::copy(&mut File::open(path)?, writer.report(name)?)?,
                false if at < 20 => keep(&mut writer, &format!("unread/{at}/{name}"), path)?,
                false => 0,
            };
        }
        if !from_output {
            io::copy(&mut kept_output(&whole_output)?, writer.file(OUTPUT)?)?;
        }
        for (name, text) in self.probes {
            self.masker.copy_file(&text[..], writer.file(&format!("probes/{name}"))?)?.whole()?;
        }
        writer.finish()?.flush().context("cannot write the bundle")?;
        Ok(report)
    }

    /// Both streams, since FAIL may go to either, unless the one spoils a report on the other.
    fn readable_output(&self, manifest: &Manifest, executed: &Executed, output: &Path) -> Result<TempPath> {
        let quality = |path: &Path| -> Option<(usize, usize, bool)> {
            let mut reading = Reading::of_run(manifest, self.read).ok()?;
            reading.add(OUTPUT, File::open(path).ok()?).ok()?;
            let report = reading.finish().ok()?;
            Some((report.counts().matching(Status::is_red), report.len(), report.is_complete()))
        };
        let stdout = self.masked(last(&executed.stdout, u64::MAX)?)?;
        let alone = stdout.metadata()?.len() == output.metadata()?.len();
        Ok(if alone || quality(&stdout) > quality(output) { stdout } else { self.masked(File::open(output)?)? })
    }

    fn masked(&self, file: impl Read) -> io::Result<TempPath> {
        let mut copy = BufWriter::new(NamedTempFile::new()?);
        self.masker.copy_file(file, &mut copy)?.whole()?;
        Ok(copy.into_inner()?.into_temp_path())
    }
}

fn record_ending(manifest: &mut Manifest, ending: &Ending, output: &Path) -> io::Result<()> {
    match ending {
        Ending::Exited(0) | Ending::Cancelled | Ending::NotStarted(_) | Ending::BuildFailed(_) => {}
        Ending::Exited(code) => manifest.exit_code = Some(*code),
        Ending::TimedOut(limit) => manifest.timed_out_after = Some(limit.as_secs_f64()),
    }
    manifest.log_tail = Some(tail(&File::open(output)?)?).filter(|tail| !tail.is_empty());
    Ok(())
}

/// The end of a command's output.
pub fn tail(output: &File) -> io::Result<String> {
    let mut tail = Vec::new();
    last(output, TAIL_BYTES)?.read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).trim().to_owned())
}

/// A file, placed so that at most its last `bytes` are read.
fn last(mut file: &File, bytes: u64) -> io::Result<&File> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes))).map(|_| file)
}

/// The end of the output, after any sanitizer's reports from the part that is left out.
fn kept_output(file: &File) -> io::Result<impl Read> {
    let left_out = file.metadata()?.len().saturating_sub(KEPT_BYTES);
    let findings = findings_in(last(file, u64::MAX)?.take(left_out));
    let reports = if findings.is_empty() { String::new() } else { findings.text() + "\n\n" };
    Ok(io::Cursor::new(reports).chain(last(file, KEPT_BYTES)?))
}

fn keep(writer: &mut bundle::Writer<impl Write + Seek>, name: &str, path: &Path) -> io::Result<u64> {
    io::copy(&mut last(&File::open(path)?, KEPT_BYTES)?, writer.file(name)?)
}
