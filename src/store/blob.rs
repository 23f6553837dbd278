//! Compressed values.

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cell::RefCell;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe;

thread_local! {
    // Making a context costs more than unpacking a small blob.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// `bytes` as one zstd frame with a checksum.
pub fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|zstd| {
        zstd.set_compression_level(1)?;
        zstd.include_checksum(true)?;
        let mut packed = zstd.compress(bytes)?;
        packed.shrink_to_fit();
        Ok(packed)
    })
}

/// How many bytes `compress` was given, if the blob tells.
pub fn size(blob: &[u8]) -> Option<usize> {
    zstd_safe::get_frame_content_size(blob).ok().flatten().filter(|size| *size < 1 << 32).map(|size| size as usize)
}

/// The bytes that `compress` was given, or an error if the blob is damaged.
pub fn decompress(blob: &[u8]) -> Result<Vec<u8>> {
    let size = size(blob).context("a stored value is damaged")?;
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(blob, size)).context("a stored value is damaged")
}

/// `value` as compressed JSON.
pub fn from_value(value: &impl Serialize) -> Result<Vec<u8>> {
    compress(&serde_json::to_vec(value)?)
}

/// The value that `from_value` was given.
pub fn to_value<T: DeserializeOwned>(blob: &[u8]) -> Result<T> {
    Ok(serde_json::from_slice(&decompress(blob)?)?)
}
