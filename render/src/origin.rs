//! Which object gave each entry of a merged config.

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::child;
use kindling_schemas::ignition::Config;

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
}

/// In the order of merging, so the last origin of an entry is the one that won.
#[derive(Default)]
pub(crate) struct Origins(pub(crate) Vec<Origin>);

impl Origins {
    /// `config` is what `object` holds at `field`, if `literal`, or else was made from that.
    pub(crate) fn record(&mut self, config: &Config, object: &str, field: &str, literal: bool) {
        self.0.extend(entries(config).into_iter().map(|(id, path)| Origin {
            id,
            object: object.into(),
            field: if literal { child(field, &path) } else { field.into() },
            literal,
        }));
    }
}

/// Moves a problem of the merged `config` to the object that last touched the entry, or else to `fallback`.
pub(crate) fn blame(
    mut problem: Diagnostic,
    config: &Config,
    origins: &[&Origins],
    fallback: &str,
) -> Diagnostic {
    let found = entries(config).into_iter().find_map(|(id, path)| {
        let rest = problem.field.strip_prefix(&path)?;
        let origin = origins.iter().flat_map(|origins| &origins.0).rfind(|origin| origin.id == id)?;
        Some((origin, format!("{}{}", origin.field, if origin.literal { rest } else { "" })))
    });
    match found {
        Some((origin, field)) => {
            problem.field = field;
            problem.of(&origin.object)
        }
        None => problem.of(fallback),
    }
}

/// Every entry, with its place in the config.
fn entries(config: &Config) -> Vec<(EntryId, String)> {
    let mut found = Vec::new();
    macro_rules! list {
        ($section:ident . $list:ident, $space:literal, $key:ident) => {
            let items = config.$section.iter().flat_map(|section| section.$list.iter().flatten());
            found.extend(items.enumerate().map(|(index, item)| {
                let path = format!("{}.{}[{index}]", stringify!($section), stringify!($list));
                (EntryId { space: $space, key: item.$key.clone() }, path)
            }));
        };
    }
    list!(storage.directories, "path", path);
    list!(storage.files, "path", path);
    list!(storage.links, "path", path);
    list!(storage.disks, "disk", device);
    list!(storage.filesystems, "filesystem", device);
    list!(storage.raid, "raid", name);
    list!(storage.luks, "luks", name);
    list!(systemd.units, "unit", name);
    list!(passwd.users, "user", name);
    list!(passwd.groups, "group", name);
    found
}
