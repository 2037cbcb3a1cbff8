//! Makes a BootConfig of each host in the `agent-config.yaml` of OpenShift's agent-based installer.

use std::collections::HashSet;

use kindling_schemas::diagnostic::{child, nearest, quoted};
use kindling_schemas::manifest::{self, Locator, Place};
use kindling_schemas::resolve::network::is_blank;
use kindling_schemas::{Diagnostic, Reason};
use serde_json::{Map, Value, json};

use super::Import;
use super::cells::{self, Parsed};

pub(super) const KIND: &str = "AgentConfig";

/// The fields of one level of the file.
struct Fields {
    read: &'static [&'static str],
    /// The fields that mean something only to the installer.
    left_out: &'static [&'static str],
}

const TOP: Fields = Fields {
    read: &[
        "apiVersion",
        "kind",
        "metadata",
        "hosts",
        "additionalNTPSources",
    ],
    left_out: &["rendezvousIP", "bootArtifactsBaseURL", "minimalISO"],
};
const HOST: Fields = Fields {
    read: &["hostname", "role", "interfaces", "networkConfig"],
    left_out: &["rootDeviceHints", "bmc"],
};
const INTERFACE: Fields = Fields {
    read: &["name", "macAddress"],
    left_out: &[],
};

pub(super) fn import(bytes: &[u8]) -> Import {
    let mut import = Import::default();
    match manifest::documents(bytes) {
        Ok(documents) => read(&documents, &mut import).unwrap_or_else(|it| import.report(it)),
        Err(fault) => return Import::refused(*fault.diagnostic),
    }
    let locator = Locator::new(bytes);
    for problem in import.problems.iter_mut().filter(|it| !it.field.is_empty()) {
        if let Some(position) = locator.find(&Place::default(), &problem.field) {
            problem.field = format!("line {}, {}", position.line, problem.field);
        }
    }
    import
}

fn read(documents: &[Value], import: &mut Import) -> Parsed<()> {
    // The `nodes-config.yaml` that adds nodes to a cluster has the same hosts, and no kind.
    let is_ours = |it: &Value| it["kind"] == KIND || it["kind"].is_null() && it["hosts"].is_array();
    let config = match documents {
        [config] if is_ours(config) => config,
        _ => {
            return Err(Diagnostic::error(
                Reason::InvalidManifest,
                "",
                "is not one AgentConfig",
                "give an agent-config.yaml, or a .csv file",
            ));
        }
    };
    check_fields(config, &TOP, "", import)?;
    let mut shared = Map::new();
    let sources = list(config, "", "additionalNTPSources")?;
    if !sources.is_empty() {
        let text = |(field, source): &(String, &Value)| text(source, field, cells::value);
        let servers: Parsed<Vec<_>> = sources.iter().map(text).collect();
        shared.insert("time".into(), json!({"servers": servers?}));
    }
    let hosts = list(config, "", "hosts")?;
    if hosts.is_empty() {
        return Err(Diagnostic::error(
            Reason::MissingField,
            "hosts",
            "lists no host",
            "add each one",
        ));
    }
    let mut names = HashSet::new();
    for (field, host) in hosts {
        if let Err(problem) = add_host(host, &field, shared.clone(), &mut names, import) {
            import.report(problem);
        }
    }
    Ok(())
}

fn add_host(
    host: &Value,
    field: &str,
    mut spec: Map<String, Value>,
    names: &mut HashSet<String>,
    import: &mut Import,
) -> Parsed<()> {
    check_fields(host, &HOST, field, import)?;
    let optional = |key, read| {
        Some(&host[key])
            .filter(|value| !is_blank(value))
            .map(|it| text(it, &child(field, key), read))
            .transpose()
    };
    let hostname = optional("hostname", cells::hostname)?;
    let role = optional("role", cells::label_value)?;
    let mut interfaces = Vec::new();
    for (field, interface) in list(host, field, "interfaces")? {
        check_fields(interface, &INTERFACE, &field, import)?;
        let name = text(&interface["name"], &child(&field, "name"), cells::interface)?;
        let mac = text(
            &interface["macAddress"],
            &child(&field, "macAddress"),
            cells::mac,
        )?;
        interfaces.push((name, mac));
    }
    let first_mac = interfaces.first().map(|(_, mac)| mac);
    let name = match (&hostname, first_mac) {
        (Some(hostname), _) => hostname.trim_end_matches('.').to_ascii_lowercase(),
        (None, Some(mac)) => mac.replace(':', "-"),
        (None, None) => {
            return Err(Diagnostic::error(
                Reason::MissingField,
                field,
                "has nothing to be named by",
                "give it a hostname or an interface",
            ));
        }
    };
    if !names.insert(name.clone()) {
        let message = format!("{} is also the name of an earlier host", quoted(&name));
        return Err(Diagnostic::error(
            Reason::DuplicateObject,
            field,
            message,
            "rename one of them",
        ));
    }
    spec.extend(hostname.map(|hostname| ("hostname".into(), hostname.into())));
    let state = &host["networkConfig"];
    if is_blank(state) {
        // The host uses DHCP on every interface, for which Kindling needs no setting.
        spec.extend(first_mac.map(|mac| ("values".into(), json!({"mac": mac}))));
        for index in 1..interfaces.len() {
            import.report(Diagnostic::warning(
                Reason::IgnoredField,
                format!("{field}.interfaces[{index}]"),
                "is left out, since a host without networkConfig keeps only its first MAC address",
                "list first the interface that boots from the network",
            ));
        }
    } else if state.is_object() {
        spec.insert("network".into(), network(state, &interfaces));
    } else {
        return Err(wrong_type(
            &child(field, "networkConfig"),
            "a map",
            "write NMState there",
        ));
    }
    let labels = Map::from_iter(role.map(|role| ("role".into(), role.into())));
    import.add(&name, labels, spec);
    Ok(())
}

fn network(state: &Value, interfaces: &[(String, String)]) -> Value {
    if interfaces.is_empty() {
        return json!({"nmstate": state});
    }
    let matches = interfaces
        .iter()
        .map(|(name, mac)| json!({"name": name, "macAddress": mac}));
    json!({"interfaces": Value::from_iter(matches), "nmstate": state})
}

fn check_fields(value: &Value, fields: &Fields, path: &str, import: &mut Import) -> Parsed<()> {
    let map = value
        .as_object()
        .ok_or_else(|| wrong_type(path, "a map", "write it as `key: value` lines"))?;
    for key in map
        .keys()
        .filter(|key| !fields.read.contains(&key.as_str()))
    {
        let field = child(path, key);
        if fields.left_out.contains(&key.as_str()) {
            import.report(Diagnostic::warning(
                Reason::IgnoredField,
                field,
                "is for the installer, so it is left out",
                "",
            ));
            continue;
        }
        let hint = match nearest(key, fields.read.iter().chain(fields.left_out).copied()) {
            Some(meant) => format!("write `{meant}`"),
            None => "check its indentation, or remove it".into(),
        };
        return Err(Diagnostic::error(
            Reason::UnknownField,
            field,
            "is not a known field",
            hint,
        ));
    }
    Ok(())
}

/// Returns the items of the list under `key`, each with its field.
fn list<'a>(parent: &'a Value, path: &str, key: &str) -> Parsed<Vec<(String, &'a Value)>> {
    let field = child(path, key);
    match &parent[key] {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => {
            let with_field = |(index, item)| (format!("{field}[{index}]"), item);
            Ok(items.iter().enumerate().map(with_field).collect())
        }
        _ => Err(wrong_type(&field, "a list", "start each item with `- `")),
    }
}

fn text(value: &Value, field: &str, read: fn(&str) -> Parsed<String>) -> Parsed<String> {
    let text = value
        .as_str()
        .ok_or_else(|| wrong_type(field, "text", "give one value, in quotes"))?;
    read(text.trim()).map_err(|problem| problem.under(field))
}

fn wrong_type(field: &str, wanted: &str, hint: &str) -> Diagnostic {
    Diagnostic::error(Reason::WrongType, field, format!("must be {wanted}"), hint)
}
