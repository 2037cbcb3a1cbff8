//! Reads files and folders once, for commands that keep no state.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::manifest::{Place, Position};
use kindling_schemas::world::Change;
use kindling_schemas::{Diagnostic, World};
use serde::Serialize;
use serde_json::Value;

use super::manifests::{self, ManifestFile, ManifestSet};
use super::scan;

/// What some files and folders hold.
pub struct Folder {
    /// The objects. Whatever could not be read as objects is among its faults.
    pub world: World,
    /// The plain Ignition configs.
    pub ignition_files: Vec<IgnitionFile>,
    /// What the files hold for the machines, and is left out.
    pub warnings: Vec<Diagnostic>,
    /// How many files were read.
    pub files_read: usize,
    /// Where each object is defined, by the name that a diagnostic gives it.
    origins: HashMap<String, (Arc<ManifestFile>, Place)>,
    faults: HashMap<Diagnostic, Location>,
}

/// A plain Ignition config. It has no `Debug`, because it may hold credentials.
pub struct IgnitionFile {
    /// The file that holds it.
    pub path: PathBuf,
    /// The config, which is not validated.
    pub value: Value,
}

/// A position in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    /// The path, as it was given or found.
    pub file: PathBuf,
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted from 1.
    pub column: usize,
}

impl Location {
    fn new(file: &Path, Position { line, column }: Position) -> Self {
        Self {
            file: file.into(),
            line,
            column,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}:{}",
            OneLine(&self.file.to_string_lossy()),
            self.line,
            self.column
        )
    }
}

impl Folder {
    /// Finds the diagnostic's field, or else the nearest field that encloses it.
    pub fn locate(&self, diagnostic: &Diagnostic) -> Option<Location> {
        let of_file = self.faults.get(diagnostic).cloned();
        of_file.or_else(|| self.locate_field(&diagnostic.object, &diagnostic.field))
    }

    /// Finds an object's field, or else the nearest field that encloses it.
    pub fn locate_field(&self, object: &str, field: &str) -> Option<Location> {
        let (file, place) = self.origins.get(object)?;
        Some(Location::new(&file.path, file.find(place, field)?))
    }

    fn add_warnings(&mut self, file: &ManifestFile) {
        for fault in file.warnings_in(&self.world) {
            let warning = manifests::diagnostic(&file.path, fault);
            let location = fault.position.map(|at| Location::new(&file.path, at));
            self.faults.extend(location.map(|it| (warning.clone(), it)));
            self.warnings.push(warning);
        }
    }
}

/// Reads files, whatever their names, and the manifests and `.ign` files under folders. `-` is standard input.
pub fn read(paths: &[PathBuf]) -> Folder {
    let files = parse_all(paths);
    let mut set = ManifestSet::default();
    let mut folder = Folder {
        world: World::new(manifests::pool_access()),
        ignition_files: Vec::new(),
        warnings: Vec::new(),
        files_read: files.len(),
        origins: HashMap::new(),
        faults: HashMap::new(),
    };
    for file in &files {
        set.add(file);
        for (place, value) in file.ignition.iter().cloned() {
            let path = file.path.clone();
            folder
                .origins
                .entry(path.display().to_string())
                .or_insert((file.clone(), place));
            folder.ignition_files.push(IgnitionFile { path, value });
        }
    }
    folder.world.set_load_errors(set.diagnostics());
    for (path, fault) in &set.faults {
        if let Some(position) = fault.position {
            folder.faults.insert(
                manifests::diagnostic(path, fault),
                Location::new(path, position),
            );
        }
    }
    let objects = set.objects.into_iter().map(|(id, definition)| {
        folder
            .origins
            .insert(id.to_string(), (definition.file, definition.place));
        Change::Put(id.kind.decode(&definition.value))
    });
    folder.world.apply(objects);
    files.iter().for_each(|file| folder.add_warnings(file));
    folder
}

/// Parses each file once, however many of the paths lead to it.
fn parse_all(paths: &[PathBuf]) -> Vec<Arc<ManifestFile>> {
    let extensions = [manifests::EXTENSIONS, &["ign"]].concat();
    let (mut files, mut visited) = (Vec::new(), HashSet::new());
    let mut add = |path, bytes| files.push(Arc::new(ManifestFile::parse(path, bytes)));
    for path in paths {
        if path == Path::new("-") {
            add(path.clone(), scan::read_stream(io::stdin().lock()));
        } else if path.is_dir() {
            for (path, stamp) in scan::list(path, &extensions, None) {
                match stamp {
                    Ok(stamp) if !visited.insert(stamp.identity) => {}
                    Ok(_) => add(path.clone(), scan::read_file(&path)),
                    Err(fault) => add(path, Err(fault)),
                }
            }
        } else if scan::identity_of(path).is_none_or(|identity| visited.insert(identity)) {
            add(path.clone(), scan::read_file(path));
        }
    }
    files
}
