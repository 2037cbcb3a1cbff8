//! Every key of Butane: Ignition's fields in snake case, and the sugar.

use std::sync::LazyLock;

use self::Type::{Bool, Bytes, Int, Labels, List, Object, Text};
use super::version::Feature::{self, BootDevice, BootDeviceDiscard, Grub, MachineConfig, S390x};
use crate::field_path::child;
use crate::ignition::Spec;
use crate::ignition::schema::{CONFIG, FieldType};

/// The only key of the object that stands for a `!!binary` scalar, which JSON cannot hold. Its value is base64.
pub(crate) const BINARY: &str = "!!binary";

/// The type of a value.
pub(crate) enum Type {
    Text,
    /// Text, or binary data.
    Bytes,
    Int,
    Bool,
    /// An object with any keys, whose values are text.
    Labels,
    List(Box<Type>),
    Object(Vec<Key>),
}

pub(crate) struct Key {
    pub(crate) name: String,
    /// The name that Ignition has for it. Sugar keeps its own.
    pub(super) translated: &'static str,
    pub(crate) kind: Type,
    pub(super) needs: Feature,
}

/// The type of a whole config, with the keys of every version.
pub(crate) static ROOT: LazyLock<Type> = LazyLock::new(|| from_ignition(CONFIG, ""));

const V1_0: Feature = Feature::Since(Spec::V3_0);
const V1_1: Feature = Feature::Since(Spec::V3_1);
const V1_5: Feature = Feature::Since(Spec::V3_4);
const V1_7: Feature = Feature::Since(Spec::V3_6);

fn from_ignition(kind: FieldType, path: &str) -> Type {
    match kind {
        FieldType::Text | FieldType::Key => Text,
        FieldType::Int => Int,
        FieldType::Bool => Bool,
        FieldType::List(item) => list(from_ignition(*item, path)),
        FieldType::Object(fields) => {
            let fields = fields
                .iter()
                .filter(|field| (path, field.name) != ("ignition", "version"));
            let keys = fields.map(|field| {
                let name = snake_case(field.name);
                Key {
                    kind: from_ignition(field.kind, &child(path, &name)),
                    name,
                    translated: field.name,
                    needs: Feature::Since(field.since),
                }
            });
            Object(keys.chain(sugar_of(path)).collect())
        }
    }
}

/// Returns the keys that Butane adds to one of Ignition's objects.
fn sugar_of(path: &str) -> Vec<Key> {
    match path {
        "" => vec![
            sugar("variant", Text, V1_0),
            sugar("version", Text, V1_0),
            sugar("boot_device", boot_device(), BootDevice),
            sugar("grub", grub(), Grub),
            sugar("metadata", metadata(), MachineConfig),
            sugar("openshift", openshift(), MachineConfig),
        ],
        "storage.files.contents" | "storage.files.append" => {
            vec![sugar("inline", Bytes, V1_0), sugar("local", Text, V1_1)]
        }
        "ignition.config.merge"
        | "ignition.config.replace"
        | "ignition.security.tls.certificate_authorities"
        | "storage.luks.key_file" => vec![sugar("inline", Bytes, V1_1), sugar("local", Text, V1_1)],
        "systemd.units" | "systemd.units.dropins" => vec![sugar("contents_local", Text, V1_5)],
        "passwd.users" => vec![sugar("ssh_authorized_keys_local", list(Text), V1_5)],
        "storage.filesystems" => vec![sugar("with_mount_unit", Bool, V1_1)],
        "storage" => vec![sugar("trees", list(tree()), V1_1)],
        _ => Vec::new(),
    }
}

fn tree() -> Type {
    let owner = || Object(vec![sugar("id", Int, V1_7), sugar("name", Text, V1_7)]);
    Object(vec![
        sugar("local", Text, V1_1),
        sugar("path", Text, V1_1),
        sugar("user", owner(), V1_7),
        sugar("group", owner(), V1_7),
        sugar("file_mode", Int, V1_7),
        sugar("dir_mode", Int, V1_7),
    ])
}

fn boot_device() -> Type {
    let tang = Object(vec![
        sugar("url", Text, BootDevice),
        sugar("thumbprint", Text, BootDevice),
        sugar("advertisement", Text, BootDeviceDiscard),
    ]);
    let luks = Object(vec![
        sugar("tang", list(tang), BootDevice),
        sugar("threshold", Int, BootDevice),
        sugar("tpm2", Bool, BootDevice),
        sugar("discard", Bool, BootDeviceDiscard),
        sugar("device", Text, S390x),
        sugar("cex", Object(vec![sugar("enabled", Bool, S390x)]), S390x),
    ]);
    let mirror = Object(vec![sugar("devices", list(Text), BootDevice)]);
    Object(vec![
        sugar("layout", Text, BootDevice),
        sugar("luks", luks, BootDevice),
        sugar("mirror", mirror, BootDevice),
    ])
}

fn grub() -> Type {
    let user = Object(vec![
        sugar("name", Text, Grub),
        sugar("password_hash", Text, Grub),
    ]);
    Object(vec![sugar("users", list(user), Grub)])
}

fn metadata() -> Type {
    Object(vec![
        sugar("name", Text, MachineConfig),
        sugar("labels", Labels, MachineConfig),
    ])
}

fn openshift() -> Type {
    Object(vec![
        sugar("kernel_arguments", list(Text), MachineConfig),
        sugar("extensions", list(Text), MachineConfig),
        sugar("fips", Bool, MachineConfig),
        sugar("kernel_type", Text, MachineConfig),
    ])
}

fn sugar(name: &'static str, kind: Type, needs: Feature) -> Key {
    Key {
        name: name.into(),
        translated: name,
        kind,
        needs,
    }
}

fn list(item: Type) -> Type {
    List(item.into())
}

/// Spells Ignition's name for a field, or a path of such names, as Butane does.
pub(super) fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.replace("MiB", "Mib").chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
