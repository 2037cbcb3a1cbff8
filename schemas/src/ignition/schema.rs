//! Every field of spec 3, with its type and the first spec that can say it.
//! Reading and downgrading both follow this one table.

use super::spec::Spec::{self, V2_2, V3_0, V3_1, V3_2, V3_3, V3_4, V3_5};
use FieldType::{Bool, Int, Key, List, Object, Text};

#[derive(Clone, Copy)]
pub(crate) enum FieldType {
    Text,
    /// Text that names its entry. Ignition reads a missing one as empty.
    Key,
    Int,
    Bool,
    Object(&'static [Field]),
    List(&'static FieldType),
}

pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) kind: FieldType,
    pub(crate) since: Spec,
}

pub(super) const fn field(name: &'static str, kind: FieldType) -> Field {
    since(V2_2, name, kind)
}

const fn since(since: Spec, name: &'static str, kind: FieldType) -> Field {
    Field { name, kind, since }
}

pub(super) const TEXTS: FieldType = List(&Text);
pub(super) const VERIFICATION: FieldType = Object(&[field("hash", Text)]);
pub(super) const OWNER: FieldType = Object(&[field("id", Int), field("name", Text)]);
pub(super) const TIMEOUTS: FieldType =
    Object(&[field("httpResponseHeaders", Int), field("httpTotal", Int)]);
pub(super) const DROPINS: FieldType = List(&Object(&[field("contents", Text), field("name", Key)]));
const HEADERS: FieldType = List(&Object(&[field("name", Key), field("value", Text)]));

const CONTENTS: FieldType = Object(&[
    field("compression", Text),
    since(V3_1, "httpHeaders", HEADERS),
    field("source", Text),
    field("verification", VERIFICATION),
]);

const REFERENCE: FieldType = Object(&[
    since(V3_1, "compression", Text),
    since(V3_1, "httpHeaders", HEADERS),
    field("source", Text),
    field("verification", VERIFICATION),
]);

const IGNITION: FieldType = Object(&[
    field(
        "config",
        Object(&[
            field("merge", List(&REFERENCE)),
            field("replace", REFERENCE),
        ]),
    ),
    since(
        V3_1,
        "proxy",
        Object(&[
            field("httpProxy", Text),
            field("httpsProxy", Text),
            field("noProxy", TEXTS),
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

const GROUP: FieldType = Object(&[
    field("gid", Int),
    field("name", Key),
    field("passwordHash", Text),
    since(V3_2, "shouldExist", Bool),
    field("system", Bool),
]);

const USER: FieldType = Object(&[
    field("gecos", Text),
    field("groups", TEXTS),
    field("homeDir", Text),
    field("name", Key),
    field("noCreateHome", Bool),
    field("noLogInit", Bool),
    field("noUserGroup", Bool),
    field("passwordHash", Text),
    field("primaryGroup", Text),
    field("shell", Text),
    since(V3_2, "shouldExist", Bool),
    field("sshAuthorizedKeys", TEXTS),
    field("system", Bool),
    field("uid", Int),
]);

const DIRECTORY: FieldType = Object(&[
    field("group", OWNER),
    field("mode", Int),
    field("overwrite", Bool),
    field("path", Key),
    field("user", OWNER),
]);

const FILE: FieldType = Object(&[
    field("append", List(&CONTENTS)),
    field("contents", CONTENTS),
    field("group", OWNER),
    field("mode", Int),
    field("overwrite", Bool),
    field("path", Key),
    field("user", OWNER),
]);

const LINK: FieldType = Object(&[
    field("group", OWNER),
    field("hard", Bool),
    field("overwrite", Bool),
    field("path", Key),
    field("target", Text),
    field("user", OWNER),
]);

const PARTITION: FieldType = Object(&[
    field("guid", Text),
    field("label", Text),
    field("number", Int),
    since(V3_2, "resize", Bool),
    since(V3_0, "shouldExist", Bool),
    since(V3_0, "sizeMiB", Int),
    since(V3_0, "startMiB", Int),
    field("typeGuid", Text),
    since(V3_0, "wipePartitionEntry", Bool),
]);

const DISK: FieldType = Object(&[
    field("device", Key),
    field("partitions", List(&PARTITION)),
    field("wipeTable", Bool),
]);

const FILESYSTEM: FieldType = Object(&[
    field("device", Key),
    field("format", Text),
    field("label", Text),
    since(V3_1, "mountOptions", TEXTS),
    field("options", TEXTS),
    field("path", Text),
    field("uuid", Text),
    field("wipeFilesystem", Bool),
]);

const TANG: FieldType = Object(&[
    since(V3_4, "advertisement", Text),
    field("thumbprint", Text),
    field("url", Text),
]);

const CLEVIS: FieldType = Object(&[
    field(
        "custom",
        Object(&[
            field("config", Text),
            field("needsNetwork", Bool),
            field("pin", Text),
        ]),
    ),
    field("tang", List(&TANG)),
    field("threshold", Int),
    field("tpm2", Bool),
]);

const LUKS: FieldType = Object(&[
    since(V3_5, "cex", Object(&[field("enabled", Bool)])),
    field("clevis", CLEVIS),
    field("device", Text),
    since(V3_4, "discard", Bool),
    field("keyFile", CONTENTS),
    field("label", Text),
    field("name", Key),
    since(V3_4, "openOptions", TEXTS),
    field("options", TEXTS),
    field("uuid", Text),
    field("wipeVolume", Bool),
]);

pub(super) const RAID: FieldType = Object(&[
    field("devices", TEXTS),
    field("level", Text),
    field("name", Key),
    field("options", TEXTS),
    field("spares", Int),
]);

const STORAGE: FieldType = Object(&[
    field("directories", List(&DIRECTORY)),
    field("disks", List(&DISK)),
    field("files", List(&FILE)),
    field("filesystems", List(&FILESYSTEM)),
    field("links", List(&LINK)),
    since(V3_2, "luks", List(&LUKS)),
    field("raid", List(&RAID)),
]);

const UNIT: FieldType = Object(&[
    field("contents", Text),
    field("dropins", DROPINS),
    field("enabled", Bool),
    field("mask", Bool),
    field("name", Key),
]);

pub(crate) const CONFIG: FieldType = Object(&[
    field("ignition", IGNITION),
    since(
        V3_3,
        "kernelArguments",
        Object(&[field("shouldExist", TEXTS), field("shouldNotExist", TEXTS)]),
    ),
    field(
        "passwd",
        Object(&[field("groups", List(&GROUP)), field("users", List(&USER))]),
    ),
    field("storage", STORAGE),
    field("systemd", Object(&[field("units", List(&UNIT))])),
]);
