//! A body as gzip members in a row, most of which are shared.
//!
//! A list's entries are halved again and again, and each group is compressed when it is first needed. A machine
//! that leaves the list alone gets it as one member. One that replaces an entry gets the few largest groups
//! around the gap. So a list is compressed at most once for each level of halving, however many machines it has.

use std::io::Write;
use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use flate2::write::GzEncoder;
use flate2::{Compression, Crc};

/// Up to this size, a machine's own text is not worth setting up a compressor for.
const MAX_STORED_BYTES: u16 = 8 * 1024;
/// The header of a member: deflate, with no name and no time, from an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const LAST_BLOCK_STORED: u8 = 1;

/// The compressed forms of one shared list.
pub(crate) struct Groups {
    text: Bytes,
    /// Each entry's place in the text, without its comma. No member ends in a comma, so any member can end the list.
    entries: Box<[Range<usize>]>,
    /// The compressed groups. An even slot is for one entry, and an odd slot for the group that is halved there.
    members: Box<[OnceLock<Bytes>]>,
}

impl Groups {
    /// Takes a text in which the entries follow each other, and each ends in a comma.
    pub(crate) fn new(text: Bytes, entries: impl Iterator<Item = Range<usize>>) -> Self {
        let entries: Box<[_]> = entries
            .filter(|entry| !entry.is_empty())
            .map(|entry| entry.start..entry.end - 1)
            .collect();
        let members = (0..2 * entries.len()).map(|_| OnceLock::new()).collect();
        Self {
            text,
            entries,
            members,
        }
    }

    /// Writes the entries of the group that lie within `run`, which is a range of the text.
    fn write(&self, group: Range<usize>, run: &Range<usize>, out: &mut Members) {
        let entries = &self.entries[group.clone()];
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else {
            return;
        };
        let middle = group.start.midpoint(group.end);
        let is_halved = entries.len() > 1;
        if run.start <= first.start && last.end <= run.end {
            // The slot is unique, because no other group is halved between the same two entries.
            let slot = if is_halved {
                2 * middle - 1
            } else {
                2 * middle
            };
            let member =
                self.members[slot].get_or_init(|| deflated(&self.text[first.start..last.end]));
            out.flush_own();
            out.done.push(member.clone());
            if last.end < run.end {
                out.own(b",");
            }
        } else if is_halved && run.start < last.end && first.start < run.end {
            self.write(group.start..middle, run, out);
            self.write(middle..group.end, run, out);
        }
    }
}

/// One machine's body, as it is being written.
#[derive(Default)]
pub(crate) struct Members {
    done: Vec<Bytes>,
    /// The machine's own text since the last member.
    own: Vec<u8>,
}

impl Members {
    /// Appends text that belongs to this machine alone.
    pub(crate) fn own(&mut self, text: &[u8]) {
        self.own.extend(text);
    }

    /// Appends a range of a shared list's text. It must hold whole entries, with or without the last one's comma.
    pub(crate) fn shared(&mut self, groups: &Groups, run: &Range<usize>) {
        groups.write(0..groups.entries.len(), run, self);
    }

    /// Returns the members in order.
    pub(crate) fn finish(mut self) -> Vec<Bytes> {
        self.flush_own();
        self.done
    }

    fn flush_own(&mut self) {
        match u16::try_from(self.own.len()) {
            Ok(0) => {}
            Ok(length @ ..=MAX_STORED_BYTES) => self.done.push(stored(&self.own, length)),
            _ => self.done.push(deflated(&self.own)),
        }
        self.own.clear();
    }
}

fn deflated(text: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    // Writing to a vector cannot fail.
    let member = encoder
        .write_all(text)
        .and_then(|()| encoder.finish())
        .unwrap_or_default();
    member.into_boxed_slice().into()
}

/// Writes an uncompressed member by RFC 1952 and 1951, because the library sets up a compressor even for level 0.
fn stored(text: &[u8], length: u16) -> Bytes {
    let mut crc = Crc::new();
    crc.update(text);
    let parts: [&[u8]; 7] = [
        &HEADER,
        &[LAST_BLOCK_STORED],
        &length.to_le_bytes(),
        &(!length).to_le_bytes(),
        text,
        &crc.sum().to_le_bytes(),
        &crc.amount().to_le_bytes(),
    ];
    parts.concat().into()
}
