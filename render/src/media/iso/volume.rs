//! Finds files in an ISO 9660 volume. The numbers here are those of ECMA-119.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use super::error::IsoError;

const SECTOR: u64 = 2048;
/// The sectors that are searched for the primary volume descriptor.
const DESCRIPTORS: Range<u64> = 16..48;
const PRIMARY_DESCRIPTOR: &[u8] = b"\x01CD001";
/// The most that is read of one folder or file. With [`MAX_DEPTH`], it bounds the work of finding a file.
const MAX_READ: u64 = 64 * 1024;
const MAX_DEPTH: usize = 8;

pub(super) struct Volume<'a, F> {
    file: &'a mut F,
    length: u64,
    root: Range<u64>,
}

/// A directory record.
struct Record<'a> {
    name: &'a [u8],
    extent: Range<u64>,
    is_folder: bool,
}

impl<'a, F: Read + Seek> Volume<'a, F> {
    pub(super) fn open(file: &'a mut F) -> Result<Self, IsoError> {
        let length = file.seek(SeekFrom::End(0))?;
        let mut volume = Self {
            file,
            length,
            root: 0..0,
        };
        for sector in DESCRIPTORS.take_while(|sector| (sector + 1) * SECTOR <= length) {
            let descriptor = volume.read(sector * SECTOR..(sector + 1) * SECTOR)?;
            if !descriptor.starts_with(PRIMARY_DESCRIPTOR) {
                continue;
            }
            let expected = number(&descriptor, 80).unwrap_or_default() * SECTOR;
            if length < expected {
                return Err(IsoError::CutShort { length, expected });
            }
            let root = descriptor.get(156..).and_then(Record::parse);
            volume.root = root.ok_or(IsoError::NotAnIso)?.extent;
            return Ok(volume);
        }
        Err(IsoError::NotAnIso)
    }

    /// Returns where a file's bytes are. Names match in any letter case.
    pub(super) fn find(&mut self, path: &str) -> Result<Option<Range<u64>>, IsoError> {
        let names = Vec::from_iter(path.split('/').filter(|name| !name.is_empty()));
        if names.len() > MAX_DEPTH {
            return Err(IsoError::Damaged(
                "it names a file that is nested too deeply",
            ));
        }
        let (mut extent, mut is_folder) = (self.root.clone(), true);
        for name in names {
            if !is_folder {
                return Ok(None);
            }
            // A longer folder is not one of CoreOS, and the file is taken to be missing from the rest of it.
            let folder = self.read(extent.start..extent.end.min(extent.start + MAX_READ))?;
            let Some(record) = records(&folder).find(|record| record.is_named(name)) else {
                return Ok(None);
            };
            (extent, is_folder) = (record.extent, record.is_folder);
        }
        self.check_inside(&extent)?;
        Ok((!is_folder).then_some(extent))
    }

    pub(super) fn read(&mut self, range: Range<u64>) -> Result<Vec<u8>, IsoError> {
        self.check_inside(&range)?;
        let size = range.end - range.start;
        if size > MAX_READ {
            return Err(IsoError::Damaged(
                "a file in its coreos folder is too large",
            ));
        }
        let mut bytes = vec![0; size as usize];
        self.file.seek(SeekFrom::Start(range.start))?;
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn check_inside(&self, range: &Range<u64>) -> Result<(), IsoError> {
        if range.end > self.length {
            return Err(IsoError::Damaged("a file or folder lies past its end"));
        }
        Ok(())
    }
}

impl<'a> Record<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let start = number(bytes, 2)? * SECTOR;
        Some(Self {
            extent: start..start + number(bytes, 10)?,
            is_folder: bytes.get(25)? & 2 != 0,
            name: bytes.get(33..33 + usize::from(*bytes.get(32)?))?,
        })
    }

    /// A file's name is stored with a version, and with a dot even if it has no extension.
    fn is_named(&self, wanted: &str) -> bool {
        let name = self.name.strip_suffix(b";1").unwrap_or(self.name);
        let name = name.strip_suffix(b".").unwrap_or(name);
        name.eq_ignore_ascii_case(wanted.as_bytes())
    }
}

/// A record starts with its length, and never crosses into the next sector. Zeros fill the rest of each.
fn records(folder: &[u8]) -> impl Iterator<Item = Record<'_>> {
    folder.chunks(SECTOR as usize).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let (record, after) = rest.split_at_checked(usize::from(*rest.first()?))?;
            rest = after;
            Record::parse(record)
        })
    })
}

/// Reads the little-endian half of a 32-bit field.
fn number(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?).into())
}
