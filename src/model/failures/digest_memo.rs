//! The digests of many messages that differ only in their numbers, for the price of a few.

use super::failure::Failure;
use hashbrown::HashMap;
use sha2::{Digest, Sha256};
use std::sync::{LazyLock, Mutex, PoisonError};

const LONGEST: usize = 2000;
const MOST_SHAPES: usize = 20_000;
const MOST_MESSAGES: usize = 28_000;

enum Known {
    SeenOnce,
    /// Some number of this shape is a code, and is part of the failure.
    KeepsNumbers,
    Always(u64),
}

/// Each failure's digest, by the shape of its message.
#[derive(Default)]
pub struct DigestMemo(HashMap<Vec<u8>, Known>);

/// The message with `digit` for each digit of a word that is a decimal or hexadecimal number. Lengths stay.
fn shape(message: &str, digit: u8) -> Vec<u8> {
    let mut bytes = message.as_bytes().to_vec();
    for word in bytes.split_mut(|byte| !(byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii())) {
        match word {
            [b'0', b'x', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit) => digits.fill(digit),
            _ if word.iter().all(u8::is_ascii_digit) => word.fill(digit),
            _ => {}
        }
    }
    bytes
}

/// A suite's known failures come again word for word, in each upload and on each lane.
fn remembered_digest(message: &str) -> u64 {
    static BY_MESSAGE: LazyLock<Mutex<HashMap<[u8; 16], u64>>> = LazyLock::new(Mutex::default);
    let lock = || BY_MESSAGE.lock().unwrap_or_else(PoisonError::into_inner);
    let key = Sha256::digest(message).as_chunks().0[0];
    if let Some(digest) = lock().get(&key) {
        return *digest;
    }
    let (digest, mut known) = (Failure::of(message).digest, lock());
    if known.len() >= MOST_MESSAGES {
        known.clear();
    }
    known.insert(key, digest);
    digest
}

impl DigestMemo {
    pub fn get(&mut self, message: &str) -> u64 {
        if message.len() > LONGEST {
            return remembered_digest(message);
        }
        let zeros = shape(message, b'0');
        if let Some(Known::Always(digest)) = self.0.get(&zeros) {
            return *digest;
        }
        let has_room = self.0.len() < MOST_SHAPES;
        let own = if has_room { remembered_digest(message) } else { Failure::of(message).digest };
        match self.0.get_mut(&zeros) {
            Some(known @ Known::SeenOnce) => {
                let with = |digit: u8| Failure::of(&String::from_utf8_lossy(&shape(message, digit))).digest;
                *known = if with(b'0') == own && with(b'7') == own { Known::Always(own) } else { Known::KeepsNumbers };
            }
            None if has_room => _ = self.0.insert(zeros, Known::SeenOnce),
            _ => {}
        }
        own
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn it_gives_what_the_failure_does(
            words in prop::collection::vec(prop::sample::select(&[
                "error ", "max error ", "code ", "Exit Code: ", "Exit Code: 1", "failed: ", " of ", "seed ", "Which is: ", "f", "e-", "#", "#", "##",
                "####", "########", "0x@@", "0x@@@@@@@@", ".", ", ", " ", "\n", "[", "m", "/tmp/", "é", "nan", "status ", "-",
            ][..]), 1..9),
            seed: u64,
        ) {
            let (mut memo, mut random) = (DigestMemo::default(), fastrand::Rng::with_seed(seed));
            for _ in 0..8 {
                let fill = |c: char| match c { '#' => random.digit(10), '@' => random.digit(16), c => c };
                let message: String = words.concat().chars().map(fill).collect();
                prop_assert_eq!(memo.get(&message), Failure::of(&message).digest, "{}", message);
            }
        }
    }
}
