//! The details of many results, with repeated skip reasons held once.

use super::condense::condensed;
use super::limits;
use crate::model::{Detail, Status};
use hashbrown::HashMap;
use std::borrow::Cow;
use std::num::NonZeroU32;

/// A place in `Details`, counted from one; `None` for an empty detail.
pub type Slot = Option<NonZeroU32>;

#[derive(Debug, Clone, Default)]
pub struct Details {
    list: Vec<Detail>,
    skip_reasons: HashMap<String, Slot>,
    message_bytes: usize,
    output_bytes: usize,
}

impl Details {
    pub fn keep(&mut self, status: Status, mut detail: Cow<'_, Detail>) -> Slot {
        if detail.is_empty() {
            return None;
        }
        if self.message_bytes > limits::WHOLE_MESSAGE_BYTES
            && let Some(short) = condensed(&detail.message)
        {
            detail.to_mut().message = short;
        }
        self.output_bytes += detail.output.as_deref().map_or(0, str::len);
        if self.output_bytes > limits::OUTPUT_BYTES && detail.output.is_some() {
            detail.to_mut().output = None;
        }
        let next = NonZeroU32::new(self.list.len() as u32 + 1);
        // A third of a conformance run is skipped, for a handful of reasons.
        if status == Status::Skip && detail.is_message_only() {
            if let Some(slot) = self.skip_reasons.get(&detail.message) {
                return *slot;
            }
            self.skip_reasons.insert(detail.message.clone(), next);
        }
        self.message_bytes += detail.message.len();
        self.list.push(detail.into_owned());
        next
    }

    pub fn get(&self, slot: Slot) -> &Detail {
        slot.map_or(Detail::NONE, |slot| &self.list[slot.get() as usize - 1])
    }

    /// The detail of a test that was not skipped, made if it has none.
    pub fn edit(&mut self, slot: &mut Slot) -> &mut Detail {
        let position = slot.get_or_insert_with(|| {
            self.list.push(Detail::default());
            NonZeroU32::MIN.saturating_add(self.list.len() as u32 - 1)
        });
        &mut self.list[position.get() as usize - 1]
    }

    pub fn bytes(&self) -> usize {
        self.list.len() * size_of::<Detail>() + self.message_bytes + self.output_bytes.min(limits::OUTPUT_BYTES)
    }

    pub fn is_measured(&self) -> bool {
        self.list.iter().any(|detail| !detail.measurements.is_empty())
    }
}
