//! A body as gzip members in a row, most of which are the pool's.
//!
//! A list's entries are halved again and again, and each group is compressed when it is first needed. A machine
//! that leaves the list alone gets it as one member. One that replaces an entry gets the few largest groups
//! around the gap. So a pool is compressed at most once for each level of halving, however many machines it has.

use std::io::Write;
use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use flate2::write::GzEncoder;
use flate2::{Compression, Crc};

/// Up to this size, a machine's own text is not worth setting up a compressor for.
const MOST_STORED: u16 = 8 * 1024;
/// Deflate, with no name and no time, from an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const LAST_BLOCK_STORED: u8 = 1;

/// The compressed forms of one list of a pool.
pub(crate) struct Groups {
    text: Bytes,
    /// Each entry's place in the text, less its comma. No member ends in one, so any can end the list.
    entries: Box<[Range<usize>]>,
    members: Box<[OnceLock<Bytes>]>,
}

impl Groups {
    /// The entries are neighbours in the text, and each ends in a comma.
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

    /// Writes what the group has of the run.
    fn write(&self, group: Range<usize>, run: &Range<usize>, out: &mut Members) {
        let [first, .., last] = &self.entries[group.clone()] else {
            return self.write_one(group.start, run, out);
        };
        let middle = group.start.midpoint(group.end);
        if run.start <= first.start && last.end <= run.end {
            // No other group is halved between the same two entries.
            self.write_member(2 * middle - 1, first.start..last.end, run, out);
        } else if run.start < last.end && first.start < run.end {
            self.write(group.start..middle, run, out);
            self.write(middle..group.end, run, out);
        }
    }

    fn write_one(&self, index: usize, run: &Range<usize>, out: &mut Members) {
        if let Some(entry) = self
            .entries
            .get(index)
            .filter(|entry| run.contains(&entry.start))
        {
            self.write_member(2 * index, entry.clone(), run, out);
        }
    }

    fn write_member(&self, slot: usize, text: Range<usize>, run: &Range<usize>, out: &mut Members) {
        out.end_own();
        out.done.push(
            self.members[slot]
                .get_or_init(|| deflated(&self.text[text.clone()]))
                .clone(),
        );
        if text.end < run.end {
            out.own(b",");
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
    pub(crate) fn own(&mut self, text: &[u8]) {
        self.own.extend(text);
    }

    /// The run is of whole entries, with or without the last one's comma.
    pub(crate) fn shared(&mut self, groups: &Groups, run: &Range<usize>) {
        groups.write(0..groups.entries.len(), run, self);
    }

    pub(crate) fn finish(mut self) -> Vec<Bytes> {
        self.end_own();
        self.done
    }

    fn end_own(&mut self) {
        match u16::try_from(self.own.len()) {
            Ok(0) => {}
            Ok(length @ ..=MOST_STORED) => self.done.push(stored(&self.own, length)),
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

/// By RFC 1952 and 1951. The library would set up a whole compressor even for level 0.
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
