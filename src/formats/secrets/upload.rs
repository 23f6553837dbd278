//! Masks a whole upload: a raw report, or each file in a bundle.

use super::Masker;
use crate::formats::bundle::{self, MANIFEST, TRIALS};
use crate::formats::{Budget, ReadError};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use zip::ZipArchive;

/// Keeps nothing, and refuses more than an upload may unpack to.
struct Scales<'a>(&'a Budget);

impl Write for Scales<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.spend(bytes.len() as u64).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn temporary(write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<File> {
    let mut file = BufWriter::new(tempfile::tempfile()?);
    write(&mut file)?;
    let mut file = file.into_inner()?;
    file.rewind().map(|()| file)
}

impl Masker {
    /// A masked copy, or `None` for an upload with no secret, which stays as it is to the byte.
    pub fn upload(&self, name: &str, file: &mut File) -> Result<Option<File>, ReadError> {
        let mut masked = || match bundle::is_bundle(file)? {
            true => self.bundle(file, Some(TRIALS)),
            false if self.has_secret(&*file, &Budget::default())? => {
                file.rewind().and_then(|()| self.file(&*file)).map(Some)
            }
            false => Ok(None),
        };
        masked().map_err(|error| ReadError::unreadable(name, error))
    }

    fn has_secret(&self, file: impl Read, budget: &Budget) -> io::Result<bool> {
        Ok(self.copy_file(file, &mut Scales(budget))?.has_masked)
    }

    fn file(&self, file: impl Read) -> io::Result<File> {
        temporary(|copy| self.copy_file(file, copy)?.whole())
    }

    /// The entries under `inner` are bundles themselves.
    fn bundle(&self, file: &File, inner: Option<&str>) -> io::Result<Option<File>> {
        let (mut zip, budget, mut masked) = (ZipArchive::new(file)?, Budget::default(), BTreeMap::new());
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index)?;
            let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
            let copy = if path == MANIFEST {
                self.manifest(entry)?
            } else if inner.is_some_and(|inner| path.starts_with(inner)) && path.ends_with(".zip") {
                self.bundle(&temporary(|copy| io::copy(&mut entry, copy).map(drop))?, None)?
            } else {
                let has_secret = self.has_secret(entry, &budget)?;
                has_secret.then(|| self.file(zip.by_index(index)?)).transpose()?
            };
            masked.extend(copy.map(|copy| (index, (path, copy))));
        }
        (!masked.is_empty()).then(|| temporary(|into| bundle::with_entries(&mut zip, masked, into))).transpose()
    }

    fn manifest(&self, entry: impl Read) -> io::Result<Option<File>> {
        let text = bundle::read_text(MANIFEST, entry).map_err(io::Error::other)?;
        let mut manifest = serde_json::from_str(&text)?;
        let before = serde_json::to_vec_pretty(&manifest)?;
        self.mask_manifest(&mut manifest);
        let after = serde_json::to_vec_pretty(&manifest)?;
        (after != before).then(|| temporary(|copy| copy.write_all(&after))).transpose()
    }
}
