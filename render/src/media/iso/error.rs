//! Why an ISO cannot carry a machine's archive.

use std::io;

/// Why an ISO cannot carry a machine's archive. A message reads well after the file's name and a colon.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IsoError {
    /// Reading the file failed.
    #[error("it cannot be read: {0}")]
    Unreadable(io::Error),
    /// The file has no ISO 9660 volume.
    #[error("it is not an ISO 9660 image; give a CoreOS live ISO, unpacked if it came compressed")]
    NotAnIso,
    /// The file is shorter than its volume.
    #[error("it has {length} of its {expected} bytes; download it again")]
    CutShort {
        /// The file's length.
        length: u64,
        /// The length that its volume descriptor states.
        expected: u64,
    },
    /// The ISO is not one of CoreOS.
    #[error("it has no embed area for a config; give a CoreOS live ISO")]
    NoEmbedArea,
    /// The ISO does not say that it reads keyfiles, an installer's config and kernel arguments.
    #[error(
        "it is too old to take a network and kernel arguments; give a CoreOS live ISO from 2022 or later"
    )]
    TooOld,
    /// The embed area holds an archive, which would be lost.
    #[error(
        "it already has a config embedded; give the original, or run `coreos-installer iso reset` on it"
    )]
    AlreadyCustomized,
    /// The ISO contradicts itself, or passes a limit that no real one comes near.
    #[error("it is damaged, since {0}; download it again")]
    Damaged(&'static str),
    /// The archive is larger than the embed area.
    #[error(
        "the machine's archive has {size} bytes, and the embed area holds {limit}; shorten its keyfiles or trustBundle"
    )]
    ArchiveTooLarge {
        /// The archive's size.
        size: u64,
        /// The area's size.
        limit: u64,
    },
    /// The arguments are longer than their area.
    #[error(
        "the kernel arguments have {size} bytes with the ISO's own, and their area holds {limit}; shorten netboot.args"
    )]
    ArgumentsTooLong {
        /// The length of the whole line.
        size: usize,
        /// The longest line that fits.
        limit: usize,
    },
}

impl From<io::Error> for IsoError {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}
