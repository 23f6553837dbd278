//! The last reply to each GET. Asking again with its ETag is free of the rate limit if nothing has changed.

use http::{HeaderMap, header};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// For each of two generations.
const MOST_BYTES: usize = 8 << 20;

pub struct RawReply {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Default)]
pub struct Replies(Mutex<Generations>);

/// When the young are full they become the old, so what is asked for again and again stays.
#[derive(Default)]
struct Generations {
    young: HashMap<String, Arc<RawReply>>,
    young_bytes: usize,
    old: HashMap<String, Arc<RawReply>>,
}

impl Replies {
    pub fn get(&self, path: &str) -> Option<Arc<RawReply>> {
        let held = self.0.lock().ok()?;
        held.young.get(path).or(held.old.get(path)).cloned()
    }

    pub fn keep(&self, path: &str, reply: &Arc<RawReply>) {
        let size = |reply: &RawReply| reply.body.len() + 100 * reply.headers.len();
        let Some(mut held) = self.0.lock().ok().filter(|_| reply.headers.contains_key(header::ETAG)) else { return };
        let replaced = held.young.insert(path.to_owned(), reply.clone());
        held.young_bytes = held.young_bytes + size(reply) - replaced.map_or(0, |replaced| size(&replaced));
        if held.young_bytes > MOST_BYTES {
            (held.old, held.young_bytes) = (std::mem::take(&mut held.young), 0);
        }
    }
}
