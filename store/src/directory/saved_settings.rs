//! Saves the path of the manifests and the flags of `serve`, for the commands that are given only a state folder.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::disk::{self, Disk};
use super::error::{DiskError, OpenError, at};
use super::layout::Edits;

const FOLDER_FILE: &str = "manifests.path";
const SETTINGS_FILE: &str = "settings.json";
const GIT_IGNORE: &str = ".gitignore";

/// Saves the path and the settings, and keeps the state folder out of Git.
pub(super) fn write(disk: &mut Disk, dir: &Path, settings: &Value) -> Result<(), DiskError> {
    let real = |path: &Path| path.canonicalize().map_err(at(path));
    let (dir, state) = (real(dir)?, real(&disk.root)?);
    // A folder that holds its own state may be moved or copied as a whole.
    let dir = state
        .strip_prefix(&dir)
        .map(|inside| inside.iter().map(|_| "..").collect())
        .unwrap_or(dir);
    let git_ignore = disk.read(GIT_IGNORE.as_ref())?.unwrap_or("*\n".into());
    disk.keep(Edits::from([
        (FOLDER_FILE.into(), Some(dir.into_os_string().into_vec())),
        (SETTINGS_FILE.into(), Some(settings.to_string().into())),
        (GIT_IGNORE.into(), Some(git_ignore)),
    ]))
}

/// Returns the folder of manifests and the settings. It creates nothing.
pub(super) fn read(state: &Path) -> Result<(PathBuf, Option<Value>), OpenError> {
    let read = |name| disk::read(&state.join(name)).map_err(at(state));
    let dir = read(FOLDER_FILE)?.ok_or_else(|| OpenError::NoState(state.into()))?;
    let settings = match read(SETTINGS_FILE)? {
        Some(bytes) => serde_json::from_slice(&bytes).map_err(|_| OpenError::Corrupt {
            path: state.join(SETTINGS_FILE),
            problem: "it is not JSON".into(),
        })?,
        None => None,
    };
    Ok((state.join(OsString::from_vec(dir)), settings))
}
