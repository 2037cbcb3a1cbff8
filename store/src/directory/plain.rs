//! Reads the plain files and trees that objects name, within limits and never from a state folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kindling_schemas::Reason;
use kindling_schemas::diagnostic::quoted;
use kindling_schemas::limits::{MACHINE_SIZE, MAX_TREE_ENTRIES};
use kindling_schemas::local::{
    Found, LocalFile, LocalFiles, Lookup, Node, Pattern, Reader, TreeEntry, Wanted,
};
use kindling_schemas::manifest::Fault;
use walkdir::WalkDir;

use super::disk;
use super::scan::{self, Stamp};

/// The metadata of a file, or of each entry of a tree.
pub(super) type Stamps = Vec<(String, Stamp)>;

/// Reads paths once. They are relative to `dir`, and may not leave it.
pub fn local_files(dir: &Path, wanted: &[Wanted]) -> LocalFiles {
    LocalFiles::of_paths(wanted, "", &mut OnceReader::new(dir))
}

/// Reads each path when it is first asked for, for a command that follows no edits.
pub(super) struct OnceReader<'a> {
    root: &'a Path,
    found: BTreeMap<Wanted, Lookup>,
    matches: BTreeMap<Pattern, Vec<String>>,
}

impl<'a> OnceReader<'a> {
    pub(super) fn new(root: &'a Path) -> Self {
        Self {
            root,
            found: BTreeMap::new(),
            matches: BTreeMap::new(),
        }
    }
}

impl Reader for OnceReader<'_> {
    fn read(&mut self, wanted: &Wanted) -> Lookup {
        let read = || read(self.root, wanted).map_err(|fault| *fault.diagnostic);
        self.found
            .entry(wanted.clone())
            .or_insert_with(read)
            .clone()
    }

    fn matching(&mut self, pattern: &Pattern) -> Vec<String> {
        self.matches
            .entry(pattern.clone())
            .or_insert_with(|| matching(self.root, pattern))
            .clone()
    }
}

/// A file, folder or link that has not been read yet.
struct Listed {
    /// Its path from the top of the tree.
    name: String,
    path: PathBuf,
    metadata: fs::Metadata,
}

pub(super) fn stamps(root: &Path, wanted: &Wanted) -> Result<Stamps, Fault> {
    Ok(list(root, wanted)?
        .into_iter()
        .map(|entry| (entry.name, scan::stamp(&entry.metadata)))
        .collect())
}

pub(super) fn read(root: &Path, wanted: &Wanted) -> Result<Arc<Found>, Fault> {
    let mut entries = Vec::new();
    for listed in list(root, wanted)? {
        let node = node(&listed).map_err(|error| unreadable(&listed.name, &error))?;
        let path = listed.name;
        entries.push(TreeEntry { path, node });
    }
    Ok(Arc::new(Found::new(entries)))
}

/// Lists the files that a pattern matches. Like the scan for manifests, it leaves out hidden files and backups.
pub(super) fn matching(root: &Path, pattern: &Pattern) -> Vec<String> {
    let folder = root.join(&pattern.folder);
    let walk = WalkDir::new(&folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| {
            let is_state = || entry.file_type().is_dir() && disk::is_state_folder(entry.path());
            entry.depth() == 0 || !(scan::is_hidden(entry.path()) || is_state())
        });
    // A file that is left out here is an error for each machine that names it.
    walk.flatten()
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| Some(entry.path().strip_prefix(&folder).ok()?.to_str()?.into()))
        .filter(|below: &String| pattern.matches(below))
        .take(MAX_TREE_ENTRIES)
        .collect()
}

/// Whether a path that has no links in it is in a state folder.
pub(super) fn is_in_state_folder(real: &Path) -> bool {
    real.ancestors().any(disk::is_state_folder)
}

/// Lists a file or a tree, and refuses it before anything is read if it passes a limit.
fn list(root: &Path, wanted: &Wanted) -> Result<Vec<Listed>, Fault> {
    let top = root
        .join(wanted.path())
        .canonicalize()
        .map_err(|error| unreadable("", &error))?;
    if is_in_state_folder(&top) {
        return Err(holds_keys("is in"));
    }
    match (wanted, top.is_dir()) {
        (Wanted::File(_), true) => return Err(invalid("is a folder", "name a file")),
        (Wanted::Tree(_), false) => return Err(invalid("is not a folder", "name a folder")),
        _ => {}
    }
    let (mut entries, mut size) = (Vec::new(), 0_u64);
    for entry in WalkDir::new(&top).sort_by_file_name() {
        let entry = entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path())));
        let (metadata, path) = entry.map_err(|error| unreadable("", &io::Error::other(error)))?;
        let Some(name) = path.strip_prefix(&top).ok().and_then(Path::to_str) else {
            return Err(invalid("holds a name that is not UTF-8", "rename it"));
        };
        if metadata.is_file() {
            size = size.saturating_add(metadata.len());
        } else if metadata.is_dir() && disk::is_state_folder(&path) {
            return Err(holds_keys("holds"));
        } else if !metadata.is_dir() && !metadata.is_symlink() {
            let message = about(name, "is not a regular file, a folder or a link");
            return Err(invalid(&message, "put a regular file in its place"));
        }
        if size > MACHINE_SIZE.bytes as u64 || entries.len() > MAX_TREE_ENTRIES {
            let message = format!(
                "passes the limit of {} MiB or {MAX_TREE_ENTRIES} entries",
                MACHINE_SIZE.bytes >> 20
            );
            let hint = "serve large files from an https: URL";
            return Err(Fault::new(Reason::LimitExceeded, None, &message, hint));
        }
        entries.push(Listed {
            name: name.into(),
            path,
            metadata,
        });
    }
    Ok(entries)
}

fn node(Listed { path, metadata, .. }: &Listed) -> io::Result<Node> {
    if metadata.is_dir() {
        return Ok(Node::Folder);
    }
    if metadata.is_symlink() {
        let target = fs::read_link(path)?.into_os_string().into_string();
        return target
            .map(Node::Link)
            .map_err(|_| io::Error::other("its target is not UTF-8"));
    }
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(metadata.len() + 1);
    if file.read_to_end(&mut bytes)? as u64 != metadata.len() {
        return Err(io::Error::other("its size changed while it was read"));
    }
    Ok(Node::File(LocalFile {
        bytes: bytes.into(),
        executable: metadata.permissions().mode() & 0o111 != 0,
    }))
}

/// Says something of a tree's entry, or of the path itself if the name is empty.
pub(super) fn about(name: &str, what: &str) -> String {
    if name.is_empty() {
        what.into()
    } else {
        format!("has {}, which {what}", quoted(name))
    }
}

fn invalid(message: &str, hint: &str) -> Fault {
    Fault::new(Reason::InvalidPath, None, message, hint)
}

fn holds_keys(relation: &str) -> Fault {
    invalid(
        &format!("{relation} a state folder, whose keys and tokens are never served"),
        "name a path that is apart from it",
    )
}

fn unreadable(name: &str, error: &io::Error) -> Fault {
    if error.kind() == io::ErrorKind::NotFound {
        let hint = "create it, or correct the path, which is relative to the file that names it";
        let message = about(name, "does not exist");
        return Fault::new(Reason::SourceNotFound, None, &message, hint);
    }
    let message = about(name, &format!("cannot be read: {error}"));
    let hint = "check the path and its permissions";
    Fault::new(Reason::Unreadable, None, &message, hint)
}
