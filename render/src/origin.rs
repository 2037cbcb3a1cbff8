//! Which object gave each entry of a merged config.

use std::collections::{BTreeMap, HashMap};

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::child;
use kindling_schemas::ignition::{Config, MAX_UNIT_NAME};
use kindling_schemas::kinds::Kind;

/// An entry of one of a config's lists, as merging tells it from others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EntryId {
    /// Files, directories and links share `path`.
    pub(crate) space: &'static str,
    pub(crate) key: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) id: EntryId,
    pub(crate) object: String,
    pub(crate) field: String,
    /// Whether the object holds the entry as Ignition, so that a path inside the entry is valid there too.
    literal: bool,
    /// Made from settings, so that a file inherits nothing from earlier layers.
    pub(crate) generated: bool,
    /// Such as `file` or `link`.
    pub(crate) kind: &'static str,
    /// The entry's fields that the object sets.
    pub(crate) sets: Vec<&'static str>,
}

/// In the order of merging, so the last origin of an entry is the one that won.
/// The second list has every object that was merged, even one with no entries.
#[derive(Default)]
pub(crate) struct Origins(pub(crate) Vec<Origin>, pub(crate) Vec<String>);

impl Origins {
    /// `config` is what `object` holds at `field`, if `literal`, or else was made from that.
    pub(crate) fn record(&mut self, config: &Config, object: &str, field: &str, literal: bool) {
        if self.1.last().is_none_or(|last| last != object) {
            self.1.push(object.into());
        }
        // Spec 2 is not literal either, but it comes from a field that holds Ignition.
        let generated = !literal && !field.ends_with("config") && !field.ends_with("ignition");
        self.0.extend(entries(config).into_iter().map(
            |Entry {
                 id,
                 path,
                 kind,
                 sets,
             }| Origin {
                id,
                kind,
                sets,
                generated,
                object: object.into(),
                field: if literal {
                    child(field, &path)
                } else {
                    field.into()
                },
                literal,
            },
        ));
    }

    /// `config` was read from the text that `object` holds at `field`.
    pub(crate) fn record_source(&mut self, config: &Config, object: &str, field: &str) {
        let earlier = self.0.len();
        self.record(config, object, field, false);
        self.0
            .iter_mut()
            .skip(earlier)
            .for_each(|origin| origin.generated = false);
    }
}

pub(crate) fn is_secret(object: &str) -> bool {
    object.split(' ').next() == Some(Kind::Secret.name())
}

/// Moves each problem of the merged `config` to the object that last touched its entry, or else to `fallback`.
pub(crate) fn blame(
    problems: Vec<Diagnostic>,
    config: &Config,
    origins: &[&Origins],
    fallback: &str,
) -> Vec<Diagnostic> {
    if problems.is_empty() {
        return problems;
    }
    let origins = origins.iter().flat_map(|origins| &origins.0);
    let last: BTreeMap<_, _> = origins.map(|origin| (&origin.id, origin)).collect();
    let by_path: HashMap<_, _> = entries(config)
        .into_iter()
        .filter_map(|entry| Some((entry.path, *last.get(&entry.id)?)))
        .collect();
    let blame = |mut problem: Diagnostic| {
        // The path of an entry ends with its index.
        let end = problem.field.find(']').map_or(0, |at| at + 1);
        let (path, rest) = problem.field.split_at(end);
        let Some(origin) = by_path.get(path) else {
            return problem.of(fallback);
        };
        problem.field = format!("{}{}", origin.field, if origin.literal { rest } else { "" });
        problem.of(&origin.object)
    };
    problems.into_iter().map(blame).collect()
}

struct Entry {
    id: EntryId,
    /// Its place in the config.
    path: String,
    kind: &'static str,
    sets: Vec<&'static str>,
}

fn entries(config: &Config) -> Vec<Entry> {
    let mut found = Vec::new();
    let mut add = |space, kind, key, path, sets: &[(&'static str, bool)]| {
        let sets = sets
            .iter()
            .filter(|(_, set)| *set)
            .map(|(name, _)| *name)
            .collect();
        found.push(Entry {
            id: EntryId { space, key },
            path,
            kind,
            sets,
        });
    };
    macro_rules! list {
        ($section:ident . $list:ident, $space:literal, $kind:literal, $item:ident . $key:ident, $sets:expr) => {
            let items = config
                .$section
                .iter()
                .flat_map(|section| section.$list.iter().flatten());
            for (index, $item) in items.enumerate() {
                let path = format!("{}.{}[{index}]", stringify!($section), stringify!($list));
                add($space, $kind, $item.$key.clone(), path, &$sets);
            }
        };
    }
    macro_rules! sets {
        ($item:ident: $($field:ident)* $(, $name:literal = $set:expr)*) => {
            [$(($name, $set),)* $((stringify!($field), $item.$field.is_some()),)*]
        };
    }
    list!(
        storage.directories,
        "path",
        "directory",
        it.path,
        sets!(it: mode user group overwrite)
    );
    list!(
        storage.files,
        "path",
        "file",
        it.path,
        sets!(it: mode user group overwrite,
        "contents" = it.contents.as_ref().is_some_and(|contents| contents.source.is_some()),
        "append" = any(&it.append))
    );
    list!(
        storage.links,
        "path",
        "link",
        it.path,
        sets!(it: target hard user group overwrite)
    );
    list!(
        storage.disks,
        "disk",
        "disk",
        it.device,
        sets!(it: partitions)
    );
    list!(
        storage.filesystems,
        "filesystem",
        "filesystem",
        it.device,
        sets!(it: format path label)
    );
    list!(
        storage.raid,
        "raid",
        "raid",
        it.name,
        sets!(it: level devices)
    );
    list!(
        storage.luks,
        "luks",
        "luks",
        it.name,
        sets!(it: device clevis, "keyFile" = it.key_file.is_some())
    );
    list!(
        systemd.units,
        "unit",
        "unit",
        it.name,
        sets!(it: contents enabled mask, "dropins" = any(&it.dropins))
    );
    list!(
        passwd.users,
        "user",
        "user",
        it.name,
        sets!(it: uid shell gecos system,
        "sshAuthorizedKeys" = any(&it.ssh_authorized_keys), "passwordHash" = it.password_hash.is_some(),
        "groups" = any(&it.groups), "homeDir" = it.home_dir.is_some(),
        "primaryGroup" = it.primary_group.is_some(), "shouldExist" = it.should_exist.is_some())
    );
    list!(
        passwd.groups,
        "group",
        "group",
        it.name,
        sets!(it: gid system)
    );
    for (outer, unit) in crate::layering::units(config).iter().enumerate() {
        // A longer name can be no file's, and would be copied for each drop-in.
        if unit.name.len() > MAX_UNIT_NAME {
            continue;
        }
        for (index, it) in unit.dropins.iter().flatten().enumerate() {
            let path = format!("systemd.units[{outer}].dropins[{index}]");
            add(
                "unit",
                "drop-in",
                format!("{}.d/{}", unit.name, it.name),
                path,
                &sets!(it: contents),
            );
        }
    }
    if let Some(all) = &config.kernel_arguments {
        for (name, list) in [
            ("shouldExist", &all.should_exist),
            ("shouldNotExist", &all.should_not_exist),
        ] {
            for (index, argument) in list.iter().flatten().enumerate() {
                let path = format!("kernelArguments.{name}[{index}]");
                add(
                    "word",
                    "kernel argument",
                    argument.clone(),
                    path,
                    &[(name, true)],
                );
            }
        }
    }
    found
}

fn any<T>(list: &Option<Vec<T>>) -> bool {
    list.as_ref().is_some_and(|list| !list.is_empty())
}
