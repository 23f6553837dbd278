//! One streaming pass over XML as harnesses write it, ill-formed text included.

use super::Fault;
use super::input::Input;
use crate::model::limits::{self, Limit};
use crate::model::text::Excerpt;
use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use std::borrow::Cow;
use std::io::BufRead;

pub trait Visitor {
    fn open(&mut self, name: &str, attributes: &Attributes<'_>) -> Result<(), Fault>;
    fn close(&mut self) -> Result<(), Fault>;
    /// Takes whole elements from the start of `ahead`, if it has a quicker way. Returns how many bytes they had.
    fn take_elements(&mut self, _ahead: &[u8]) -> Result<usize, Fault> {
        Ok(0)
    }
    /// Where text at this point goes, if it is wanted.
    fn text(&mut self) -> Option<&mut Excerpt>;
}

/// An element's attributes, unescaped.
#[derive(Default)]
pub struct Attributes<'a>(Vec<(&'a str, Cow<'a, str>)>);

impl<'a> Attributes<'a> {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn push(&mut self, key: &'a str, value: &'a str) {
        self.0.push((key, value.into()));
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| value.as_ref())
    }

    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| *name)
    }
}

/// Visits every element. Returns why the document did not reach its end, if it did not.
pub fn walk(input: &mut Input<'_>, visitor: &mut impl Visitor) -> Result<Option<String>, Fault> {
    let mut reader = Reader::from_reader(input);
    let (mut buffer, mut depth) = (Vec::new(), 0_usize);
    loop {
        // quick-xml holds each event whole, so text, which can be a gigabyte of log, never reaches it.
        if !take_text(reader.get_mut(), visitor.text()) {
            return Ok(Some("the file is cut short, inside CDATA".to_owned()));
        }
        let taken = visitor.take_elements(reader.get_mut().peek(1))?;
        if taken > 0 {
            reader.get_mut().consume(taken);
            continue;
        }
        buffer.clear();
        reader.get_mut().allowance = limits::XML_TAG_BYTES;
        let event = reader.read_event_into(&mut buffer);
        reader.get_mut().allowance = u64::MAX;
        let broken = match event {
            Ok(Event::Start(_) | Event::Empty(_)) if depth == limits::XML_DEPTH => return Err(Limit::XmlDepth.into()),
            Ok(ref event @ (Event::Start(ref tag) | Event::Empty(ref tag))) => match attributes(tag) {
                Ok(attributes) => {
                    visitor.open(tag.local_name().into_inner(), &attributes)?;
                    match event {
                        Event::Start(_) => depth += 1,
                        _ => visitor.close()?,
                    }
                    continue;
                }
                Err(error) => error.to_string(),
            },
            Ok(Event::End(_)) => {
                depth = depth.saturating_sub(1);
                visitor.close()?;
                continue;
            }
            Ok(Event::Eof) => {
                return Ok((depth > 0).then(|| "the file is cut short, before its closing tag".to_owned()));
            }
            Ok(_) => continue,
            Err(error) => error.to_string(),
        };
        let input = reader.get_mut();
        let what =
            if input.peek(1).is_empty() { "the file is cut short or ill-formed" } else { "the XML is ill-formed" };
        return Ok(Some(format!("{what} at line {}: {broken}", input.line())));
    }
}

fn attributes<'a>(tag: &'a BytesStart<'_>) -> Result<Attributes<'a>, quick_xml::Error> {
    let mut pairs = Vec::with_capacity(8);
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute?;
        let mut value = attribute.value;
        if memchr::memchr(b'&', value.as_bytes()).is_some() {
            let mut plain = Vec::with_capacity(value.len());
            unescape(value.as_bytes(), &mut |piece| plain.extend_from_slice(piece));
            value = String::from_utf8_lossy(&plain).into_owned().into();
        }
        pairs.push((attribute.key.into_inner(), value));
    }
    Ok(Attributes(pairs))
}

const LONGEST_ENTITY: usize = 40;
const CDATA: &[u8] = b"<![CDATA[";

/// Consumes text and CDATA up to the next tag. False when the input ends inside CDATA.
fn take_text(input: &mut Input<'_>, mut into: Option<&mut Excerpt>) -> bool {
    loop {
        let ahead = input.peek(2 * LONGEST_ENTITY);
        if ahead.starts_with(CDATA) {
            input.consume(CDATA.len());
            if !take_cdata(input, into.as_deref_mut()) {
                return false;
            }
            continue;
        }
        let length = memchr::memchr(b'<', ahead).unwrap_or_else(|| {
            // An entity may straddle the buffer's end.
            let straddles = |at: &usize| *at > 0 && ahead.len() - at < LONGEST_ENTITY;
            memchr::memrchr(b'&', ahead).filter(straddles).unwrap_or(ahead.len())
        });
        if length == 0 {
            return true;
        }
        if let Some(text) = &mut into {
            unescape(&ahead[..length], &mut |piece| text.push(piece));
        }
        input.consume(length);
    }
}

fn take_cdata(input: &mut Input<'_>, mut into: Option<&mut Excerpt>) -> bool {
    loop {
        let ahead = input.peek(3);
        if ahead.len() < 3 {
            return false;
        }
        let end = memchr::memmem::find(ahead, b"]]>");
        let length = end.unwrap_or(ahead.len() - 2);
        if let Some(text) = &mut into {
            text.push(&ahead[..length]);
        }
        input.consume(length + end.map_or(0, |_| 3));
        if end.is_some() {
            return true;
        }
    }
}

/// Resolves references, and keeps a bare `&` or an unknown entity as written, where quick-xml
/// would refuse the file.
fn unescape(mut raw: &[u8], emit: &mut impl FnMut(&[u8])) {
    while let Some(at) = memchr::memchr(b'&', raw) {
        emit(&raw[..at]);
        raw = &raw[at + 1..];
        let end = raw.iter().take(LONGEST_ENTITY).position(|byte| *byte == b';');
        let name = end.and_then(|end| str::from_utf8(&raw[..end]).ok()).unwrap_or_default();
        let code = match name.strip_prefix('#') {
            Some(number) => match number.strip_prefix(['x', 'X']) {
                Some(hex) => u32::from_str_radix(hex, 16).ok(),
                None => number.parse().ok(),
            },
            None => None,
        };
        let mut encoded = [0; 4];
        let resolved = match code {
            Some(code) => Some(&*char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut encoded)),
            None => resolve_predefined_entity(name),
        };
        emit(resolved.unwrap_or("&").as_bytes());
        if resolved.is_some() {
            raw = &raw[name.len() + 1..];
        }
    }
    emit(raw);
}
