//! The mistakes that the API server refuses at `kubectl apply`.
//!
//! Each is an error to the renderer too, which a folder needs, and which alone sees all of a machine's layers.

use serde_json::{Value, json};

/// A field, with `*` for the items of a list; a CEL rule; and the mend.
const RULES: &[(&str, &str, &str)] = &[
    ("pool", "self != ''", "name a pool, or remove the field"),
    (
        "hostname",
        "size(self) <= (self.endsWith('.') ? 65 : 64) && \
         self.matches('^(?i)[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*[.]?$')",
        "use at most 64 letters, digits, hyphens and dots, as in worker-0.example.com",
    ),
    ("time/servers/*", TIME_SOURCE, TIME_MEND),
    ("time/pools/*", TIME_SOURCE, TIME_MEND),
    (
        "network/interfaces/*/macAddress",
        "self.matches('^(?i)([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$')",
        "write six pairs of hex digits, as in 52:54:00:aa:bb:cc",
    ),
    (
        "sshAuthorizedKeys/*",
        "self.matches('(ssh|ecdsa|sk)-')",
        "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\"",
    ),
    ("proxy/httpProxy", PROXY, PROXY_MEND),
    ("proxy/httpsProxy", PROXY, PROXY_MEND),
    (
        "trustBundle",
        "self.trim() == '' || self.contains('-----BEGIN CERTIFICATE') && !self.contains('PRIVATE KEY')",
        "paste only PEM certificates, and never a key",
    ),
    (
        "kernelArguments/*",
        "!self.contains('\\n')",
        "give each argument as one list item, with no line break",
    ),
    (
        "ignitionFrom/*",
        "has(self.secretKeyRef) != has(self.configMapKeyRef)",
        "give either secretKeyRef or configMapKeyRef",
    ),
    ("selector/matchExpressions/*", REQUIREMENT, REQUIREMENT_MEND),
    (
        "hostSelector/matchExpressions/*",
        REQUIREMENT,
        REQUIREMENT_MEND,
    ),
];

const TIME_SOURCE: &str = "self.matches('^(?i)([-\\\\w.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$')";
const TIME_MEND: &str = "give one name or address in each item, with no port or options";
const PROXY: &str = "self.matches('^\\\\s*(https?://\\\\S+)?\\\\s*$')";
const PROXY_MEND: &str = "write it as http://HOST:PORT";
const REQUIREMENT: &str =
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)";
const REQUIREMENT_MEND: &str =
    "give values with In and NotIn, and none with Exists and DoesNotExist";

/// The API server takes a rule only if it can bound its cost.
const BOUNDS: &[(&str, &str, u32)] = &[
    ("hostname", "maxLength", 1024),
    ("time/servers", "maxItems", 256),
    ("time/servers/*", "maxLength", 1024),
    ("time/pools", "maxItems", 256),
    ("time/pools/*", "maxLength", 1024),
    ("network/interfaces", "maxItems", 1024),
    ("network/interfaces/*/macAddress", "maxLength", 256),
    ("sshAuthorizedKeys", "maxItems", 512),
    ("sshAuthorizedKeys/*", "maxLength", 8192),
    ("kernelArguments", "maxItems", 1024),
    ("kernelArguments/*", "maxLength", 4096),
    ("ignitionFrom", "maxItems", 64),
    ("selector/matchExpressions", "maxItems", 1024),
    ("hostSelector/matchExpressions", "maxItems", 1024),
];

/// Adds the rules for the fields that this spec has.
pub(super) fn guarded(mut spec: Value) -> Value {
    for (path, keyword, bound) in BOUNDS {
        if let Some(schema) = field(&mut spec, path) {
            schema[keyword] = json!(bound);
        }
    }
    for (path, rule, mend) in RULES {
        if let Some(schema) = field(&mut spec, path) {
            require(schema, rule, mend);
        }
    }
    spec
}

pub(super) fn require(schema: &mut Value, rule: &str, mend: &str) {
    schema["x-kubernetes-validations"] = json!([{"rule": rule, "message": mend}]);
}

fn field<'a>(spec: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    path.split('/').try_fold(spec, |schema, step| match step {
        "*" => schema.get_mut("items"),
        name => schema.get_mut("properties")?.get_mut(name),
    })
}
