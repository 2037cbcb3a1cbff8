//! The fields of spec 2.3, which include those of 2.0 to 2.2.

use crate::ignition::schema::FieldType::{self, Bool, Int, Key, List, Object, Text};
use crate::ignition::schema::{DROPINS, OWNER, RAID, TEXTS, TIMEOUTS, VERIFICATION, field};

const REFERENCE: FieldType = Object(&[field("source", Key), field("verification", VERIFICATION)]);

const IGNITION: FieldType = Object(&[
    field(
        "config",
        Object(&[
            field("append", List(&REFERENCE)),
            field("replace", REFERENCE),
        ]),
    ),
    field(
        "security",
        Object(&[field(
            "tls",
            Object(&[field("certificateAuthorities", List(&REFERENCE))]),
        )]),
    ),
    field("timeouts", TIMEOUTS),
    field("version", Key),
]);

/// An object that is refused whatever it holds.
const REFUSED: FieldType = Object(&[]);

const USER: FieldType = Object(&[
    field("name", Key),
    field("create", REFUSED),
    field("uid", Int),
    field("passwordHash", Text),
    field("sshAuthorizedKeys", TEXTS),
    field("primaryGroup", Text),
    field("groups", TEXTS),
    field("gecos", Text),
    field("shell", Text),
    field("homeDir", Text),
    field("noCreateHome", Bool),
    field("noUserGroup", Bool),
    field("noLogInit", Bool),
    field("system", Bool),
]);

const GROUP: FieldType = Object(&[
    field("gid", Int),
    field("name", Key),
    field("passwordHash", Text),
    field("system", Bool),
]);

macro_rules! node {
    ($($name:literal: $kind:expr),+) => {
        Object(&[
            field("filesystem", Text),
            field("path", Key),
            field("overwrite", Bool),
            field("user", OWNER),
            field("group", OWNER),
            $(field($name, $kind)),+
        ])
    };
}

const CONTENTS: FieldType = Object(&[
    field("compression", Text),
    field("source", Text),
    field("verification", VERIFICATION),
]);

const PARTITION: FieldType = Object(&[
    field("guid", Text),
    field("label", Text),
    field("number", Int),
    field("shouldExist", Bool),
    field("size", Int),
    field("sizeMiB", Int),
    field("start", Int),
    field("startMiB", Int),
    field("typeGuid", Text),
    field("wipePartitionEntry", Bool),
]);

const MOUNT: FieldType = Object(&[
    field("create", REFUSED),
    field("device", Key),
    field("format", Text),
    field("label", Text),
    field("options", TEXTS),
    field("uuid", Text),
    field("wipeFilesystem", Bool),
]);

const NETWORKD_UNIT: FieldType = Object(&[
    field("contents", Text),
    field("dropins", DROPINS),
    field("name", Key),
]);

const STORAGE: FieldType = Object(&[
    field("directories", List(&node!("mode": Int))),
    field(
        "disks",
        List(&Object(&[
            field("device", Key),
            field("partitions", List(&PARTITION)),
            field("wipeTable", Bool),
        ])),
    ),
    field(
        "files",
        List(&node!("append": Bool, "contents": CONTENTS, "mode": Int)),
    ),
    field(
        "filesystems",
        List(&Object(&[
            field("mount", MOUNT),
            field("name", Key),
            field("path", Text),
        ])),
    ),
    field("links", List(&node!("hard": Bool, "target": Text))),
    field("raid", List(&RAID)),
]);

const UNIT: FieldType = Object(&[
    field("name", Key),
    field("enable", Bool),
    field("enabled", Bool),
    field("mask", Bool),
    field("contents", Text),
    field("dropins", DROPINS),
]);

pub(super) const CONFIG: FieldType = Object(&[
    field("ignition", IGNITION),
    field("networkd", Object(&[field("units", List(&NETWORKD_UNIT))])),
    field(
        "passwd",
        Object(&[field("groups", List(&GROUP)), field("users", List(&USER))]),
    ),
    field("storage", STORAGE),
    field("systemd", Object(&[field("units", List(&UNIT))])),
]);
