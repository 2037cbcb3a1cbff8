//! Gives each object the plain files that it names, and keeps those files from being read as manifests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kindling_schemas::local::{LocalFiles, Reader};
use kindling_schemas::{Diagnostic, Reason};

use super::manifests::ManifestFile;
use super::plain;

/// The extensions of the files that count only where they are named.
pub(super) const CONFIG_EXTENSIONS: [&str; 2] = ["bu", "ign"];

/// A manifest file, with the plain files of each of its objects.
pub(super) struct Gathered {
    pub(super) file: Arc<ManifestFile>,
    /// One item for each of the file's objects, in their order.
    pub(super) local: Vec<LocalFiles>,
}

impl Gathered {
    /// Takes a file that is in no folder, such as standard input.
    pub(super) fn alone(file: Arc<ManifestFile>) -> Self {
        let local = vec![LocalFiles::default(); file.objects.len()];
        Self { file, local }
    }
}

/// Returns those of the files under `root` that are manifests, and not the data of another.
pub(super) fn gather<'a>(
    root: &Path,
    files: impl Iterator<Item = &'a Arc<ManifestFile>>,
    reader: &mut dyn Reader,
) -> Vec<Gathered> {
    let with_local = |file: &Arc<ManifestFile>| {
        let origin = file.path_under(root);
        let local = file
            .objects
            .iter()
            .map(|(id, _, object)| LocalFiles::of_object(id.kind, object, &origin, reader));
        Gathered {
            local: local.collect(),
            file: file.clone(),
        }
    };
    let mut all: Vec<_> = files.map(with_local).collect();
    // What a file of data seems to name does not count. So files that name each other all stay manifests.
    let by_any = Claimed::by(root, all.iter());
    let sure = all.iter().filter(|it| !by_any.covers(&it.file.path));
    let claimed = Claimed::by(root, sure);
    all.retain(|it| !claimed.covers(&it.file.path));
    all
}

/// Returns a warning for each of these Butane and Ignition files that no manifest names.
pub(super) fn unused(root: &Path, manifests: &[Gathered], configs: &[PathBuf]) -> Vec<Diagnostic> {
    // A folder of nothing but configs is checked as such.
    if configs.is_empty() || manifests.iter().all(|it| it.file.objects.is_empty()) {
        return Vec::new();
    }
    let claimed = Claimed::by(root, manifests.iter());
    let is_pointer = |path: &Path| {
        path.canonicalize()
            .is_ok_and(|it| plain::is_in_state_folder(&it))
    };
    let warning = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let message = "no machine uses this file, because no BootConfig or BootProfile names it";
        let hint = format!(
            "name it with `ignitionFrom: [{{file: {name}}}]`, or list it in .kindlingignore"
        );
        Diagnostic::warning(Reason::Unused, "", message, hint).of(path.display())
    };
    let unnamed = configs
        .iter()
        .filter(|path| !claimed.covers(path) && !is_pointer(path));
    unnamed.map(warning).collect()
}

/// The files and trees that hold data, each as it was named and with its links resolved.
struct Claimed(HashSet<PathBuf>);

impl Claimed {
    fn by<'a>(root: &Path, files: impl Iterator<Item = &'a Gathered>) -> Self {
        let claimed = files.flat_map(|it| &it.local).flat_map(LocalFiles::claimed);
        let mut paths: HashSet<_> = claimed.map(|wanted| root.join(wanted.path())).collect();
        let real: Vec<_> = paths.iter().flat_map(|path| path.canonicalize()).collect();
        paths.extend(real);
        Self(paths)
    }

    fn covers(&self, path: &Path) -> bool {
        let is_claimed = |path: &Path| path.ancestors().any(|above| self.0.contains(above));
        !self.0.is_empty()
            && (is_claimed(path) || path.canonicalize().is_ok_and(|it| is_claimed(&it)))
    }
}
