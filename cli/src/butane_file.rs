//! Translating a plain Butane file, with the local files that it names.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use kindling_schemas::butane::{self, Compression, Translation};
use kindling_schemas::local::{self, LocalFiles};
use kindling_schemas::{Diagnostic, ignition};
use kindling_store::directory::{self, ButaneFile, Folder, IgnitionFile};

use crate::input;
use crate::output::{Outcome, Usage};

/// The argument that says where a plain Butane file's local files are.
#[derive(Default, clap::Args)]
pub(crate) struct FilesDirArgs {
    /// The folder that a plain Butane file's local paths are in. Default: the file's own
    #[arg(long, value_name = "DIR")]
    files_dir: Option<PathBuf>,
}

impl FilesDirArgs {
    /// Fails if the flag is given, but would have no effect on what was read.
    pub(crate) fn check_use(&self, folder: &Folder) -> Outcome {
        let has_butane = !folder.butane_files.is_empty();
        let usage = "--files-dir is for a plain Butane file; a manifest's paths are relative to the manifest";
        ensure!(self.files_dir.is_none() || has_butane, Usage(usage.into()));
        Ok(())
    }

    /// Translates a file, and hands the result to `then`. All problems come back with the file's name and keys.
    pub(crate) fn translate<T>(
        &self,
        file: &ButaneFile,
        compression: Compression,
        then: impl FnOnce(&Translation) -> (Option<T>, Vec<Diagnostic>),
    ) -> (Option<T>, Vec<Diagnostic>) {
        let files = self.local_files(file);
        let mut problems = Vec::new();
        let translation = butane::translate(&file.value, &files, compression, &mut problems);
        let result = translation.and_then(|translation| {
            let (result, found) = then(&translation);
            problems.extend(found.into_iter().map(|problem| translation.place(problem)));
            result
        });
        (result, input::in_file(&file.path, problems))
    }

    fn local_files(&self, file: &ButaneFile) -> LocalFiles {
        // Standard input is in no folder.
        let own = file.path.parent().filter(|_| file.path != Path::new("-"));
        let Some(folder) = self.files_dir.as_deref().or(own) else {
            return LocalFiles::default();
        };
        directory::local_files(folder, &local::named_by_butane(&file.value))
    }
}

/// Puts the Ignition config that each plain Butane file stands for in its place. One that has errors adds them to
/// the world's.
pub(crate) fn replace_with_ignition(folder: &mut Folder) {
    let mut errors = folder.world.load_errors().to_vec();
    for file in std::mem::take(&mut folder.butane_files) {
        let (value, problems) =
            FilesDirArgs::default().translate(&file, Compression::Never, |it| {
                let value = it.ignition();
                let parsed = ignition::parse(&value);
                (parsed.config.map(|_| value), parsed.diagnostics)
            });
        errors.extend(problems.into_iter().filter(Diagnostic::is_error));
        let path = file.path;
        let translated = value.map(|value| IgnitionFile { path, value });
        folder.ignition_files.extend(translated);
    }
    folder.world.set_load_errors(errors);
}
