//! Collects the files that one object names, from whoever reads the folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::found::Found;
use super::path::{self, Pattern};
use super::{LocalFiles, Scope, Table, wanted};
use crate::butane::{MANIFEST_KEY, local_paths};
use crate::file_tree::Wanted;
use crate::kinds::Kind;
use crate::{Diagnostic, Digest};

/// What a path holds, or why it cannot be used. The message continues a sentence that starts with the path.
pub type Lookup = Result<Arc<Found>, Diagnostic>;

/// Reads a folder. It is only asked for clean paths inside that folder.
pub trait Reader {
    /// Returns what a path holds.
    fn read(&mut self, wanted: &Wanted) -> Lookup;

    /// Returns the files that match, by their paths below the pattern's folder.
    fn matching(&mut self, pattern: &Pattern) -> Vec<String>;
}

impl LocalFiles {
    /// Reads all that an object names. `origin` is its manifest's path from the top of the served folder.
    pub fn of_object(kind: Kind, object: &Value, origin: &str, reader: &mut dyn Reader) -> Self {
        if let (Kind::MachineConfig, Some(config)) = (kind, object.get(MANIFEST_KEY)) {
            return Self::of_paths(&local_paths(config), origin, reader);
        }
        if !matches!(kind, Kind::BootConfig | Kind::BootProfile) {
            return Self::default();
        }
        let spec = &object["spec"];
        let sources: Vec<_> = wanted::sources_of(spec).collect();
        let contents = wanted::contents_of(spec);
        if sources.is_empty() && contents.is_empty() {
            return Self::default();
        }
        let mut gatherer = Gatherer::new(origin, reader);
        gatherer.is_templated = spec["templated"] == true;
        for path in sources {
            for (source, found) in gatherer.add(origin, &Wanted::File(path.into())) {
                for wanted in found.wanted() {
                    gatherer.add(&source, wanted);
                }
            }
        }
        for wanted in &contents {
            gatherer.add(origin, wanted);
        }
        gatherer.finish()
    }

    /// Reads these paths, which the file at `origin` names.
    pub fn of_paths(paths: &[Wanted], origin: &str, reader: &mut dyn Reader) -> Self {
        let mut gatherer = Gatherer::new(origin, reader);
        for wanted in paths {
            gatherer.add(origin, wanted);
        }
        gatherer.finish()
    }
}

struct Gatherer<'a> {
    manifest: &'a str,
    reader: &'a mut dyn Reader,
    is_templated: bool,
    found: BTreeMap<Wanted, Lookup>,
    claimed: Vec<Wanted>,
}

impl<'a> Gatherer<'a> {
    fn new(manifest: &'a str, reader: &'a mut dyn Reader) -> Self {
        Self {
            manifest,
            reader,
            is_templated: false,
            found: BTreeMap::new(),
            claimed: Vec::new(),
        }
    }

    /// Reads what a path in the file `origin` stands for, and returns what could be read.
    fn add(&mut self, origin: &str, wanted: &Wanted) -> Vec<(String, Arc<Found>)> {
        let paths = self.expand(origin, wanted);
        // A path so wide that it takes in the manifest itself would take in the manifests around it too.
        let covers_manifest = paths.iter().any(|wanted| match wanted {
            Wanted::File(path) => path == self.manifest,
            Wanted::Tree(path) => path::is_below(self.manifest, path),
        });
        if !covers_manifest {
            self.claimed.extend_from_slice(&paths);
        }
        let mut read = Vec::new();
        for wanted in paths {
            let lookup = self.reader.read(&wanted);
            if let Ok(found) = &lookup {
                read.push((wanted.path().into(), found.clone()));
            }
            self.found.insert(wanted, lookup);
        }
        read
    }

    /// A path that is refused yields nothing here. Its error comes when it is looked up.
    fn expand(&mut self, origin: &str, wanted: &Wanted) -> Vec<Wanted> {
        let pattern = Pattern::of(origin, wanted.path()).filter(|_| self.is_templated);
        let resolved = path::resolve(origin, wanted.path());
        match (wanted, pattern) {
            (Wanted::File(_), Some(pattern)) => self
                .reader
                .matching(&pattern)
                .iter()
                .map(|below| Wanted::File(pattern.join(below)))
                .collect(),
            (Wanted::File(_), None) => Vec::from_iter(resolved.map(Wanted::File)),
            (Wanted::Tree(_), _) => Vec::from_iter(resolved.map(Wanted::Tree)),
        }
    }

    fn finish(self) -> LocalFiles {
        let table = Table {
            digest: Digest::of_fields(&(self.manifest, &self.found)),
            found: self.found,
            claimed: self.claimed,
        };
        LocalFiles(Some(Scope {
            origin: self.manifest.into(),
            table: Arc::new(table),
        }))
    }
}
