//! Reads files and folders once, for commands that look and then end.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::manifest::{Place, Position};
use kindling_schemas::world::Change;
use kindling_schemas::{Diagnostic, World};
use serde::Serialize;
use serde_json::Value;

use super::source::{Gathered, MANIFESTS, Source};
use super::{pool_access, scan};

/// What some files and folders hold.
pub struct Folder {
    /// Whatever could not be read as objects is among its faults.
    pub world: World,
    pub ignition_files: Vec<IgnitionFile>,
    pub files_read: usize,
    /// By the name that a diagnostic gives the object.
    origins: HashMap<String, (Arc<Source>, Place)>,
    faults: HashMap<Diagnostic, Location>,
}

/// A plain Ignition config. It has no `Debug`, because it may hold credentials.
pub struct IgnitionFile {
    pub path: PathBuf,
    pub value: Value,
}

/// Line and column count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    pub file: PathBuf,
    pub line: usize,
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
    /// Where the diagnostic's field is, or else the nearest field that encloses it.
    pub fn locate(&self, diagnostic: &Diagnostic) -> Option<Location> {
        self.faults.get(diagnostic).cloned().or_else(|| {
            let (source, place) = self.origins.get(&diagnostic.object)?;
            Some(Location::new(
                &source.path,
                source.find(place, &diagnostic.field)?,
            ))
        })
    }
}

/// Reads files, whatever their names, and the manifests and `.ign` files under folders. `-` is standard input.
pub fn read(paths: &[PathBuf]) -> Folder {
    let sources = sources(paths);
    let (mut gathered, mut origins, mut ignition_files) =
        (Gathered::default(), HashMap::new(), Vec::new());
    for source in &sources {
        gathered.add(source);
        for (place, value) in &source.ignition {
            origins
                .entry(source.path.display().to_string())
                .or_insert_with(|| (source.clone(), place.clone()));
            ignition_files.push(IgnitionFile {
                path: source.path.clone(),
                value: value.clone(),
            });
        }
    }
    let mut world = World::new(pool_access());
    world.set_faults(gathered.diagnostics());
    world.apply(
        gathered
            .objects
            .iter()
            .map(|((kind, _), (_, _, value))| Change::Put(kind.decode(value))),
    );
    let faults = (world.faults().iter().zip(&gathered.faults))
        .filter_map(|(diagnostic, (path, fault))| {
            Some((diagnostic.clone(), Location::new(path, fault.position?)))
        })
        .collect();
    for ((kind, key), (source, place, _)) in gathered.objects {
        origins.insert(format!("{kind} {key}"), (source, place));
    }
    Folder {
        world,
        ignition_files,
        files_read: sources.len(),
        origins,
        faults,
    }
}

fn sources(paths: &[PathBuf]) -> Vec<Arc<Source>> {
    let extensions = [MANIFESTS, &["ign"]].concat();
    let (mut sources, mut visited) = (Vec::new(), HashSet::new());
    let mut add = |path, bytes| sources.push(Arc::new(Source::parse(path, bytes)));
    for path in paths {
        if path == Path::new("-") {
            add(path.clone(), scan::read_stream(io::stdin().lock()));
        } else if path.is_dir() {
            for (path, stamp) in scan::list(path, &extensions, None) {
                if stamp
                    .as_ref()
                    .map_or(true, |stamp| visited.insert(stamp.identity))
                {
                    let bytes = stamp.and_then(|_| scan::read_file(&path));
                    add(path, bytes);
                }
            }
        } else if fs::metadata(path)
            .map_or(true, |metadata| visited.insert(scan::identity(&metadata)))
        {
            add(path.clone(), scan::read_file(path));
        }
    }
    sources
}
