//! A bundle: the zip of one run's raw reports, probe output, manifest and settings file.

use super::input::{Budget, Input};
use super::{ReadError, Reading};
use crate::model::limits::{self, Limit};
use crate::model::{Manifest, Report, Settings};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

pub(super) const MANIFEST: &str = "manifest.json";
const SETTINGS: &str = "kernelwatch.toml";
const REPORTS: &str = "reports/";
pub(super) const TRIALS: &str = "trials/";
/// The command's output. Where it was read as a report, it is among those instead.
pub const OUTPUT: &str = "output.log";

/// A bundle or a raw report, read.
#[derive(Clone)]
pub struct Upload {
    pub manifest: Manifest,
    pub settings_file: SettingsFile,
    pub settings: Settings,
    pub report: Report,
    pub reports_hash: Sha256,
}

impl Upload {
    /// Equal for uploads that say the same, however they were packed.
    pub fn digest(&self) -> String {
        let (m, mut hash) = (&self.manifest, self.reports_hash.clone());
        let lane = (&m.suite, &m.device, m.variant.as_deref().unwrap_or_default());
        let code_and_environment = (&m.commit, &m.branch, m.control, m.pr, &m.base, &m.environment);
        let turn = (m.attempt.unwrap_or(1), m.shard, m.started, m.workflow_run, m.job);
        let outcome = (&m.problems, &m.health_failure, m.filtered, &m.format, self.settings_file.text());
        m.trial_of.iter().for_each(|run| hash.update(run.to_string()));
        hash.update(serde_json::json!([lane, code_and_environment, turn, outcome]).to_string());
        hex::encode(hash.finalize())
    }
}

/// What an upload says of the repository's settings file.
#[derive(Clone)]
pub enum SettingsFile {
    /// Empty from a checkout that has none.
    Text(String),
    NotInBundle,
    /// A raw report has no way to carry it.
    Unknown,
}

impl SettingsFile {
    fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::NotInBundle | Self::Unknown => "",
        }
    }
}

pub fn is_bundle(file: &mut (impl Read + Seek)) -> io::Result<bool> {
    let mut magic = Vec::new();
    file.rewind()?;
    file.take(2).read_to_end(&mut magic)?;
    file.rewind()?;
    Ok(magic == b"PK")
}

/// A settings file or manifest as text.
pub fn read_text(name: &str, file: impl Read) -> Result<String, ReadError> {
    let (budget, mut bytes) = (Budget::default(), Vec::new());
    let mut input = Input::new(file, &budget);
    let read = input.by_ref().take(limits::METADATA_BYTES + 1).read_to_end(&mut bytes);
    match (read, input.stop) {
        (Err(error), _) | (_, Some(super::input::Stop::Damaged(error))) => Err(ReadError::unreadable(name, error)),
        _ if bytes.len() as u64 > limits::METADATA_BYTES => Err(ReadError::new(name, Limit::Metadata)),
        _ => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

pub struct Writer<W: Write + Seek> {
    zip: ZipWriter<W>,
    reports: usize,
}

impl<W: Write + Seek> Writer<W> {
    pub fn new(file: W, manifest: &Manifest, settings: Option<&str>) -> io::Result<Self> {
        let mut writer = Self { zip: ZipWriter::new(file), reports: 0 };
        serde_json::to_writer_pretty(writer.file(MANIFEST)?, manifest)?;
        if let Some(text) = settings {
            writer.file(SETTINGS)?.write_all(text.as_bytes())?;
        }
        Ok(writer)
    }

    /// Starts a report. Each has its own folder, since two can have one name.
    pub fn report(&mut self, name: &str) -> io::Result<&mut impl Write> {
        self.reports += 1;
        self.file(&format!("{REPORTS}{}/{name}", self.reports))
    }

    /// Starts a file that is kept for people to read.
    pub fn file(&mut self, path: &str) -> io::Result<&mut ZipWriter<W>> {
        self.zip.start_file(path, SimpleFileOptions::default().compression_level(Some(2)))?;
        Ok(&mut self.zip)
    }

    pub fn finish(self) -> io::Result<W> {
        Ok(self.zip.finish()?)
    }
}

fn open<R: Read + Seek>(name: &str, file: R) -> Result<ZipArchive<R>, ReadError> {
    let zip =
        ZipArchive::new(file).map_err(|error| ReadError::unreadable(name, format!("not a whole zip file: {error}")))?;
    // The manifest, the settings and the probes' output come on top of the reports.
    if zip.len() > limits::FILES + 200 {
        return Err(ReadError::new(name, Limit::Files));
    }
    if zip.decompressed_size().is_some_and(|size| size > u128::from(limits::UNPACKED_BYTES)) {
        return Err(ReadError::new(name, Limit::UnpackedBytes));
    }
    Ok(zip)
}

fn manifest_in<R: Read + Seek>(name: &str, zip: &mut ZipArchive<R>) -> Result<Manifest, ReadError> {
    let absent =
        |_| ReadError::unreadable(name, "a zip with no manifest.json is not a bundle; send the reports themselves");
    let text = read_text(MANIFEST, zip.by_name(MANIFEST).map_err(absent)?)?;
    serde_json::from_str(&text).map_err(|error| ReadError::unreadable(MANIFEST, error))
}

pub fn manifest(name: &str, file: impl Read + Seek) -> Result<Manifest, ReadError> {
    manifest_in(name, &mut open(name, file)?)
}

/// The bundles in an Actions artifact, which is a zip of them or else one itself. Together they may have `most` bytes.
pub fn in_artifact(name: &str, mut file: File, most: u64) -> Result<Vec<File>, ReadError> {
    let mut zip = open(name, &mut file)?;
    if zip.by_name(MANIFEST).is_ok() {
        return Ok(vec![file]);
    }
    inner_bundles(name, &mut zip, "", most)
}

/// The trials in a bundle, which are bundles themselves. A raw report has none.
pub fn trials(name: &str, file: &mut File) -> Result<Vec<File>, ReadError> {
    match is_bundle(file).map_err(|error| ReadError::unreadable(name, error))? {
        true => inner_bundles(name, &mut open(name, file)?, TRIALS, limits::TRIAL_BYTES),
        false => Ok(Vec::new()),
    }
}

/// Copies a bundle, and adds trials to it.
pub fn with_trials(bundle: File, trials: &[impl AsRef<std::path::Path>], into: impl Write + Seek) -> io::Result<()> {
    let mut writer = Writer { zip: ZipWriter::new(into), reports: 0 };
    writer.zip.merge_archive(ZipArchive::new(bundle)?)?;
    for (number, trial) in (1..).zip(trials) {
        io::copy(&mut File::open(trial)?, writer.file(&format!("{TRIALS}{number}.zip"))?)?;
    }
    writer.finish().map(drop)
}

fn inner_bundles<R: Read + Seek>(
    name: &str,
    zip: &mut ZipArchive<R>,
    folder: &str,
    most: u64,
) -> Result<Vec<File>, ReadError> {
    let (mut bundles, mut left) = (Vec::new(), most);
    for index in 0..zip.len() {
        let entry = zip.by_index(index).map_err(|error| ReadError::unreadable(name, error))?;
        if entry.name_raw().starts_with(folder.as_bytes()) && entry.name_raw().ends_with(b".zip") {
            let copy = |mut into: File| io::copy(&mut entry.take(left + 1), &mut into).map(|size| (into, size));
            let (bundle, size) =
                tempfile::tempfile().and_then(copy).map_err(|error| ReadError::unreadable(name, error))?;
            let over = || ReadError::unreadable(name, format!("over the limit of 100 bundles and {} MiB", most >> 20));
            if size > left || bundles.len() >= limits::INNER_TRIALS {
                return Err(over());
            }
            left -= size;
            bundles.push(bundle);
        }
    }
    Ok(bundles)
}

/// Copies a bundle with another manifest.
pub fn with_manifest(
    name: &str,
    file: impl Read + Seek,
    manifest: &Manifest,
    into: impl Write + Seek,
) -> Result<(), ReadError> {
    let mut zip = open(name, file)?;
    let copy = || -> io::Result<()> {
        let mut writer = Writer::new(into, manifest, None)?;
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index)?;
            if entry.name_raw() != MANIFEST.as_bytes() {
                writer.zip.raw_copy_file(entry)?;
            }
        }
        writer.finish().map(drop)
    };
    copy().map_err(|error| ReadError::unreadable(name, error))
}

/// Copies a bundle, with other files for the entries at some indexes. Each has its path.
pub(super) fn with_entries<R: Read + Seek>(
    zip: &mut ZipArchive<R>,
    mut others: BTreeMap<usize, (String, File)>,
    into: impl Write + Seek,
) -> io::Result<()> {
    let mut writer = Writer { zip: ZipWriter::new(into), reports: 0 };
    for index in 0..zip.len() {
        match others.remove(&index) {
            Some((path, mut file)) => _ = io::copy(&mut file, writer.file(&path)?)?,
            None => writer.zip.raw_copy_file(zip.by_index_raw(index)?)?,
        }
    }
    writer.finish().map(drop)
}

/// Reads a bundle, or a raw report with an empty manifest. `amend` has the last word on the manifest.
pub fn read<E: From<ReadError>>(
    name: &str,
    mut file: impl Read + Seek,
    amend: impl FnOnce(&mut Manifest) -> Result<(), E>,
) -> Result<Upload, E> {
    let broken = |error: io::Error| ReadError::unreadable(name, error);
    if !is_bundle(&mut file).map_err(broken)? {
        let mut manifest = Manifest::default();
        amend(&mut manifest)?;
        let size = file.seek(io::SeekFrom::End(0)).and_then(|size| file.rewind().map(|()| size)).map_err(broken)?;
        Budget::default().weigh(&mut file, size).map_err(|limit| ReadError::new(name, limit))?;
        file.rewind().map_err(broken)?;
        let mut upload = Gathering::new(manifest, SettingsFile::Unknown)?;
        upload.add(name, file)?;
        return Ok(upload.finish(None::<&[u8]>)?);
    }
    let mut zip = open(name, file)?;
    let mut manifest = manifest_in(name, &mut zip)?;
    amend(&mut manifest)?;
    let settings = zip.by_name(SETTINGS).ok().map(|file| read_text(SETTINGS, file)).transpose()?;
    let mut upload = Gathering::new(manifest, settings.map_or(SettingsFile::NotInBundle, SettingsFile::Text))?;
    let budget = Budget::default();
    each_report(name, &mut zip, |name, file, size| {
        budget.weigh(file, size).map_err(|limit| ReadError::new(name, limit))
    })?;
    each_report(name, &mut zip, |name, file, _| upload.add(name, file))?;
    Ok(upload.finish(zip.by_name(OUTPUT).ok())?)
}

fn each_report<R: Read + Seek>(
    bundle: &str,
    zip: &mut ZipArchive<R>,
    mut visit: impl FnMut(&str, &mut dyn Read, u64) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    for index in 0..zip.len() {
        let mut file = zip.by_index(index).map_err(|error| ReadError::unreadable(bundle, error))?;
        let (path, size) = (String::from_utf8_lossy(file.name_raw()).into_owned(), file.size());
        if let Some(inner) = path.strip_prefix(REPORTS)
            && file.is_file()
        {
            visit(inner.split_once('/').map_or(inner, |(_, name)| name), &mut file, size)?;
        }
    }
    Ok(())
}

struct Gathering {
    manifest: Manifest,
    settings_file: SettingsFile,
    settings: Settings,
    reading: Reading,
    hash: Sha256,
}

impl Gathering {
    fn new(manifest: Manifest, settings_file: SettingsFile) -> Result<Self, ReadError> {
        let settings = Settings::parse(settings_file.text());
        let read = settings.read.clone().unwrap_or_default();
        let reading = Reading::of_run(&manifest, &read)?;
        Ok(Self { manifest, settings_file, settings, reading, hash: Sha256::new() })
    }

    fn add(&mut self, name: &str, file: impl Read) -> Result<(), ReadError> {
        self.reading.add(name, Hashed(file, &mut self.hash))
    }

    fn finish(mut self, console: Option<impl Read>) -> Result<Upload, ReadError> {
        let mut report = self.reading.finish_run(&self.manifest, console)?;
        let m = &self.manifest;
        report.filtered |= m.filtered;
        m.problems.iter().for_each(|problem| report.problem(problem));
        // Some formats take a test's id from the file's name.
        report.devices.values().filter(|cases| !cases.is_empty()).for_each(|cases| self.hash.update(cases.id(0)));
        Ok(Upload {
            manifest: self.manifest,
            settings_file: self.settings_file,
            settings: self.settings,
            report,
            reports_hash: self.hash,
        })
    }
}

struct Hashed<'a, R>(R, &'a mut Sha256);

impl<R: Read> Read for Hashed<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(into)?;
        self.1.update(&into[..count]);
        Ok(count)
    }
}
