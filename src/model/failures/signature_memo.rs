//! The signatures of many messages that differ only in their numbers, for the price of a few.

use super::signature::signature;
use hashbrown::HashMap;

const LONGEST: usize = 2000;
const MOST_SHAPES: usize = 20_000;

enum Known<T> {
    SeenOnce,
    /// Some number of this shape is a code, and is part of the signature.
    KeepsNumbers,
    Always(T),
}

/// What is made of each signature, by the shape of the message.
pub struct SignatureMemo<T>(HashMap<Vec<u8>, Known<T>>);

impl<T> Default for SignatureMemo<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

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

impl<T: Copy> SignatureMemo<T> {
    /// `make` of the message's signature.
    pub fn get(&mut self, message: &str, make: impl Fn(&str) -> T) -> T {
        // An exit code tells by its value whether it is a signal's.
        if message.len() > LONGEST || memchr::memmem::find(message.as_bytes(), b"Exit Code").is_some() {
            return make(&signature(message));
        }
        let zeros = shape(message, b'0');
        if let Some(Known::Always(made)) = self.0.get(&zeros) {
            return *made;
        }
        let (own, has_room) = (signature(message), self.0.len() < MOST_SHAPES);
        match self.0.get_mut(&zeros) {
            Some(known @ Known::SeenOnce) => {
                let is_blind = [b'0', b'7']
                    .iter()
                    .all(|digit| signature(&String::from_utf8_lossy(&shape(message, *digit))) == own);
                *known = if is_blind { Known::Always(make(&own)) } else { Known::KeepsNumbers };
            }
            None if has_room => _ = self.0.insert(zeros, Known::SeenOnce),
            _ => {}
        }
        make(&own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::hash::{BuildHasher, RandomState};

    proptest! {
        #[test]
        fn it_gives_what_the_signature_does(
            words in prop::collection::vec(prop::sample::select(&[
                "error ", "max error ", "code ", "Exit Code: ", "Exit Code: 1", "failed: ", " of ", "seed ", "Which is: ", "f", "e-", "#", "#", "##",
                "####", "########", "0x@@", "0x@@@@@@@@", ".", ", ", " ", "\n", "[", "m", "/tmp/", "é", "nan", "status ", "-",
            ][..]), 1..9),
            seed: u64,
        ) {
            let (mut memo, mut random, hasher) = (SignatureMemo::default(), fastrand::Rng::with_seed(seed), RandomState::new());
            for _ in 0..8 {
                let fill = |c: char| match c { '#' => random.digit(10), '@' => random.digit(16), c => c };
                let message: String = words.concat().chars().map(fill).collect();
                prop_assert_eq!(memo.get(&message, |text| hasher.hash_one(text)), hasher.hash_one(signature(&message)), "{}", message);
            }
        }
    }
}
