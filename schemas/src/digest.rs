//! Content hashes.

use std::io;

use serde::Serialize;
use sha2::{Digest as _, Sha256};

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Tells whether something has changed. It is never stored, so its recipe is free to change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Digest(u128);

impl Digest {
    pub fn of(value: &impl Serialize) -> Self {
        let mut hasher = Hasher(Sha256::new());
        // The writer cannot fail, and nothing hashed here has a map with other keys than strings.
        let _ = serde_json::to_writer(&mut hasher, value);
        Self(
            hasher
                .0
                .finalize()
                .iter()
                .take(16)
                .fold(0, |sum, byte| sum << 8 | u128::from(*byte)),
        )
    }
}

struct Hasher(Sha256);

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
