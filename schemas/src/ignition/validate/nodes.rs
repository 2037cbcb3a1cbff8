//! Files, directories and links.

use std::collections::HashSet;

use ignition_config::v3_6::{File, Link, NodeGroup, NodeUser, Storage, Unit};

use super::check::{Check, clean, filled, items, text};
use crate::Reason;
use crate::diagnostic::quoted;
use crate::ignition::at::At;
use crate::ignition::data::has_source;
use crate::ignition::spec::{MAX_UNIT_NAME, SPECIAL_MODE_BITS, Spec};

const UNIT_DIRECTORY: &str = "/etc/systemd/system/";

/// The paths that a node may not take.
struct Taken<'a> {
    nodes: HashSet<&'a str>,
    links: HashSet<&'a str>,
    /// Only a prefix of one of these lengths is worth hashing, which keeps a deep path linear.
    link_lengths: HashSet<usize>,
    /// The paths of units and drop-ins, relative to the unit directory.
    unit_files: HashSet<String>,
}

impl<'a> Taken<'a> {
    fn new(storage: &'a Storage, units: &[Unit]) -> Self {
        let links: HashSet<_> = items(&storage.links)
            .iter()
            .map(|link| link.path.as_str())
            .collect();
        let mut unit_files = HashSet::new();
        // A longer name can be no file's, and would be copied for each drop-in.
        for unit in units.iter().filter(|unit| unit.name.len() <= MAX_UNIT_NAME) {
            unit_files.extend(filled(&unit.contents).then(|| unit.name.clone()));
            let dropins = items(&unit.dropins)
                .iter()
                .filter(|dropin| filled(&dropin.contents));
            unit_files.extend(dropins.map(|dropin| format!("{}.d/{}", unit.name, dropin.name)));
        }
        let nodes = HashSet::with_capacity(items(&storage.files).len());
        Self {
            nodes,
            link_lengths: links.iter().map(|path| path.len()).collect(),
            links,
            unit_files,
        }
    }

    fn link_above<'p>(&self, path: &'p str) -> Option<&'p str> {
        let ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .filter(|end| self.link_lengths.contains(end));
        ends.filter_map(|end| path.get(..end))
            .find(|above| self.links.contains(above))
    }
}

impl Check {
    pub(super) fn nodes(&mut self, storage: &Storage, units: &Option<Vec<Unit>>, at: &At) {
        let mut taken = Taken::new(storage, items(units));
        for (at, directory) in at.key("directories").entries(&storage.directories) {
            self.place(&directory.path, &mut taken, &at);
            self.owner(&directory.user, &directory.group, &at);
            self.mode(directory.mode, &directory.path, &at.key("mode"));
        }
        let directories = taken.nodes.clone();
        for (at, file) in at.key("files").entries(&storage.files) {
            self.place(&file.path, &mut taken, &at);
            self.file(file, &at);
        }
        for (at, link) in at.key("links").entries(&storage.links) {
            self.place(&link.path, &mut taken, &at);
            self.link(link, &directories, &at);
        }
    }

    fn place<'a>(&mut self, path: &'a str, taken: &mut Taken<'a>, at: &At) {
        self.path(path, &at.key("path"));
        if !taken.nodes.insert(path) {
            let message = format!("{} is already a file, directory or link", quoted(path));
            self.error(Reason::Duplicate, at, message, "keep one of them");
        }
        if let Some(link) = taken.link_above(path) {
            let message = format!("{} is below the link {}", quoted(path), quoted(link));
            self.error(
                Reason::PathConflict,
                at,
                message,
                "use the path that the link points to",
            );
        }
        if path
            .strip_prefix(UNIT_DIRECTORY)
            .is_some_and(|name| taken.unit_files.contains(name))
        {
            let message = format!(
                "{} is also written by an entry of systemd.units",
                quoted(path)
            );
            self.error(
                Reason::PathConflict,
                &at.key("path"),
                message,
                "keep either this entry or the unit's contents",
            );
        }
    }

    fn owner(&mut self, user: &Option<NodeUser>, group: &Option<NodeGroup>, at: &At) {
        for (key, id, name) in owners(user, group) {
            if id.is_some() && filled(name) {
                self.conflict(
                    &at.key(key),
                    format!("the {key} has both an id and a name"),
                    "keep one of them",
                );
            }
        }
    }

    fn mode(&mut self, mode: Option<i64>, path: &str, at: &At) {
        let Some(mode) = mode else { return };
        if !(0..=0o7777).contains(&mode) {
            let message = format!(
                "mode {mode} of {} is outside 0 to 4095 (octal 7777)",
                quoted(path)
            );
            self.error(
                Reason::InvalidMode,
                at,
                message,
                "write it in decimal, such as 420 for octal 644",
            );
        }
        if self.spec < Spec::V3_6 && mode & SPECIAL_MODE_BITS != 0 {
            let message = format!(
                "mode {mode} of {} has a setuid, setgid or sticky bit, which spec {} ignores",
                quoted(path),
                self.spec
            );
            let hint = match i64::from_str_radix(&mode.to_string(), 8) {
                Ok(meant @ 0..=0o777) => {
                    format!("write {meant} if you meant octal {mode}, or use spec 3.6.0")
                }
                _ => "use spec 3.6.0, or clear the bit".to_owned(),
            };
            self.warn(Reason::SpecialModeIgnored, at, message, hint);
        }
    }

    fn file(&mut self, file: &File, at: &At) {
        self.owner(&file.user, &file.group, at);
        self.mode(file.mode, &file.path, &at.key("mode"));
        if file.overwrite == Some(true) && !has_source(file) {
            let message = format!(
                "{} is to be overwritten but has no contents.source",
                quoted(&file.path)
            );
            self.conflict(
                &at.key("overwrite"),
                message,
                "give a source (\"data:,\" is empty), or remove overwrite",
            );
        }
        if let Some(contents) = &file.contents {
            self.contents(contents, &at.key("contents"));
        }
        for (at, contents) in at.key("append").entries(&file.append) {
            self.contents(contents, &at);
        }
    }

    fn link(&mut self, link: &Link, directories: &HashSet<&str>, at: &At) {
        self.owner(&link.user, &link.group, at);
        let target = text(&link.target);
        if target.is_empty() && self.spec >= Spec::V3_3 {
            let message = format!("the link {} has no target", quoted(&link.path));
            return self.missing(
                &at.key("target"),
                message,
                "give the path that it points to",
            );
        }
        if link.hard != Some(true) {
            return;
        }
        // Ignition resolves a relative target against the link itself, not its directory.
        let base = if target.starts_with('/') {
            ""
        } else {
            &link.path
        };
        if directories.contains(clean(&format!("{base}/{target}")).as_str()) {
            let message = format!("the hard link {} points to a directory", quoted(&link.path));
            self.error(
                Reason::PathConflict,
                at,
                message,
                "remove hard to make it a symbolic link",
            );
        }
        for (key, id, name) in owners(&link.user, &link.group) {
            for field in id
                .map(|_| "id")
                .into_iter()
                .chain(name.as_ref().map(|_| "name"))
            {
                let message = "a hard link has the owner of its target, so this is ignored";
                self.warn(
                    Reason::IgnoredField,
                    &at.key(key).key(field),
                    message,
                    "remove it",
                );
            }
        }
    }
}

fn owners<'a>(
    user: &'a Option<NodeUser>,
    group: &'a Option<NodeGroup>,
) -> impl Iterator<Item = (&'static str, Option<i64>, &'a Option<String>)> {
    let user = user.iter().map(|user| ("user", user.id, &user.name));
    user.chain(group.iter().map(|group| ("group", group.id, &group.name)))
}
