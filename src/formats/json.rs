//! JSON as Python writes it, streamed: `NaN`, lone surrogates and strings of any length are mended
//! before serde sees them.

use super::Fault;
use super::input::Input;
use crate::model::Report;
use crate::model::text::Excerpt;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::marker::PhantomData;

/// More than a message keeps, because a test's output can hold its subtests.
const STRING_ENDS: usize = 1 << 20;

/// As Python and C write them.
const NON_FINITE: [&str; 8] = ["NaN", "-NaN", "Infinity", "-Infinity", "nan", "-nan", "inf", "-inf"];

struct Mended<'i, 'a> {
    input: &'i mut Input<'a>,
    ready: Cursor<Vec<u8>>,
}

impl Mended<'_, '_> {
    fn advance(&mut self) -> io::Result<()> {
        let mut out = std::mem::take(&mut self.ready).into_inner();
        out.clear();
        let ahead = self.input.peek(16);
        if let Some(word) = NON_FINITE.iter().find(|word| ahead.starts_with(word.as_bytes())) {
            self.input.consume(word.len());
            out.extend(b"null");
        } else if ahead.starts_with(b"\"") {
            self.input.consume(1);
            let (text, closed) = self.string();
            serde_json::to_writer(&mut out, &text)?;
            out.truncate(out.len() - usize::from(!closed));
        } else {
            let length =
                ahead.iter().skip(1).position(|byte| b"\"NIni-".contains(byte)).map_or(ahead.len(), |at| at + 1);
            out.extend(&ahead[..length]);
            self.input.consume(length);
        }
        self.ready = Cursor::new(out);
        Ok(())
    }

    /// The string, and whether it had its closing quote.
    fn string(&mut self) -> (String, bool) {
        let mut text = Excerpt::keeping(STRING_ENDS);
        loop {
            let ahead = self.input.peek(12);
            let length = match ahead {
                [] | [b'\\'] => return (text.finish(), false),
                [b'"', ..] => {
                    self.input.consume(1);
                    return (text.finish(), true);
                }
                [b'\\', ..] => {
                    // A surrogate pair, one code unit, or a short escape; what is none of these is kept as written.
                    let lengths: &[usize] = if ahead[1] == b'u' { &[6, 12] } else { &[2] };
                    let decode = |length: &usize| {
                        Some((
                            serde_json::from_slice::<String>(&[b"\"", ahead.get(..*length)?, b"\""].concat()).ok()?,
                            *length,
                        ))
                    };
                    let (decoded, length) = lengths.iter().find_map(decode).unwrap_or(("\\".to_owned(), 1));
                    text.push(decoded);
                    length
                }
                _ => {
                    let length = memchr::memchr2(b'"', b'\\', ahead).unwrap_or(ahead.len());
                    text.push(&ahead[..length]);
                    length
                }
            };
            self.input.consume(length);
        }
    }
}

impl Read for Mended<'_, '_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ready.fill_buf()?.is_empty() {
            self.advance()?;
        }
        self.ready.read(into)
    }
}

fn stream(input: &mut Input<'_>) -> serde_json::Deserializer<impl serde_json::de::Read<'static>> {
    serde_json::Deserializer::from_reader(BufReader::new(Mended { input, ready: Cursor::default() }))
}

type Take<'t, T> = &'t mut dyn FnMut(String, T) -> Result<(), Fault>;

/// Hands over the elements of a list, or the entries of a map, one at a time.
struct Each<'t, T> {
    /// The field of the outermost object that holds them.
    under: Option<&'static str>,
    take: Take<'t, T>,
    fault: &'t mut Option<Fault>,
    element: PhantomData<T>,
}

impl<T> Each<'_, T> {
    fn give<E: de::Error>(&mut self, key: String, value: T) -> Result<(), E> {
        (self.take)(key, value).map_err(|fault| E::custom(self.fault.insert(fault)))
    }
}

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for &mut Each<'_, T> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for &mut Each<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list or a map of tests")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(value) = list.next_element()? {
            self.give(String::new(), value)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let under = self.under.take();
        while let Some(key) = map.next_key::<String>()? {
            match under {
                None => self.give(key, map.next_value()?)?,
                Some(field) if field == key => map.next_value_seed(&mut *self)?,
                Some(_) => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

fn problem(error: &serde_json::Error, input: &Input<'_>) -> String {
    match error.is_eof() {
        true => "the file is cut short, before its closing brace".to_owned(),
        // Mending moves columns, and so only the line is given.
        false => format!(
            "the JSON is ill-formed near line {}: {}",
            input.line(),
            error.to_string().split(" at line ").next().unwrap_or_default()
        ),
    }
}

/// Reads the tests in one document. Each comes with its key, if it is in a map.
pub fn each<T: DeserializeOwned>(
    input: &mut Input<'_>,
    under: Option<&'static str>,
    mut take: impl FnMut(String, T, &mut Report) -> Result<(), Fault>,
) -> Result<Report, Fault> {
    let (mut report, mut fault) = (Report::default(), None);
    let read = {
        let mut json = stream(input);
        let mut each = Each {
            under,
            take: &mut |key, value| take(key, value, &mut report),
            fault: &mut fault,
            element: PhantomData,
        };
        each.deserialize(&mut json).and_then(|()| json.end())
    };
    report.problems.extend(read.err().map(|error| problem(&error, input)));
    fault.map_or(Ok(report), Err)
}

/// Reads one document after another.
pub fn each_document<T: DeserializeOwned>(
    input: &mut Input<'_>,
    mut take: impl FnMut(T, &mut Report) -> Result<(), Fault>,
) -> Result<Report, Fault> {
    let (mut report, mut failed) = (Report::default(), None);
    for document in stream(input).into_iter() {
        match document {
            Ok(value) => take(value, &mut report)?,
            Err(error) => {
                failed = Some(error);
                break;
            }
        }
    }
    report.problems.extend(failed.map(|error| problem(&error, input)));
    Ok(report)
}
