//! What the rules need to know about a config's entries, by name and without their contents.

use std::collections::BTreeMap;
use std::ops::Bound;

use kindling_schemas::ignition::types::{NodeUser, Unit};
use kindling_schemas::ignition::{self, Config, MAX_UNIT_NAME, has_source};

use crate::entries::{EntryId, EntrySpace, files, filesystems, units};

const UNIT_DIRECTORY: &str = "/etc/systemd/system";
/// The directories of a deeper path are not looked at, which keeps the cost linear in a path's length.
pub(crate) const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NodeKind {
    File,
    Directory,
    Link,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// The entry names none, which makes it root's.
    Unset,
    Root,
    User,
}

/// A file, directory or link that Ignition writes.
#[derive(Clone)]
pub(super) struct Node {
    /// The entry that it comes from, which may be a unit or a drop-in.
    pub(super) entry: EntryId,
    pub(super) kind: NodeKind,
    pub(super) owner: Owner,
    /// Whether Ignition fails if the image has something else at the path.
    pub(super) needs_free_path: bool,
}

#[derive(Clone, Copy)]
pub(super) struct UnitFacts {
    pub(super) enabled: bool,
    /// Whether it or a drop-in has an `[Install]` section. That is unknown if its contents are the image's.
    pub(super) has_install: Option<bool>,
}

#[derive(Default)]
pub(crate) struct Index {
    pub(super) nodes: BTreeMap<String, Node>,
    pub(super) units: BTreeMap<String, UnitFacts>,
    /// The path of each filesystem that has one, by its device.
    pub(super) mounts: BTreeMap<String, String>,
}

impl Index {
    /// Indexes every entry of the config.
    pub(crate) fn of(config: &Config) -> Self {
        Self::of_wanted(config, |_, _| true)
    }

    /// Indexes those entries of the config that are `wanted`.
    pub(super) fn of_wanted(config: &Config, wanted: impl Fn(EntrySpace, &str) -> bool) -> Self {
        let mut index = Self::default();
        let mut add = |path: &String, kind, user: &Option<NodeUser>, needs_free_path| {
            if wanted(EntrySpace::Path, path) {
                let node = Node {
                    entry: EntryId::new(EntrySpace::Path, path),
                    kind,
                    owner: owner(user.as_ref()),
                    needs_free_path,
                };
                index.nodes.insert(path.clone(), node);
            }
        };
        for file in files(config) {
            let is_new = has_source(file) && file.overwrite != Some(true);
            add(&file.path, NodeKind::File, &file.user, is_new);
        }
        if let Some(storage) = &config.storage {
            for it in storage.directories.iter().flatten() {
                add(&it.path, NodeKind::Directory, &it.user, false);
            }
            for it in storage.links.iter().flatten() {
                let is_new = it.overwrite != Some(true);
                add(&it.path, NodeKind::Link, &it.user, is_new);
            }
        }
        for (device, path) in mounts(config) {
            if wanted(EntrySpace::Filesystem, device) {
                index.mounts.insert(device.into(), path.into());
            }
        }
        for unit in units(config) {
            // A longer name can be no file's, and would be copied for each drop-in.
            if unit.name.len() <= MAX_UNIT_NAME && wanted(EntrySpace::Unit, &unit.name) {
                index.add_unit(unit);
            }
        }
        index
    }

    fn add_unit(&mut self, unit: &Unit) {
        let own = unit.contents.as_deref().filter(|text| !text.is_empty());
        let dropins = unit.dropins.iter().flatten().filter_map(|dropin| {
            let text = dropin.contents.as_deref().filter(|text| !text.is_empty())?;
            Some((format!("{}.d/{}", unit.name, dropin.name), text))
        });
        let mut has_install = false;
        for (name, text) in dropins.chain(own.map(|text| (unit.name.clone(), text))) {
            has_install = has_install || ignition::has_install_section(text);
            let node = Node {
                entry: EntryId::new(EntrySpace::Unit, &unit.name),
                kind: NodeKind::File,
                owner: Owner::Root,
                needs_free_path: false,
            };
            self.nodes.insert(format!("{UNIT_DIRECTORY}/{name}"), node);
        }
        let facts = UnitFacts {
            enabled: unit.enabled == Some(true),
            has_install: (has_install || own.is_some()).then_some(has_install),
        };
        self.units.insert(unit.name.clone(), facts);
    }

    /// Returns the path of the first node below a path.
    pub(super) fn first_below(&self, path: &str) -> Option<&str> {
        Some(self.below(path).next()?.0)
    }

    fn below<'a>(&'a self, path: &str) -> impl Iterator<Item = (&'a String, &'a Node)> + use<'a> {
        let prefix = format!("{path}/");
        let from = (Bound::Included(prefix.as_str()), Bound::Unbounded);
        let later = self.nodes.range::<str, _>(from);
        later.take_while(move |(below, _)| below.starts_with(&prefix))
    }

    /// Returns the entries of either config that merge with one of the other, or may be invalid beside one.
    pub(crate) fn meetings(&self, other: &Self) -> Vec<EntryId> {
        let mut both = [self, other];
        both.sort_by_key(|it| it.nodes.len() + it.units.len());
        let [small, large] = both;
        let holds_no_others = |node: &&Node| node.kind != NodeKind::Directory;
        let mut found = Vec::new();
        for (path, node) in &small.nodes {
            let above = parents(path).filter_map(|parent| large.nodes.get(parent));
            let below = large.below(path).take_while(|_| holds_no_others(&node));
            let met = above
                .filter(holds_no_others)
                .chain(large.nodes.get(path))
                .chain(below.map(|(_, below)| below));
            found.extend(met.flat_map(|met| [node.entry.clone(), met.entry.clone()]));
        }
        let units = small
            .units
            .keys()
            .filter(|it| large.units.contains_key(*it));
        found.extend(units.map(|name| EntryId::new(EntrySpace::Unit, name)));
        found
    }
}

/// Returns the directories above a path, from the top down.
pub(super) fn parents(path: &str) -> impl Iterator<Item = &str> {
    let ends = path.match_indices('/').take(MAX_DEPTH);
    ends.filter_map(|(end, _)| path.get(..end))
}

/// Returns the device and the path of each filesystem that Ignition mounts.
pub(super) fn mounts(config: &Config) -> impl Iterator<Item = (&str, &str)> {
    filesystems(config)
        .iter()
        .filter(|it| !matches!(it.format.as_deref(), Some("swap" | "none")))
        .filter_map(|it| Some((it.device.as_str(), it.path.as_deref()?)))
        .filter(|(_, path)| !matches!(*path, "" | "/"))
}

fn owner(user: Option<&NodeUser>) -> Owner {
    match user.map(|user| (user.id, user.name.as_deref().unwrap_or_default())) {
        None | Some((None, "")) => Owner::Unset,
        Some((Some(0), _) | (_, "root")) => Owner::Root,
        Some(_) => Owner::User,
    }
}
