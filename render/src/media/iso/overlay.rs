//! The few ranges in which one machine's ISO differs from the shared file.

use std::iter;
use std::ops::Range;

use sha2::{Digest, Sha256};

/// One machine's changes to an ISO. It has no `Debug`, since it holds a token.
#[derive(Clone)]
pub struct Overlay {
    pub(super) archive: Patch,
    pub(super) arguments: Vec<Patch>,
}

/// A range of the file that starts with `bytes`, and has `pad` from there to its end.
#[derive(Clone)]
pub(super) struct Patch {
    pub(super) range: Range<u64>,
    pub(super) bytes: Vec<u8>,
    pub(super) pad: u8,
}

impl Overlay {
    /// Changes a chunk that was read from the shared file at `offset`.
    pub fn apply(&self, offset: u64, chunk: &mut [u8]) {
        for patch in self.patches() {
            patch.apply(offset, chunk);
        }
    }

    /// Returns where the archive is in the file, without its padding. Whoever reads that has the token.
    pub fn archive_range(&self) -> Range<u64> {
        let start = self.archive.range.start;
        start..start + self.archive.bytes.len() as u64
    }

    /// Returns a SHA-256 of the changes in hex, which is the same on every replica. It does not cover the file.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for Patch { range, bytes, pad } in self.patches() {
            for number in [range.start, range.end, bytes.len() as u64] {
                hash.update(number.to_be_bytes());
            }
            hash.update(bytes);
            hash.update([*pad]);
        }
        hex::encode(hash.finalize())
    }

    fn patches(&self) -> impl Iterator<Item = &Patch> {
        iter::once(&self.archive).chain(&self.arguments)
    }
}

impl Patch {
    fn apply(&self, offset: u64, chunk: &mut [u8]) {
        let start = self.range.start.max(offset);
        let end = self
            .range
            .end
            .min(offset.saturating_add(chunk.len() as u64));
        if start >= end {
            return;
        }
        let target = &mut chunk[(start - offset) as usize..(end - offset) as usize];
        let source = self
            .bytes
            .get((start - self.range.start) as usize..)
            .unwrap_or_default();
        let (text, padding) = target.split_at_mut(source.len().min(target.len()));
        text.copy_from_slice(&source[..text.len()]);
        padding.fill(self.pad);
    }
}
