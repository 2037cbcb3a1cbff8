//! Masks a pointer. Text is hidden unless its field is known to hold no credential.

use kindling_schemas::pointer::{Pointer, Route};
use serde_json::Value;
use url::Url;

const MASK: &str = "***";
const PLAIN: [&str; 9] = [
    "version",
    "name",
    "path",
    "device",
    "format",
    "label",
    "compression",
    "noProxy",
    "groups",
];
const URLS: [&str; 3] = ["source", "httpProxy", "httpsProxy"];

/// Returns the pointer as it may be shown.
pub fn pointer(pointer: &Pointer) -> Option<Value> {
    masked("", pointer.expose())
}

/// Returns `None` for a value that holds nothing, of which OpenShift's pointers have many.
fn masked(field: &str, value: &Value) -> Option<Value> {
    match value {
        Value::Object(fields) => {
            let shown: serde_json::Map<_, _> = fields
                .iter()
                .filter_map(|(name, value)| Some((name.clone(), masked(name, value)?)))
                .collect();
            (!shown.is_empty()).then(|| shown.into())
        }
        Value::Array(items) => {
            let shown = Vec::from_iter(items.iter().filter_map(|item| masked(field, item)));
            (!shown.is_empty()).then(|| shown.into())
        }
        Value::String(text) if URLS.contains(&field) => Some(pointer_url(text).into()),
        Value::String(_) if !PLAIN.contains(&field) => Some(MASK.into()),
        Value::Null => None,
        _ => Some(value.clone()),
    }
}

/// Returns a URL without its credentials. Some services put a key into the path, so only a config server's is shown.
pub fn pointer_url(text: &str) -> String {
    if text.starts_with("data:") {
        return format!("data:{MASK}");
    }
    let Some(url) = Url::parse(text).ok().filter(Url::has_host) else {
        return MASK.into();
    };
    let user = if url.username().is_empty() && url.password().is_none() {
        ""
    } else {
        "***@"
    };
    let path = match (Route::of(&url), url.path().matches('/').count()) {
        (Route::Boot, _) | (Route::Pool, 2) => url.path(),
        _ if matches!(url.path(), "" | "/") => "",
        _ => "/***",
    };
    let query = if url.query().is_some() { "?***" } else { "" };
    let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
    format!("{}://{user}{host}{path}{query}", url.scheme())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_credential_is_left_wherever_it_was() {
        let pointer = json!({
            "ignition": {
                "config": {"merge": [
                    {"source": "https://boot:8443/boot/lab/a?token=SECRET#SECRET"},
                    {"source": "https://SECRET@x/SECRET/ignition", "httpHeaders": [{"name": "Key", "value": "SECRET"}]},
                    {"source": "data:,SECRET"},
                ]},
                "proxy": {"httpProxy": "http://me:SECRET@proxy:3128", "httpsProxy": "me:SECRET@proxy:3128"},
            },
            "passwd": {"users": [{"name": "core", "passwordHash": "SECRET"}]},
            "systemd": {"units": [{"name": "a.service", "contents": "Environment=SECRET"}]},
            "unknown": ["SECRET"],
        });
        let shown = masked("", &pointer).unwrap().to_string();
        assert!(!shown.to_uppercase().contains("SECRET"), "{shown}");
        for kept in [
            "https://boot:8443/boot/lab/a?***",
            "http://***@proxy:3128",
            "a.service",
            "Key",
        ] {
            assert!(shown.contains(kept), "{shown}");
        }
    }
}
