//! Content hashes.

use std::hash::{Hash, Hasher};
use std::io;

use serde::Serialize;
use sha2::{Digest as _, Sha256};

/// Returns the SHA-256 of the bytes, in lower-case hex.
pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Tells whether something has changed. It is never stored or served, so its algorithm is free to change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Digest(u128);

impl Digest {
    /// Hashes the value's JSON.
    pub fn of(value: &impl Serialize) -> Self {
        let mut state = DigestState::default();
        // The writer cannot fail, and nothing hashed here has a map with other keys than strings.
        let _ = serde_json::to_writer(&mut state, value);
        state.digest()
    }

    /// Hashes the value's fields. A derived `Hash` covers all of them, even those that serde skips.
    pub fn of_fields(value: &impl Hash) -> Self {
        let mut state = DigestState::default();
        value.hash(&mut state);
        state.digest()
    }
}

#[derive(Default)]
struct DigestState(Sha256);

impl DigestState {
    fn digest(&self) -> Digest {
        let first_half = self.0.clone().finalize().first_chunk().copied();
        Digest(u128::from_be_bytes(first_half.unwrap_or_default()))
    }
}

impl Hasher for DigestState {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.digest().0 as u64
    }
}

impl io::Write for DigestState {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
