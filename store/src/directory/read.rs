//! Reads files and folders once, for commands that keep no state.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::local::LocalFiles;
use kindling_schemas::manifest::{Fault, Place, Position};
use kindling_schemas::world::Change;
use kindling_schemas::{Diagnostic, World};
use serde::Serialize;
use serde_json::Value;

use super::manifests::{self, ManifestFile, ManifestSet};
use super::named::{self, CONFIG_EXTENSIONS, Gathered};
use super::plain::OnceReader;
use super::scan;

/// What some files and folders hold.
#[derive(Default)]
pub struct Folder {
    /// The objects. Whatever could not be read as objects is among its faults.
    pub world: World,
    /// The plain Ignition configs.
    pub ignition_files: Vec<IgnitionFile>,
    /// The plain Butane files, which are only ever among the paths that were given.
    pub butane_files: Vec<ButaneFile>,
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

/// A plain Butane config. It has no `Debug`, because it may hold credentials.
pub struct ButaneFile {
    /// The file that holds it.
    pub path: PathBuf,
    /// The config, which is not translated.
    pub value: Value,
}

/// A position in a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, derive_more::Display)]
#[display("{}:{line}:{column}", OneLine(&file.to_string_lossy()))]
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

/// Objects that come from no file have no location.
impl From<World> for Folder {
    fn from(world: World) -> Self {
        Self {
            world,
            ..Self::default()
        }
    }
}

impl Folder {
    /// Finds the diagnostic's field, or else the nearest field that encloses it.
    pub fn locate(&self, diagnostic: &Diagnostic) -> Option<Location> {
        self.faults
            .get(diagnostic)
            .cloned()
            .or_else(|| self.locate_field(&diagnostic.object, &diagnostic.field))
    }

    /// Finds an object's field, or else the nearest field that encloses it.
    pub fn locate_field(&self, object: &str, field: &str) -> Option<Location> {
        let (file, place) = self.origins.get(object)?;
        Some(Location::new(&file.path, file.find(place, field)?))
    }

    /// Makes the fault a diagnostic that [`Self::locate`] can find.
    fn note(&mut self, file: &Path, fault: &Fault) -> Diagnostic {
        let diagnostic = manifests::diagnostic(file, fault);
        if let Some(position) = fault.position {
            self.faults
                .insert(diagnostic.clone(), Location::new(file, position));
        }
        diagnostic
    }

    /// Returns a group's manifests, and notes which other files they name and which they do not.
    fn gather(&mut self, group: Group) -> Vec<Gathered> {
        let Some(root) = &group.root else {
            return group.files.into_iter().map(Gathered::alone).collect();
        };
        let manifests = named::gather(root, group.files.iter(), &mut OnceReader::new(root));
        let local = manifests.iter().flat_map(|manifest| &manifest.local);
        for (wanted, found) in local.flat_map(LocalFiles::looked_up) {
            // A problem inside a named file has that file's path as its object.
            if let Ok(found) = found
                && let Some(file) = found.as_file()
            {
                self.origins.entry(wanted.path().into()).or_insert_with(|| {
                    let file = ManifestFile::unparsed(root.join(wanted.path()), &file.bytes);
                    (Arc::new(file), Place::default())
                });
            }
        }
        let unused = named::unused(root, &manifests, &group.configs);
        self.warnings.extend(unused);
        manifests
    }
}

/// The files that were found under one path, or that were given from one folder.
#[derive(Default)]
struct Group {
    /// The folder that named paths may not leave. Standard input has none.
    root: Option<PathBuf>,
    files: Vec<Arc<ManifestFile>>,
    /// The Butane and Ignition files that were found, which count only where they are named.
    configs: Vec<PathBuf>,
}

/// Reads files, whatever their names, and the manifests and `.ign` files under folders. `-` is standard input.
pub fn read(paths: &[PathBuf]) -> Folder {
    let mut set = ManifestSet::default();
    let mut folder = Folder::from(World::new(manifests::pool_access()));
    let mut files = Vec::new();
    for group in parse_all(paths) {
        folder.files_read += group.files.len();
        for Gathered { file, local } in folder.gather(group) {
            set.add(&file, &local);
            files.push(file.clone());
            if let Some((place, value)) = file.contents.butane.clone() {
                let path = file.path.clone();
                folder
                    .origins
                    .insert(path.display().to_string(), (file.clone(), place));
                folder.butane_files.push(ButaneFile { path, value });
            }
            for (place, value) in file.contents.ignition.clone() {
                let path = file.path.clone();
                folder
                    .origins
                    .entry(path.display().to_string())
                    .or_insert((file.clone(), place));
                folder.ignition_files.push(IgnitionFile { path, value });
            }
        }
    }
    let errors = set
        .faults
        .iter()
        .map(|(path, fault)| folder.note(path, fault))
        .collect();
    folder.world.set_load_errors(errors);
    let objects = set.objects.into_iter().map(|(id, definition)| {
        folder
            .origins
            .insert(id.to_string(), (definition.file, definition.place));
        Change::Put(
            id.kind
                .decode_with_files(&definition.value, &definition.local_files),
        )
    });
    folder.world.apply(objects);
    for file in files {
        for fault in file.warnings_in(&folder.world) {
            let warning = folder.note(&file.path, fault);
            folder.warnings.push(warning);
        }
    }
    folder
}

/// Parses each file once, however many of the paths lead to it.
fn parse_all(paths: &[PathBuf]) -> Vec<Group> {
    let extensions = [manifests::EXTENSIONS, &CONFIG_EXTENSIONS].concat();
    let mut groups = Vec::<Group>::new();
    let mut visited = HashSet::new();
    for path in paths {
        let root = match path {
            _ if path == Path::new("-") => None,
            _ if path.is_dir() => Some(path.clone()),
            _ => path.parent().map(PathBuf::from),
        };
        let known = groups.pop_if(|group| group.root == root);
        let mut group = known.unwrap_or(Group {
            root,
            ..Group::default()
        });
        let mut add = |file: PathBuf, bytes| {
            group.files.push(Arc::new(if file == *path {
                ManifestFile::parse_given(file, bytes, paths.len() == 1)
            } else {
                ManifestFile::parse(file, bytes)
            }));
        };
        if path == Path::new("-") {
            add(path.clone(), scan::read_stream(io::stdin().lock()));
        } else if path.is_dir() {
            for (path, stamp) in scan::list(path, &extensions, None) {
                if stamp.is_ok() && scan::has_extension(&path, &CONFIG_EXTENSIONS) {
                    group.configs.push(path.clone());
                }
                match stamp {
                    Ok(_) if scan::has_extension(&path, &["bu"]) => {}
                    Ok(stamp) if !visited.insert(stamp.identity) => {}
                    Ok(_) => add(path.clone(), scan::read_file(&path)),
                    Err(fault) => add(path, Err(fault)),
                }
            }
        } else if scan::identity_of(path).is_none_or(|identity| visited.insert(identity)) {
            add(path.clone(), scan::read_file(path));
        }
        groups.push(group);
    }
    groups
}
