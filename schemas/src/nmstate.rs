//! The forms of NMState's values that decoding, merging and checking all need to know.

use std::net::IpAddr;

use serde::Serialize;
use serde_json::{Value, json};

use crate::ascii::{is_alphanumeric_or, is_hex};

/// The places where an interface names the one that it is built on.
pub const BASE_INTERFACES: [&str; 5] = [
    "/vlan/base-iface",
    "/vxlan/base-iface",
    "/mac-vlan/base-iface",
    "/mac-vtap/base-iface",
    "/macsec/base-iface",
];

/// The hint for a malformed MAC address.
pub const MAC_HINT: &str = "give six pairs of hex digits, such as \"52:54:00:aa:bb:cc\"";

/// Returns whether the text is this many pairs of hex digits, with colons between them.
pub fn is_mac(text: &str, pairs: usize) -> bool {
    let is_pair = |pair: &str| pair.len() == 2 && is_hex(pair);
    text.split(':').count() == pairs && text.split(':').all(is_pair)
}

/// Returns whether the name is safe as a file's name and as a keyfile's value. NetworkManager skips files that
/// start with a dot.
pub fn is_plain_name(name: &str, limit: usize) -> bool {
    (1..=limit).contains(&name.len()) && !name.starts_with('.') && is_alphanumeric_or(name, "-_.")
}

/// Returns whether the value says nothing, as `nmstatectl show` prints many that do not.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_blank),
        _ => false,
    }
}

/// Returns the key of an address's IP version, which is `ipv4` or `ipv6`.
pub fn family_of(ip: IpAddr) -> &'static str {
    if ip.is_ipv6() { "ipv6" } else { "ipv4" }
}

/// Returns the destination of a default route of this IP version.
pub(crate) fn everywhere(family: &str) -> &'static str {
    if family == "ipv6" {
        "::/0"
    } else {
        "0.0.0.0/0"
    }
}

/// Returns a default route of this IP version, as an item of `routes.config`.
pub fn default_route(family: &str, gateway: impl Serialize, interface: impl Serialize) -> Value {
    json!({"destination": everywhere(family), "next-hop-address": gateway, "next-hop-interface": interface})
}
