//! Ordinary objects for tests to start from. They name no namespace.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::KeyAndCert;
use crate::kind::{BOOT_CONFIG, BOOT_PROFILE, Kind, MACHINE, MACHINE_CONFIG, POOL, SECRET};

const ROLE: &str = "machineconfiguration.openshift.io/role";

/// Returns the documents of a YAML text. As for kubectl, `0644` is octal.
#[track_caller]
pub fn parse(text: &str) -> Vec<Value> {
    let options = serde_saphyr::options! { legacy_octal_numbers: true };
    serde_saphyr::from_multiple_with_options(text, options).expect("valid YAML")
}

pub fn to_yaml(object: &Value) -> String {
    serde_saphyr::to_string(object).expect("JSON can be written as YAML")
}

/// Returns an object with these top-level fields beside its name.
pub fn object(Kind(api_version, kind): Kind, name: &str, fields: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    for (key, value) in fields.as_object().expect("an object of fields") {
        object[key] = value.clone();
    }
    object
}

pub fn labelled(mut object: Value, label: &str, value: &str) -> Value {
    object["metadata"]["labels"][label] = value.into();
    object
}

/// Returns a pool that selects the MachineConfigs of its own role.
pub fn pool(name: &str) -> Value {
    object(
        POOL,
        name,
        json!({"spec": {"machineConfigSelector": {"matchLabels": {ROLE: name}}}}),
    )
}

/// Returns a MachineConfig for the pool, named `<order>-<pool>`.
pub fn machine_config(order: &str, pool: &str, config: Value) -> Value {
    let name = format!("{order}-{pool}");
    labelled(
        object(MACHINE_CONFIG, &name, json!({"spec": {"config": config}})),
        ROLE,
        pool,
    )
}

/// Returns an Ignition config that writes one file.
pub fn ignition_file(spec: &str, path: &str, text: &str) -> Value {
    let file = json!({"path": path, "mode": 0o644, "overwrite": true, "contents": {"source": data_url(text)}});
    json!({"ignition": {"version": spec}, "storage": {"files": [file]}})
}

pub fn data_url(text: &str) -> String {
    format!("data:;base64,{}", BASE64_STANDARD.encode(text))
}

/// Returns a Machine of the pool that asks for a Secret of its own.
pub fn machine(name: &str, pool: &str) -> Value {
    let provider = json!({"kind": "VSphereMachineProviderSpec", "userDataSecret": {"name": "kindling-per-machine"}});
    let machine = object(
        MACHINE,
        name,
        json!({"spec": {"providerSpec": {"value": provider}}}),
    );
    labelled(
        machine,
        "machine.openshift.io/cluster-api-machine-role",
        pool,
    )
}

pub fn boot_config(name: &str, spec: Value) -> Value {
    object(BOOT_CONFIG, name, json!({ "spec": spec }))
}

pub fn boot_profile(name: &str, spec: Value) -> Value {
    object(BOOT_PROFILE, name, json!({ "spec": spec }))
}

/// Returns the `network` setting of a host with one static IPv4 address, in a /24.
pub fn static_network(interface: &str, address: &str) -> Value {
    let ipv4 = json!({"enabled": true, "address": [{"ip": address, "prefix-length": 24}]});
    json!({"nmstate": {"interfaces": [{"name": interface, "type": "ethernet", "state": "up", "ipv4": ipv4}]}})
}

pub fn tls_secret(name: &str, pem: &KeyAndCert) -> Value {
    let data = json!({"tls.crt": BASE64_STANDARD.encode(&pem.cert), "tls.key": BASE64_STANDARD.encode(&pem.key)});
    object(
        SECRET,
        name,
        json!({"type": "kubernetes.io/tls", "data": data}),
    )
}
