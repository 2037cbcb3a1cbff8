//! Every key of Butane: Ignition's fields in snake case, and the sugar.

use std::sync::LazyLock;

use self::Sugar::{Bool, Bytes, Int, Labels, Object, Objects, Text, Texts};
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

#[derive(Clone, Copy)]
enum Sugar {
    Text,
    Texts,
    Bytes,
    Int,
    Bool,
    Labels,
    Object,
    Objects,
}

const V1_0: Feature = Feature::Since(Spec::V3_0);
const V1_1: Feature = Feature::Since(Spec::V3_1);
const V1_5: Feature = Feature::Since(Spec::V3_4);
const V1_7: Feature = Feature::Since(Spec::V3_6);

const FILE_CONTENTS: &[&str] = &["storage.files.contents", "storage.files.append"];
const OTHER_RESOURCES: &[&str] = &[
    "ignition.config.merge",
    "ignition.config.replace",
    "ignition.security.tls.certificate_authorities",
    "storage.luks.key_file",
];
const UNITS: &[&str] = &["systemd.units", "systemd.units.dropins"];
const TREES: &[&str] = &["storage.trees"];
const TREE_OWNERS: &[&str] = &["storage.trees.user", "storage.trees.group"];
const LUKS: &[&str] = &["boot_device.luks"];
const TANG: &[&str] = &["boot_device.luks.tang"];

/// The keys that Ignition lacks: the objects that have each, its name, its type and the versions that know it.
const SUGAR: &[(&[&str], &str, Sugar, Feature)] = &[
    (&[""], "variant", Text, V1_0),
    (&[""], "version", Text, V1_0),
    (FILE_CONTENTS, "inline", Bytes, V1_0),
    (FILE_CONTENTS, "local", Text, V1_1),
    (OTHER_RESOURCES, "inline", Bytes, V1_1),
    (OTHER_RESOURCES, "local", Text, V1_1),
    (UNITS, "contents_local", Text, V1_5),
    (&["passwd.users"], "ssh_authorized_keys_local", Texts, V1_5),
    (&["storage.filesystems"], "with_mount_unit", Bool, V1_1),
    (&["storage"], "trees", Objects, V1_1),
    (TREES, "local", Text, V1_1),
    (TREES, "path", Text, V1_1),
    (TREES, "user", Object, V1_7),
    (TREES, "group", Object, V1_7),
    (TREES, "file_mode", Int, V1_7),
    (TREES, "dir_mode", Int, V1_7),
    (TREE_OWNERS, "id", Int, V1_7),
    (TREE_OWNERS, "name", Text, V1_7),
    (&[""], "boot_device", Object, BootDevice),
    (&["boot_device"], "layout", Text, BootDevice),
    (&["boot_device"], "luks", Object, BootDevice),
    (&["boot_device"], "mirror", Object, BootDevice),
    (&["boot_device.mirror"], "devices", Texts, BootDevice),
    (LUKS, "tang", Objects, BootDevice),
    (LUKS, "threshold", Int, BootDevice),
    (LUKS, "tpm2", Bool, BootDevice),
    (LUKS, "discard", Bool, BootDeviceDiscard),
    (LUKS, "device", Text, S390x),
    (LUKS, "cex", Object, S390x),
    (&["boot_device.luks.cex"], "enabled", Bool, S390x),
    (TANG, "url", Text, BootDevice),
    (TANG, "thumbprint", Text, BootDevice),
    (TANG, "advertisement", Text, BootDeviceDiscard),
    (&[""], "grub", Object, Grub),
    (&["grub"], "users", Objects, Grub),
    (&["grub.users"], "name", Text, Grub),
    (&["grub.users"], "password_hash", Text, Grub),
    (&[""], "metadata", Object, MachineConfig),
    (&["metadata"], "name", Text, MachineConfig),
    (&["metadata"], "labels", Labels, MachineConfig),
    (&[""], "openshift", Object, MachineConfig),
    (&["openshift"], "kernel_arguments", Texts, MachineConfig),
    (&["openshift"], "extensions", Texts, MachineConfig),
    (&["openshift"], "fips", Bool, MachineConfig),
    (&["openshift"], "kernel_type", Text, MachineConfig),
];

fn from_ignition(kind: FieldType, path: &str) -> Type {
    match kind {
        FieldType::Text | FieldType::Key => Type::Text,
        FieldType::Int => Type::Int,
        FieldType::Bool => Type::Bool,
        FieldType::List(item) => Type::List(from_ignition(*item, path).into()),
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
            Type::Object(keys.chain(sugar_of(path)).collect())
        }
    }
}

fn sugar_of(path: &str) -> Vec<Key> {
    let rows = SUGAR.iter().filter(|(parents, ..)| parents.contains(&path));
    let keys = rows.map(|&(_, name, sugar, needs)| {
        let object = || Type::Object(sugar_of(&child(path, name)));
        let kind = match sugar {
            Text => Type::Text,
            Texts => Type::List(Type::Text.into()),
            Bytes => Type::Bytes,
            Int => Type::Int,
            Bool => Type::Bool,
            Labels => Type::Labels,
            Object => object(),
            Objects => Type::List(object().into()),
        };
        Key {
            name: name.into(),
            translated: name,
            kind,
            needs,
        }
    });
    keys.collect()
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
