//! Why a folder cannot be used.

use std::io;
use std::path::{Path, PathBuf};

/// Why a folder of manifests or its state folder cannot be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The path of the manifests is not a folder.
    #[error("{} is not a folder; name the folder that holds the manifests", .0.display())]
    NotAFolder(PathBuf),
    /// The state folder holds files of another program.
    #[error("{} holds other files than Kindling's state; name a new or empty folder with --state", .0.display())]
    NotState(PathBuf),
    /// Another process holds the lock of the state folder.
    #[error("another process is using {}; stop it, or name another folder with --state", .0.display())]
    Locked(PathBuf),
    /// The state folder was written in another format.
    #[error("{} names a format that this release cannot read; use the release that wrote it", .0.display())]
    Format(PathBuf),
    /// A file of the state folder cannot be parsed.
    #[error("{} is damaged ({problem}); restore it from a backup, or remove it and lose what it held", path.display())]
    Corrupt {
        /// The damaged file.
        path: PathBuf,
        /// What is wrong with it. This never quotes the file.
        problem: String,
    },
    /// No server has ever used this folder for its state.
    #[error("{} is not a state folder; name the one that `kindling serve` keeps, by default DIR/.kindling", .0.display())]
    NoState(PathBuf),
    /// The manifests are no longer where the server last found them.
    #[error("the manifests of {} are no longer in {}; run `kindling serve` where they are now", state.display(), dir.display())]
    FolderGone {
        /// The state folder.
        state: PathBuf,
        /// Where its manifests were.
        dir: PathBuf,
    },
    /// Another process holds the lock, and does not answer on the socket.
    #[error("another process is using {} and does not answer; stop it, and try again", .0.display())]
    Silent(PathBuf),
    /// A file cannot be read or written.
    #[error(transparent)]
    Disk(#[from] DiskError),
}

/// A failed operation on a file, with its path.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", path.display())]
pub struct DiskError {
    path: PathBuf,
    cause: io::Error,
}

/// Returns a function for `map_err` that adds the path to an I/O error.
pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> DiskError {
    move |cause| DiskError {
        path: path.into(),
        cause,
    }
}
