//! The entries of a config's lists, such as its files and units, as merging tells them apart.

use kindling_schemas::ignition::types::{File, Filesystem, Unit};
use kindling_schemas::ignition::{self, Config, MAX_UNIT_NAME, has_source};

/// What an entry is.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum EntryKind {
    File,
    Directory,
    Link,
    Disk,
    Filesystem,
    Raid,
    Luks,
    Unit,
    DropIn,
    User,
    Group,
    #[strum(serialize = "kernel argument")]
    KernelArgument,
}

/// The entries among which a key is unique. `explain` lists them in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum EntrySpace {
    Disk,
    Filesystem,
    Group,
    Luks,
    /// Files, directories and links.
    Path,
    Raid,
    /// Units and their drop-ins.
    Unit,
    User,
    KernelArgument,
}

impl EntryKind {
    /// Returns its name in the output of `explain` and `diff`.
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    fn space(self) -> EntrySpace {
        match self {
            Self::File | Self::Directory | Self::Link => EntrySpace::Path,
            Self::Disk => EntrySpace::Disk,
            Self::Filesystem => EntrySpace::Filesystem,
            Self::Raid => EntrySpace::Raid,
            Self::Luks => EntrySpace::Luks,
            Self::Unit | Self::DropIn => EntrySpace::Unit,
            Self::User => EntrySpace::User,
            Self::Group => EntrySpace::Group,
            Self::KernelArgument => EntrySpace::KernelArgument,
        }
    }
}

/// What makes an entry of a later layer the same entry as one of an earlier layer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EntryId {
    pub(crate) space: EntrySpace,
    pub(crate) key: String,
}

impl EntryId {
    pub(crate) fn new(space: EntrySpace, key: &str) -> Self {
        Self {
            space,
            key: key.into(),
        }
    }
}

/// One entry of one config.
pub(crate) struct ConfigEntry {
    pub(crate) id: EntryId,
    pub(crate) kind: EntryKind,
    /// Its place in the config, such as `storage.files[0]`.
    pub(crate) path: String,
    /// The names of the fields that it sets.
    pub(crate) sets: Vec<&'static str>,
}

/// One thing for each of the two lists that machines share.
#[derive(Default)]
pub(crate) struct PerList<T> {
    pub(crate) files: T,
    pub(crate) units: T,
}

/// Returns a config with only these files.
pub(crate) fn config_of(files: Vec<File>) -> Config {
    let mut config = ignition::empty();
    *files_mut(&mut config) = files;
    config
}

pub(crate) fn files(config: &Config) -> &[File] {
    config
        .storage
        .as_ref()
        .and_then(|storage| storage.files.as_deref())
        .unwrap_or_default()
}

pub(crate) fn units(config: &Config) -> &[Unit] {
    config
        .systemd
        .as_ref()
        .and_then(|systemd| systemd.units.as_deref())
        .unwrap_or_default()
}

pub(crate) fn filesystems(config: &Config) -> &[Filesystem] {
    config
        .storage
        .as_ref()
        .and_then(|storage| storage.filesystems.as_deref())
        .unwrap_or_default()
}

/// Returns the paths of the files, directories and links. They share their keys, since each displaces the others.
pub(crate) fn paths(config: &Config) -> impl Iterator<Item = &String> {
    config.storage.iter().flat_map(|storage| {
        let files = storage.files.iter().flatten().map(|it| &it.path);
        let directories = storage.directories.iter().flatten().map(|it| &it.path);
        let links = storage.links.iter().flatten().map(|it| &it.path);
        files.chain(directories).chain(links)
    })
}

/// Returns the config's `kernelArguments.shouldExist`.
pub(crate) fn wanted_arguments(config: &Config) -> &[String] {
    config
        .kernel_arguments
        .as_ref()
        .and_then(|arguments| arguments.should_exist.as_deref())
        .unwrap_or_default()
}

pub(crate) fn files_mut(config: &mut Config) -> &mut Vec<File> {
    config
        .storage
        .get_or_insert_default()
        .files
        .get_or_insert_default()
}

pub(crate) fn units_mut(config: &mut Config) -> &mut Vec<Unit> {
    config
        .systemd
        .get_or_insert_default()
        .units
        .get_or_insert_default()
}

/// Returns every entry of a config.
pub(crate) fn entries(config: &Config) -> Vec<ConfigEntry> {
    let mut found = Vec::new();
    let mut add = |kind: EntryKind, key, path, sets: &[(&'static str, bool)]| {
        let sets = sets
            .iter()
            .filter(|(_, set)| *set)
            .map(|(name, _)| *name)
            .collect();
        found.push(ConfigEntry {
            id: EntryId {
                space: kind.space(),
                key,
            },
            kind,
            path,
            sets,
        });
    };
    macro_rules! list {
        ($section:ident . $list:ident, $kind:ident, $item:ident . $key:ident, $sets:expr) => {
            let items = config
                .$section
                .iter()
                .flat_map(|section| section.$list.iter().flatten());
            for (index, $item) in items.enumerate() {
                let path = format!("{}.{}[{index}]", stringify!($section), stringify!($list));
                add(EntryKind::$kind, $item.$key.clone(), path, &$sets);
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
        Directory,
        it.path,
        sets!(it: mode user group overwrite)
    );
    list!(
        storage.files,
        File,
        it.path,
        sets!(it: mode user group overwrite,
        "contents" = has_source(it),
        "append" = has_items(&it.append))
    );
    list!(
        storage.links,
        Link,
        it.path,
        sets!(it: target hard user group overwrite)
    );
    list!(storage.disks, Disk, it.device, sets!(it: partitions));
    list!(
        storage.filesystems,
        Filesystem,
        it.device,
        sets!(it: format path label)
    );
    list!(storage.raid, Raid, it.name, sets!(it: level devices));
    list!(
        storage.luks,
        Luks,
        it.name,
        sets!(it: device clevis, "keyFile" = it.key_file.is_some())
    );
    list!(
        systemd.units,
        Unit,
        it.name,
        sets!(it: contents enabled mask, "dropins" = has_items(&it.dropins))
    );
    list!(
        passwd.users,
        User,
        it.name,
        sets!(it: uid shell gecos system,
        "sshAuthorizedKeys" = has_items(&it.ssh_authorized_keys), "passwordHash" = it.password_hash.is_some(),
        "groups" = has_items(&it.groups), "homeDir" = it.home_dir.is_some(),
        "primaryGroup" = it.primary_group.is_some(), "shouldExist" = it.should_exist.is_some())
    );
    list!(passwd.groups, Group, it.name, sets!(it: gid system));
    for (outer, unit) in units(config).iter().enumerate() {
        // A longer name can be no file's, and would be copied for each drop-in.
        if unit.name.len() > MAX_UNIT_NAME {
            continue;
        }
        for (index, it) in unit.dropins.iter().flatten().enumerate() {
            let path = format!("systemd.units[{outer}].dropins[{index}]");
            add(
                EntryKind::DropIn,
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
                    EntryKind::KernelArgument,
                    argument.clone(),
                    path,
                    &[(name, true)],
                );
            }
        }
    }
    found
}

/// Returns whether a list is given and not empty.
pub(crate) fn has_items<T>(list: &Option<Vec<T>>) -> bool {
    list.as_ref().is_some_and(|list| !list.is_empty())
}
