//! How much one upload may hold.

pub const CASES: usize = 5_000_000;
pub const FILES: usize = 10_000;
pub const UNPACKED_BYTES: u64 = 2 << 30;
pub const XML_DEPTH: usize = 64;
pub const TEST_ID_BYTES: usize = 4096;
/// Start tags and manifests are held whole, unlike text.
pub const XML_TAG_BYTES: u64 = 32 << 20;
pub const METADATA_BYTES: u64 = 1 << 20;
/// Of one run.
pub const TRIALS: usize = 500;
/// Of the trials inside a bundle.
pub const INNER_TRIALS: usize = 100;
pub const TRIAL_BYTES: u64 = 128 << 20;
/// Of their results, which are all held until the bundle is stored.
pub const TRIAL_RESULT_BYTES: usize = 512 << 20;
pub const DEVICES: usize = 256;
/// Of one run's messages. Later ones are condensed.
pub const WHOLE_MESSAGE_BYTES: usize = 32 << 20;
/// Of what one run's failing tests printed. Later ones keep none.
pub const OUTPUT_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("over the limit of 5 million cases")]
    Cases,
    #[error("over the limit of 10,000 files")]
    Files,
    #[error("over the limit of 2 GiB unpacked")]
    UnpackedBytes,
    #[error("over the limit of XML depth 64")]
    XmlDepth,
    #[error("a test id is over the limit of 4 KiB")]
    TestId,
    #[error("an XML tag is over the limit of 32 MiB")]
    XmlTag,
    #[error("over the limit of 1 MiB for a manifest or settings file")]
    Metadata,
    #[error("its trials are over the limit of 512 MiB of results")]
    TrialResults,
    #[error("over the limit of 256 devices")]
    Devices,
}
