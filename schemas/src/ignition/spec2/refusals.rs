//! What a config of spec 2 can say, and its translation cannot.

use serde_json::Value;

use crate::Reason;
use crate::diagnostic::{Diagnostic, quoted};
use crate::ignition::json::{entries, items, text};
use crate::ignition::spec::Dialect;

/// One thing that an entry of a list may not have.
struct Refusal {
    list: &'static str,
    field: &'static str,
    hint: &'static str,
    fault: fn(&Value) -> Option<String>,
}

const IN_SPEC_3: &str = "write this config in spec 3";

const fn on_root(list: &'static str) -> Refusal {
    Refusal {
        list,
        field: ".filesystem",
        hint: "set it to root, or write this config in spec 3",
        fault: |node| {
            let path = quoted(text(node, "path"));
            (text(node, "filesystem") != "root")
                .then(|| format!("{path} is not on the root filesystem"))
        },
    }
}

/// What spec 3 cannot express.
const ALWAYS: &[Refusal] = &[
    Refusal {
        list: "passwd.users",
        field: ".create",
        hint: "move its fields up into the user",
        fault: |user| user.get("create").map(|_| "spec 3 has no create".into()),
    },
    on_root("storage.directories"),
    on_root("storage.files"),
    on_root("storage.links"),
];

/// What the Machine Config Operator does not convert.
const BY_OPENSHIFT: &[Refusal] = &[
    Refusal {
        list: "networkd.units",
        field: "",
        hint: "write it as a file under /etc/systemd/network",
        fault: |_| Some("spec 3 has no networkd section".into()),
    },
    Refusal {
        list: "passwd.users",
        field: ".name",
        hint: IN_SPEC_3,
        fault: |user| {
            let name = quoted(text(user, "name"));
            (text(user, "name") != "core")
                .then(|| format!("a spec 2 config may have only the user core, not {name}"))
        },
    },
    Refusal {
        list: "storage.disks",
        field: ".partitions",
        hint: IN_SPEC_3,
        fault: |disk| disk.pointer("/partitions/0").map(|_| in_sectors()),
    },
    Refusal {
        list: "storage.filesystems",
        field: "",
        hint: IN_SPEC_3,
        fault: |it| (text(it, "name") != "root" || it.get("mount").is_some()).then(|| unplaced(it)),
    },
];

/// What is left of those where all that can be translated is.
const OTHERWISE: &[Refusal] = &[
    Refusal {
        list: "storage.disks",
        field: ".partitions",
        hint: "give sizeMiB and startMiB, in spec 2.3 or later",
        fault: |disk| {
            let partitions = items(&disk["partitions"]).iter();
            let mut sectors = partitions.flat_map(|it| [&it["size"], &it["start"]]);
            sectors.any(|it| !it.is_null() && *it != 0).then(in_sectors)
        },
    },
    Refusal {
        list: "storage.filesystems",
        field: "",
        hint: IN_SPEC_3,
        fault: |it| (text(it, "name") != "root" && it.get("mount").is_none()).then(|| unplaced(it)),
    },
    Refusal {
        list: "storage.filesystems",
        field: ".mount.create",
        hint: "write wipeFilesystem and options in its place",
        fault: |it| {
            it.pointer("/mount/create")
                .map(|_| "spec 3 has no create".into())
        },
    },
];

fn in_sectors() -> String {
    "spec 2 measures partitions in sectors of unknown size".into()
}

fn unplaced(filesystem: &Value) -> String {
    let name = quoted(text(filesystem, "name"));
    format!("spec 2 does not say where the filesystem {name} is mounted")
}

pub(super) fn find(config: &mut Value, dialect: Dialect) -> Vec<Diagnostic> {
    let of_dialect = match dialect {
        Dialect::OpenShift => BY_OPENSHIFT,
        Dialect::Whole => OTHERWISE,
    };
    let mut found = Vec::new();
    for refusal in of_dialect.iter().chain(ALWAYS) {
        let pointer = format!("/{}", refusal.list.replace('.', "/"));
        for (index, entry) in entries(config, &pointer).enumerate() {
            found.extend((refusal.fault)(entry).map(|message| {
                let field = format!("{}[{index}]{}", refusal.list, refusal.field);
                Diagnostic::error(Reason::NotConvertible, field, message, refusal.hint)
            }));
        }
    }
    found
}
