//! Finds secrets by what they are, and masks them. Actions' own masking never sees a report.

mod shapes;
#[cfg(test)]
mod tests;
mod upload;
mod variables;

use super::unzip;
use crate::model::Manifest;
use aho_corasick::AhoCorasick;
use encoding_rs_io::DecodeReaderBytesBuilder;
use shapes::SHAPES;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::ops::Range;
use variables::Secret;
pub use variables::{Rules, is_secret_name};

const MASK: &[u8] = b"***";
/// So much of a random value is masked wherever it stands.
const PIECE: usize = 12;
/// The ends of any secret are masked beside an ellipsis, from this length.
const SHORTEST_END: usize = 5;
const LONGEST_END: usize = 64;
/// No secret of a known shape is longer.
const LONGEST_SHAPE: usize = 16 << 10;
const READ_AT_ONCE: u64 = 256 << 10;

/// By default it knows no variables, as on a server.
#[derive(Default)]
pub struct Masker {
    values: Option<AhoCorasick>,
}

/// How a copy went.
pub struct Copied {
    has_masked: bool,
    /// What ended the input early. All before it is copied.
    damage: Option<io::Error>,
}

impl Copied {
    pub fn whole(self) -> io::Result<()> {
        self.damage.map_or(Ok(()), Err)
    }
}

/// A secret in some text.
struct Found {
    /// Where the text that gave it away starts.
    context: usize,
    secret: Range<usize>,
}

/// The ways in which a report may have written a value.
fn spellings(value: &str) -> Vec<Vec<u8>> {
    let json = serde_json::Value::from(value).to_string();
    let (json, doubled) = (&json[1..json.len() - 1], value.replace('\\', r"\\"));
    let escape = |unit: u16| if unit < 128 { char::from(unit as u8).to_string() } else { format!(r"\u{unit:04x}") };
    let ascii_json = String::from_iter(json.encode_utf16().map(escape));
    let quoted = [value, json, &ascii_json, &json.replace('/', r"\/"), &doubled, &doubled.replace('\'', r"\'")]
        .map(str::to_owned);
    let in_xml = |text: &String| {
        let xml = quick_xml::escape::escape(text);
        let partly = [quick_xml::escape::partial_escape(text), quick_xml::escape::minimal_escape(text)];
        let apostrophes = ["&apos;", "'", "&#x27;", "&#39;"].map(|apostrophe| xml.replace("&apos;", apostrophe));
        Vec::from_iter(partly.map(Cow::into_owned).into_iter().chain(apostrophes).chain([text.clone()]))
    };
    let in_url = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let wide = value.encode_utf16().flat_map(u16::to_le_bytes).collect();
    quoted.iter().flat_map(in_xml).chain([in_url]).map(String::into_bytes).chain([wide]).collect()
}

/// The secret, and what a message that cuts it short may leave.
fn traces(Secret { text, random_parts }: &Secret) -> Vec<Vec<u8>> {
    let mut traces = spellings(text);
    traces.extend(random_parts.iter().flat_map(|part| part.as_bytes().windows(PIECE)).map(<[u8]>::to_vec));
    for (length, ellipsis) in
        (SHORTEST_END..text.len().min(LONGEST_END)).flat_map(|length| ["...", "…"].map(|dots| (length, dots)))
    {
        let ends = [
            text.get(..length).map(|start| [start, ellipsis]),
            text.get(text.len() - length..).map(|end| [ellipsis, end]),
        ];
        // XML's and JSON's own characters are never part of a trace as they stand.
        let plain =
            ends.into_iter().flatten().map(|end| end.concat()).filter(|end| !end.contains(['"', '<', '>', '&', '\\']));
        traces.extend(plain.map(String::into_bytes));
    }
    traces
}

impl Masker {
    pub fn of_variables(variables: impl Iterator<Item = (String, String)>, rules: &Rules<'_>) -> anyhow::Result<Self> {
        let secrets = variables.flat_map(|(name, value)| rules.secrets_of(&name, &value));
        let traces = BTreeSet::from_iter(secrets.flat_map(|secret| traces(&secret)));
        Ok(Self { values: (!traces.is_empty()).then(|| AhoCorasick::new(traces)).transpose()? })
    }

    /// In order, with those that overlap joined.
    fn find(&self, text: &[u8]) -> Vec<Found> {
        let values = self.values.iter().flat_map(|values| values.find_overlapping_iter(text));
        let mut all = Vec::from_iter(values.map(|found| Found { context: found.start(), secret: found.range() }));
        for groups in SHAPES.iter().flat_map(|shape| shape.captures_iter(text)) {
            let (whole, secret) = (groups.get_match(), groups.iter().flatten().last());
            // `docker://cuda:12.4@sha256:…` has a tag where other URLs have a password.
            let is_image = text[whole.end()..].starts_with(b"sha256:");
            let secret = secret.filter(|secret| secret.as_bytes() != MASK && !is_image);
            all.extend(secret.map(|secret| Found { context: whole.start(), secret: secret.range() }));
        }
        all.sort_unstable_by_key(|found| found.secret.start);
        all.dedup_by(|next, found| {
            let overlaps = next.secret.start < found.secret.end;
            if overlaps {
                (found.context, found.secret.end) =
                    (found.context.min(next.context), found.secret.end.max(next.secret.end));
            }
            overlaps
        });
        all
    }

    /// Copies bytes with each secret masked.
    fn copy(&self, mut from: impl Read, to: &mut impl Write) -> io::Result<Copied> {
        let longest = self.values.as_ref().map_or(0, AhoCorasick::max_pattern_len).max(LONGEST_SHAPE);
        let (mut held, mut has_masked) = (Vec::new(), false);
        loop {
            let read = from.by_ref().take(READ_AT_ONCE).read_to_end(&mut held);
            let has_ended = !read.as_ref().is_ok_and(|count| *count as u64 == READ_AT_ONCE);
            // A secret that starts after this may go on in the next piece.
            let safe = if has_ended { held.len() } else { held.len().saturating_sub(longest) };
            let (found, mut done) = (self.find(&held), 0);
            let count = found.iter().rposition(|found| found.context < safe).map_or(0, |last| last + 1);
            for Found { secret, .. } in &found[..count] {
                to.write_all(&held[done..secret.start])?;
                to.write_all(MASK)?;
                (done, has_masked) = (secret.end, true);
            }
            to.write_all(&held[done..safe.max(done)])?;
            held.drain(..safe.max(done));
            if has_ended {
                return Ok(Copied { has_masked, damage: read.err() });
            }
        }
    }

    /// Copies a file as its readers see it: unzipped, and UTF-16 as UTF-8.
    pub fn copy_file(&self, file: impl Read, to: &mut impl Write) -> io::Result<Copied> {
        self.copy(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(unzip(file).1), to)
    }

    pub fn text(&self, text: &str) -> String {
        let mut masked = Vec::new();
        self.copy(text.as_bytes(), &mut masked).expect("memory does not fail");
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Not the commit or the lane, which say where the run belongs.
    pub fn mask_manifest(&self, manifest: &mut Manifest) {
        let Manifest {
            problems,
            notes,
            lit_variables,
            command,
            build,
            reports,
            health_failure,
            log_tail,
            environment,
            ..
        } = manifest;
        let lists = [problems, notes, reports, lit_variables].into_iter().flatten();
        let others = [command, build, health_failure, log_tail].into_iter().flatten();
        lists.chain(others).chain(environment.0.values_mut()).for_each(|text| *text = self.text(text));
    }
}
