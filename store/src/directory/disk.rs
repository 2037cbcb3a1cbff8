//! Locks the state folder, and writes private files in it that change together or not at all.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::error::{DiskError, OpenError, at};
use super::layout::{CA_CERTIFICATE, Edits, HISTORY, OWN_NAMES, POINTERS};
use super::scan;

const FORMAT_FILE: &str = "format";
const FORMAT: &str = "1";
const LOCK_FILE: &str = ".lock";
const STAGING: &str = ".staging";

/// Whether this is a state folder, of this process or of any other.
pub(super) fn is_state_folder(folder: &Path) -> bool {
    let has = |name| folder.join(name).is_file();
    has(FORMAT_FILE) && (has(LOCK_FILE) || has(HISTORY))
}

/// A state folder that this process has locked.
pub(super) struct Disk {
    pub(super) root: PathBuf,
    /// The kernel releases the lock when the process ends, however that happens.
    lock: Option<File>,
    /// The files that do not change while the process runs, kept so that they can be written back.
    fixed_files: Edits,
}

impl Disk {
    /// Makes the folder if need be, checks that it is Kindling's, and locks it.
    pub(super) fn open(root: &Path) -> Result<Self, OpenError> {
        make_folder(root).map_err(at(root))?;
        let has_format = check_format(root)?;
        // Files are replaced and removed here, and the folder is made private, so it must be no one else's.
        let mut names = fs::read_dir(root)
            .map_err(at(root))?
            .flatten()
            .map(|entry| entry.file_name());
        let foreign = |name: &str| {
            !name.starts_with('.') && name != "lost+found" && !OWN_NAMES.contains(&name)
        };
        if !has_format && names.any(|name| name != FORMAT_FILE && foreign(&name.to_string_lossy()))
        {
            return Err(OpenError::NotState(root.into()));
        }
        let mut disk = Self {
            root: root.into(),
            lock: None,
            fixed_files: Edits::new(),
        };
        disk.lock()?;
        disk.keep([(FORMAT_FILE.into(), Some(format!("{FORMAT}\n").into()))].into())?;
        Ok(disk)
    }

    fn lock(&mut self) -> Result<(), OpenError> {
        // A file system that was mounted again may show the very file that the old lock is on.
        self.lock = None;
        let root = &self.root;
        let path = root.join(LOCK_FILE);
        let lock = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .map_err(at(&path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::Locked(root.into()),
            TryLockError::Error(cause) => at(&path)(cause).into(),
        })?;
        // A mounted volume may belong to another user. The files and folders in it are private all the same.
        if let Err(error) = fs::set_permissions(root, Permissions::from_mode(0o700)) {
            tracing::warn!("cannot make {} private: {error}", root.display());
        }
        self.lock = Some(lock);
        self.clear_staging();
        Ok(())
    }

    /// Whether the lock file in the folder is still the one that this process has locked.
    pub(super) fn is_locked(&self) -> bool {
        let held = self.lock.as_ref().and_then(|lock| lock.metadata().ok());
        held.is_some_and(|held| {
            Some(scan::identity(&held)) == scan::identity_of(&self.root.join(LOCK_FILE))
        })
    }

    /// Whether nothing shows that the folder has been removed or replaced.
    pub(super) fn is_intact(&self) -> bool {
        self.is_locked() && self.has(FORMAT_FILE.as_ref())
    }

    /// Whether the path exists. One that cannot be looked at counts as existing, so it is never written over.
    pub(super) fn has(&self, path: &Path) -> bool {
        self.root.join(path).try_exists().unwrap_or(true)
    }

    /// Locks the folder again after it was removed or replaced, and returns whether it holds a state.
    pub(super) fn relock(&mut self) -> Result<bool, OpenError> {
        // The parents are not made. They may be the user's folder, which another is about to be moved to.
        if !self.root.is_dir() {
            DirBuilder::new()
                .mode(0o700)
                .create(&self.root)
                .map_err(at(&self.root))?;
        }
        let has_format = check_format(&self.root)?;
        self.lock()?;
        Ok(has_format)
    }

    /// Gives up the lock, so that the folder counts as replaced until it is locked again.
    pub(super) fn unlock(&mut self) {
        self.lock = None;
    }

    /// Writes files that do not change while the process runs.
    pub(super) fn keep(&mut self, files: Edits) -> Result<(), DiskError> {
        self.commit(&files)?;
        self.fixed_files.extend(files);
        Ok(())
    }

    /// Writes those of `files` and of the kept files that do not exist, and returns how many that were.
    pub(super) fn write_missing(&self, mut files: Edits) -> Result<usize, DiskError> {
        files.extend(self.fixed_files.clone());
        files.retain(|path, _| !self.has(path));
        self.commit(&files).map(|()| files.len())
    }

    /// Reads a file under the folder, if it exists.
    pub(super) fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, DiskError> {
        let path = self.root.join(path);
        read(&path).map_err(at(&path))
    }

    /// Once this succeeds, the edits outlive a power cut. If it fails, it undoes those that it had made.
    pub(super) fn commit(&self, edits: &Edits) -> Result<(), DiskError> {
        let mut undo = Edits::new();
        let result = self.edit(edits, &mut undo);
        if result.is_err() {
            if let Err(error) = self.edit(&undo, &mut Edits::new()) {
                tracing::error!("a failed write could not be undone: {error}");
            }
            self.clear_staging();
        }
        result
    }

    /// Makes the edits, and notes in `undo` what each file held before.
    fn edit(&self, edits: &Edits, undo: &mut Edits) -> Result<(), DiskError> {
        let mut steps = Vec::new();
        for (index, (path, new)) in edits.iter().enumerate() {
            let old = self.read(path)?;
            if old != *new {
                let staged = new
                    .as_ref()
                    .map(|bytes| self.stage(index, path, bytes))
                    .transpose();
                steps.push((path, old, staged.map_err(at(&self.root.join(path)))?));
            }
        }
        // New files are durable before old ones go, so that a crash in a move leaves two copies, never none.
        let (puts, removals): (Vec<_>, Vec<_>) = steps
            .into_iter()
            .partition(|(_, _, staged)| staged.is_some());
        // A pointer may be copied the moment it appears, so the Secret with its token is durable first.
        let (derived, sources) = puts
            .into_iter()
            .partition(|(path, ..)| path.starts_with(POINTERS) || *path == CA_CERTIFICATE);
        for steps in [sources, derived, removals] {
            let mut folders = BTreeSet::new();
            for (path, old, staged) in steps {
                let target = self.root.join(path);
                match staged {
                    Some(staged) => fs::rename(staged, &target),
                    None => fs::remove_file(&target),
                }
                .map_err(at(&target))?;
                undo.insert(path.clone(), old);
                folders.extend(target.parent().map(Path::to_owned));
            }
            for folder in &folders {
                sync(folder).map_err(at(folder))?;
            }
        }
        Ok(())
    }

    /// Writes the bytes to a temporary file, and returns its path.
    fn stage(&self, index: usize, path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let staging = self.root.join(STAGING);
        make_folder(&staging)?;
        self.root.join(path).parent().map_or(Ok(()), make_folder)?;
        let staged = staging.join(index.to_string());
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&staged)?;
        if path == Path::new(CA_CERTIFICATE) {
            file.set_permissions(Permissions::from_mode(0o644))?;
        }
        file.write_all(bytes)?;
        file.sync_all()?;
        Ok(staged)
    }

    fn clear_staging(&self) {
        // What cannot be removed is written over later.
        let _ = fs::remove_dir_all(self.root.join(STAGING));
    }
}

/// Returns whether the folder names a format, which must then be this release's.
fn check_format(root: &Path) -> Result<bool, OpenError> {
    let marker = root.join(FORMAT_FILE);
    match read(&marker).map_err(at(&marker))? {
        Some(format) if format.trim_ascii() != FORMAT.as_bytes() => Err(OpenError::Format(marker)),
        format => Ok(format.is_some()),
    }
}

pub(super) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Makes a private folder and its parents, so that they outlive a power cut.
pub(super) fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    parent.map_or(Ok(()), make_folder)?;
    DirBuilder::new().mode(0o700).create(path)?;
    sync(parent.unwrap_or(Path::new(".")))
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
