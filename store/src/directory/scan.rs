//! Lists and reads the files under a folder.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kindling_schemas::Reason;
use kindling_schemas::manifest::{Fault, MAX_BYTES};
use walkdir::{DirEntry, WalkDir};

use super::ignore_file::{self, IgnoreRules};

/// A file's device and inode.
pub(super) type Identity = (u64, u64);

/// The metadata that changes when a file is edited or replaced.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Stamp {
    pub(super) identity: Identity,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

/// The bytes of a file, or why they cannot be read.
pub(super) type Contents = Result<Vec<u8>, Fault>;

/// The files of one scan, and the paths that it could not look at.
pub(super) type Listing = BTreeMap<PathBuf, Result<Stamp, Fault>>;

pub(super) fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

/// The identity of what `path` leads to, if that exists.
pub(super) fn identity_of(path: &Path) -> Option<Identity> {
    fs::metadata(path).ok().as_ref().map(identity)
}

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| {
        extensions
            .iter()
            .any(|wanted| found.eq_ignore_ascii_case(wanted))
    })
}

/// Lists each file once, however many links lead to it. The folder `except` is left out, and so is
/// what a `.kindlingignore` names.
pub(super) fn list(root: &Path, extensions: &[&str], except: Option<Identity>) -> Listing {
    walk(root, extensions, except)
        .without_ignore_files()
        .listing
}

/// What one walk of a folder found.
#[derive(Default)]
pub(super) struct Walk {
    /// The files of [`list`], and also each `.kindlingignore` that was obeyed.
    pub(super) listing: Listing,
    /// The folders that were entered, and the links to files, whose targets may be in none of them.
    pub(super) to_watch: Vec<PathBuf>,
}

impl Walk {
    pub(super) fn without_ignore_files(mut self) -> Self {
        self.listing
            .retain(|path, stamp| stamp.is_err() || !path.ends_with(ignore_file::NAME));
        self
    }
}

pub(super) fn walk(root: &Path, extensions: &[&str], except: Option<Identity>) -> Walk {
    // The paths come nearly in order, so a map is built from them faster at the end than one by one.
    let (mut listing, mut to_watch) = (Vec::new(), Vec::new());
    let mut visited: HashSet<_> = except.into_iter().collect();
    let mut rules = IgnoreRules::default();
    let mut walk = WalkDir::new(root)
        .follow_links(true)
        // The entries of one folder differ only in their names, so their paths need not be split.
        .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()))
        .into_iter()
        .filter_entry(|entry| {
            let may_count = entry.file_type().is_dir() || has_extension(entry.path(), extensions);
            entry.depth() == 0 || may_count && !is_hidden(entry.path())
        });
    while let Some(entry) = walk.next() {
        let is_link = entry.as_ref().is_ok_and(DirEntry::path_is_symlink);
        match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
            Ok((metadata, path)) if metadata.is_dir() => {
                let file = path.join(ignore_file::NAME);
                if rules.exclude(&path, true) || !visited.insert(identity(&metadata)) {
                    walk.skip_current_dir();
                    continue;
                }
                if file.is_file() || file.is_symlink() && !file.exists() {
                    let metadata = fs::metadata(&file).map_err(unreadable);
                    let added = read_file(&file).and_then(|it| rules.add(&path, &it));
                    listing.push((file, added.and(metadata).map(|it| stamp(&it))));
                }
                to_watch.push(path);
            }
            Ok((metadata, path)) => {
                if metadata.is_file()
                    && has_extension(&path, extensions)
                    && !rules.exclude(&path, false)
                    && visited.insert(identity(&metadata))
                {
                    to_watch.extend(is_link.then(|| path.clone()));
                    listing.push((path, Ok(stamp(&metadata))));
                }
            }
            Err(error) => {
                let path = error.path().unwrap_or(root);
                // A loop has no I/O error, and leads only to what is listed anyway.
                let fault = error
                    .io_error()
                    .filter(|_| {
                        path == root || !(is_hidden(path) || rules.exclude(path, path.is_dir()))
                    })
                    .and_then(|cause| {
                        let may_hold_manifests =
                            path == root || has_extension(path, extensions) || path.is_dir();
                        dangling(path, cause)
                            .or_else(|| may_hold_manifests.then(|| unreadable(cause)))
                    });
                listing.extend(fault.map(|fault| (path.into(), Err(fault))));
            }
        }
    }
    Walk {
        listing: listing.into_iter().collect(),
        to_watch,
    }
}

pub(super) fn stamp(metadata: &Metadata) -> Stamp {
    Stamp {
        identity: identity(metadata),
        size: metadata.len(),
        modified: (metadata.mtime(), metadata.mtime_nsec()),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    }
}

/// Hidden names cover swap files, `.git`, and the `..data` of a mounted ConfigMap, whose files have links
/// beside it. Other backups, such as `a.yaml~`, have no manifest's extension.
pub(super) fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b".")
        || name.starts_with(b"#")
        || name.ends_with(b"~")
        || name == b"lost+found"
        || name == b"__MACOSX"
}

/// Refuses a file past the size limit without reading it.
pub(super) fn read_file(path: &Path) -> Contents {
    if fs::metadata(path).is_ok_and(|metadata| metadata.len() > MAX_BYTES as u64) {
        return Err(Fault::too_large());
    }
    read_stream(File::open(path).map_err(unreadable)?)
}

/// Stops just past the size limit, so that the parser refuses the text.
pub(super) fn read_stream(stream: impl Read) -> Contents {
    const USUAL: usize = 1 << 20;
    let mut stream = stream.take(MAX_BYTES as u64 + 1);
    let mut bytes = Vec::new();
    (&mut stream)
        .take(USUAL as u64)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes.len() == USUAL {
        // A buffer that doubles up to the limit would take several times as much memory.
        bytes.reserve_exact(MAX_BYTES + 1 - USUAL);
        stream.read_to_end(&mut bytes).map_err(unreadable)?;
    }
    Ok(bytes)
}

/// A link that leads nowhere is a fault whatever its name, because it may stand for a folder of manifests.
fn dangling(path: &Path, cause: &io::Error) -> Option<Fault> {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    let target = fs::read_link(path).ok()?;
    let message = format!(
        "is a link to {}, which cannot be read: {cause}",
        target.display()
    );
    matches!(cause.kind(), NotFound | NotADirectory | PermissionDenied).then(|| {
        Fault::new(
            Reason::Unreadable,
            None,
            &message,
            "restore its target, or remove the link",
        )
    })
}

fn unreadable(error: impl Display) -> Fault {
    Fault::new(
        Reason::Unreadable,
        None,
        &format!("cannot be read: {error}"),
        "check the path and its permissions",
    )
}
