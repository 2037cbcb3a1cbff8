//! Where programs and test data are.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Where distributions put the programs that an ordinary user's PATH lacks.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/sbin", "/usr/lib/dracut/modules.d/30ignition"];

pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// Returns the folder that `scripts/tools` fills.
pub(crate) fn tools() -> Option<PathBuf> {
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    Some(
        variable("KINDLING_TOOLS")
            .or_else(|| Some(cache?.join("kindling/tools")))?
            .join("bin"),
    )
}

/// Finds a real program: in `KUBEBUILDER_ASSETS`, among those that `scripts/tools` got, or on the system.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = variable("KUBEBUILDER_ASSETS")
        .into_iter()
        .chain(tools())
        .chain(env::split_paths(&path))
        .chain(SYSTEM_FOLDERS.map(PathBuf::from))
        .map(|folder| folder.join(name))
        .find(|file| file.is_file());
    let Some(found) = found else {
        panic!(
            "this test needs the program {name}: run scripts/test, which gets it, or put it on PATH"
        )
    };
    found
}

/// Returns the root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("this crate is inside the workspace")
}

/// Finds optional test data in `../shared`, beside the checkout. When it is absent, this prints what is left out.
pub(crate) fn shared_data(name: &str, left_out: &str) -> Option<PathBuf> {
    let path = repository().join("../shared").join(name);
    if !path.exists() {
        // `eprintln!` would be captured, and so hidden when the test passes.
        let _ = writeln!(
            std::io::stderr(),
            "note: ../shared/{name} is absent, so {left_out}"
        );
        return None;
    }
    Some(path)
}
