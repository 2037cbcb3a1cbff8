//! Tells Kindling's objects from unrelated documents, and from those that only just miss being Kindling's.

use serde_json::json;

use super::butane;
use super::contents::{Contents, DEFAULT_NAMESPACE, Manifest, Place};
use super::fault::Fault;
use super::tree::{Node, Shape};
use super::unapplied::needs_operator;
use crate::butane::MANIFEST_KEY;
use crate::diagnostic::nearest;
use crate::kinds::Kind;
use crate::{Key, Reason, names};

/// Real kinds that are spelt much like one of Kindling's, and must not be taken for slips.
const LOOKALIKES: [&str; 2] = ["MachineConfigNode", "MachineConfiguration"];
/// Kinds whose names other projects use too, so that another API group is not a slip.
const AMBIGUOUS: [Kind; 5] = [
    Kind::ControllerConfig,
    Kind::Hardware,
    Kind::Machine,
    Kind::Secret,
    Kind::ConfigMap,
];

/// The fields of a Secret or a ConfigMap, beside those of every object.
const CORE_FIELDS: [&str; 5] = ["data", "stringData", "binaryData", "type", "immutable"];

/// A document's `apiVersion` and `kind`.
type TypeMeta<'a> = (Option<&'a str>, Option<&'a str>);

/// Adds what one document holds to `contents`. The fault of a list's item is added too, and any other is returned.
pub(super) fn document(
    root: &Node,
    place: Place,
    ignition: bool,
    contents: &mut Contents,
) -> Result<(), Fault> {
    if root.is_butane() {
        contents.manifests.push(butane_manifest(root, place)?);
    } else if root.get("kind").is_none() && !root.is_null() && (ignition || is_ignition(root)) {
        contents.ignition.push((place, root.to_value()));
    } else {
        object(root, place, (None, None), contents)?;
    }
    Ok(())
}

/// Only the variant `openshift` says which machines it is for.
fn butane_manifest(root: &Node, place: Place) -> Result<Manifest, Fault> {
    if root.text("variant") != Some("openshift") {
        return Err(Fault::new(
            Reason::ButaneConfig,
            Some(root.find("variant")),
            "this Butane config does not say which machines it is for",
            "end its name in .bu, and name it in a BootConfig's or BootProfile's `ignitionFrom`",
        ));
    }
    let kind = Kind::MachineConfig;
    let config = butane::config(root);
    let metadata = &config["metadata"];
    let value = json!({
        "apiVersion": kind.api_version(),
        "kind": kind.name(),
        "metadata": {"name": metadata["name"], "labels": metadata["labels"]},
        MANIFEST_KEY: config,
    });
    let manifest = manifest(root, kind, place)?;
    Ok(Manifest { value, ..manifest })
}

fn is_ignition(root: &Node) -> bool {
    root.get("ignition").is_some() && !looks_like_ours(root)
}

/// Adds an object, or each object of a list. A typed list such as a `SecretList` implies its items' type.
fn object(
    node: &Node,
    place: Place,
    implied: TypeMeta<'_>,
    contents: &mut Contents,
) -> Result<(), Fault> {
    let api_version = node.text("apiVersion").or(implied.0);
    let kind = node.text("kind").or(implied.1);
    let item_kind = kind.and_then(|kind| kind.strip_suffix("List"));
    let (list, path, implied) = match (item_kind, node.get("items")) {
        (Some(""), Some(items)) => (items, place.path.join("items"), (None, None)),
        (Some(_), Some(items)) => (items, place.path.join("items"), (api_version, item_kind)),
        (None, Some(items)) if kind.is_none_or(|kind| nearest(kind, ["List"]).is_some()) => {
            (items, place.path.join("items"), (None, None))
        }
        _ => (node, place.path.clone(), implied),
    };
    if let Shape::List(items) = &list.shape {
        for (index, item) in items.iter().enumerate() {
            let place = Place {
                document: place.document,
                path: path.index(index),
            };
            if let Err(fault) = object(item, place, implied, contents) {
                contents.faults.push(fault);
            }
        }
    } else if item_kind.is_some() && list.is_null() {
        // Go writes an empty list as null.
    } else if kind == Some("List") {
        return Err(fault(
            node,
            "items",
            "a List has no list of `items`",
            "start each item with `- `",
        ));
    } else if let Some(warning) = api_version
        .zip(kind)
        .and_then(|(version, kind)| needs_operator(node, version, kind))
    {
        contents.warnings.push(warning);
    } else if let Some(kind) = identify(node, (api_version, kind))? {
        contents.manifests.push(manifest(node, kind, place)?);
    }
    Ok(())
}

/// Returns the object's kind, or `None` for an unrelated object. A near miss of a known kind is a fault.
fn identify(node: &Node, (api_version, kind): TypeMeta<'_>) -> Result<Option<Kind>, Fault> {
    let Some(kind) = kind else {
        if looks_like_ours(node) {
            return Err(fault(
                node,
                "kind",
                "the object has no `kind`",
                "add one, such as `kind: BootConfig`",
            ));
        }
        return Ok(None);
    };
    let api_version = api_version.unwrap_or_default();
    let group = written_group(api_version);
    // Cluster API's kinds are skipped, because they mean something only in a cluster.
    if group == Kind::CapiCluster.group() || kind == Kind::CapiCluster.name() {
        return Ok(None);
    }
    // A folder has no IPAM provider, and other projects have kinds of these names.
    if group == Kind::IpAddress.group() || kind.starts_with(Kind::IpAddress.name()) {
        return Ok(None);
    }
    // Webhook configurations are skipped, because nothing calls a webhook for a folder.
    if group == Kind::WebhookConfig.group() {
        return Ok(None);
    }
    if let Some(kind) = Kind::find(api_version, kind) {
        // No machine of a folder depends on a pattern, so a partial one must not keep the folder from being served.
        return Ok(Some(kind).filter(|kind| !kind.is_pattern() || is_whole_pattern(node)));
    }
    // This version has other fields than the one that Kindling reads, so an edit of `apiVersion` does not fix it.
    if kind == Kind::Hardware.name() && api_version == "tinkerbell.org/v1alpha2" {
        let message = format!("{kind} of {api_version} is not supported, and has other fields");
        let hint = format!(
            "describe the host with the fields of {}, or in its BootConfig",
            Kind::Hardware.api_version()
        );
        return Err(fault(node, "apiVersion", &message, &hint));
    }
    let meant = nearest(
        kind,
        Kind::ALL.iter().map(|kind| kind.name()).chain(LOOKALIKES),
    );
    let meant = Kind::ALL
        .iter()
        .find(|kind| Some(kind.name()) == meant && !kind.is_pattern())
        .filter(|meant| {
            !group.contains('.')
                || nearest(group, [written_group(meant.api_version())]).is_some()
                || is_our_group(group)
                || (meant.name() == kind && !AMBIGUOUS.contains(meant))
        });
    match meant {
        Some(meant) => {
            let field = if meant.name() == kind {
                "apiVersion"
            } else {
                "kind"
            };
            let hint = format!(
                "write `apiVersion: {}` and `kind: {meant}`",
                meant.api_version()
            );
            Err(fault(
                node,
                field,
                &format!("this is nearly a {meant}, but its `{field}` is wrong"),
                &hint,
            ))
        }
        None if nearest(group, [Kind::BootConfig.group()]).is_some() => Err(fault(
            node,
            "kind",
            "Kindling has no such `kind`",
            "use one that `kindling crds` lists",
        )),
        // No API has a kind with such characters, so the object cannot be an unrelated one.
        None if (is_our_group(group) || api_version == "v1")
            && !kind.bytes().all(|byte| byte.is_ascii_alphanumeric()) =>
        {
            Err(fault(
                node,
                "kind",
                "the `kind` is not a plain word",
                "type it in ASCII letters and digits",
            ))
        }
        None => Ok(None),
    }
}

fn is_whole_pattern(node: &Node) -> bool {
    let Some(meta) = node.get("metadata") else {
        return false;
    };
    meta.text("name").is_some_and(names::is_object_name)
        && meta
            .get("namespace")
            .is_none_or(|_| meta.text("namespace").is_some_and(names::is_namespace))
}

/// Returns the API group. Without a slash it returns the whole text, which may be a group that lacks its version.
fn written_group(api_version: &str) -> &str {
    api_version
        .split_once('/')
        .map_or(api_version, |(group, _)| group)
}

fn is_our_group(group: &str) -> bool {
    group.contains('.') && Kind::ALL.iter().any(|kind| kind.group() == group)
}

fn looks_like_ours(node: &Node) -> bool {
    let has = |field| node.get(field).is_some();
    match node.text("apiVersion") {
        // Other tools' files have this version too, such as `install-config.yaml`, with fields of their own.
        Some("v1") => {
            let is_bare = matches!(&node.shape, Shape::Map(fields) if fields.len() == 2);
            has("metadata") && (is_bare || CORE_FIELDS.into_iter().any(has))
        }
        Some(api_version) => is_our_group(written_group(api_version)),
        // A stray `---` leaves the lower half of an object like this.
        None => has("spec") || (has("metadata") && (has("data") || has("stringData"))),
    }
}

fn manifest(node: &Node, kind: Kind, place: Place) -> Result<Manifest, Fault> {
    let Some((meta, name)) = node
        .get("metadata")
        .and_then(|meta| Some((meta, meta.text("name")?)))
    else {
        let message = format!("the {kind} has no `metadata.name`");
        return Err(fault(
            node,
            "metadata.name",
            &message,
            "give it one, in quotes if it looks like a number",
        ));
    };
    if !names::is_object_name(name) {
        let hint = "use up to 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
        return Err(fault(
            node,
            "metadata.name",
            &format!("the {kind} has an invalid `metadata.name`"),
            hint,
        ));
    }
    let mut value = node.to_value();
    let namespace = match &value["metadata"]["namespace"] {
        _ if !kind.is_namespaced() => Some(""),
        given if given.is_null() || given == "" => Some(DEFAULT_NAMESPACE),
        _ => meta
            .text("namespace")
            .filter(|namespace| names::is_namespace(namespace)),
    };
    let Some(namespace) = namespace else {
        let message = format!("the {kind} has an invalid `metadata.namespace`");
        let hint =
            "use up to 63 lower-case letters, digits and `-`, in quotes if it looks like a number";
        return Err(fault(node, "metadata.namespace", &message, hint));
    };
    butane::reread_setting(node, &mut value);
    value["apiVersion"] = kind.api_version().into();
    value["kind"] = kind.name().into();
    if kind.is_namespaced() {
        value["metadata"]["namespace"] = json!(namespace);
    }
    Ok(Manifest {
        kind,
        key: Key::new(namespace, name),
        value,
        place,
    })
}

fn fault(node: &Node, field: &str, message: &str, hint: &str) -> Fault {
    Fault::new(
        Reason::InvalidManifest,
        Some(node.find(field)),
        message,
        hint,
    )
}
