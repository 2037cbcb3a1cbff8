//! Temporary files that go with the test process, however it ends.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::{NamedTempFile, TempDir};

/// Statics are never dropped, so a shell removes the folder when this process's end closes its input.
/// It has a process group of its own to survive Ctrl-C.
static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    let root = TempDir::with_prefix("kindling-tests-")
        .expect("create a temporary folder")
        .keep();
    let cleaner = Command::new("sh")
        .args([
            "-c",
            r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#,
        ])
        .arg(&root)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .expect("start sh");
    (root, cleaner)
});

/// Makes an empty folder, which is removed on drop.
pub fn scratch() -> TempDir {
    TempDir::with_prefix_in("t", &ROOT.0).expect("create a temporary folder")
}

/// Writes or replaces a file in one step, making its folders, and returns its path.
pub fn write_file(path: impl Into<PathBuf>, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = path.into();
    let write = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(contents.as_ref())?;
        file.persist(&path)?;
        Ok(())
    };
    write().unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    path
}

pub(crate) fn read_lossy(path: &Path) -> String {
    let bytes =
        fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}
