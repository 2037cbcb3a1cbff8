//! A small client for the Kubernetes API, cheap enough to poll with.

use std::collections::HashMap;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::kind::Kind;
use crate::{Request, eventually, eventually_ok};

/// A client of the API server. Its methods take a namespace even for cluster-scoped kinds, and then ignore it.
pub struct Api {
    pub url: String,
    pub ca: String,
    token: String,
    /// The discovery document of each API version.
    resources: Mutex<HashMap<String, Value>>,
}

impl Api {
    pub fn new(url: &str, ca: &str, token: &str) -> Self {
        Self {
            url: url.into(),
            ca: ca.into(),
            token: token.into(),
            resources: Mutex::default(),
        }
    }

    /// Returns an authenticated GET of any path, for what the other methods do not cover.
    pub fn request(&self, path: &str) -> Request {
        Request::get(format!("{}{path}", self.url))
            .trusting(&self.ca)
            .bearer(&self.token)
    }

    /// Returns the path of a kind's collection, once the server offers it. An empty namespace means all.
    #[track_caller]
    pub fn path(&self, Kind(version, kind): Kind, namespace: &str) -> String {
        let base = format!(
            "/{}/{version}",
            if version == "v1" { "api" } else { "apis" }
        );
        let find = |discovery: &Value| {
            discovery["resources"]
                .as_array()?
                .iter()
                .filter(|it| it["kind"] == kind)
                .find_map(|it| {
                    let plural = it["name"].as_str().filter(|name| !name.contains('/'))?;
                    Some(match it["namespaced"] == true && !namespace.is_empty() {
                        true => format!("{base}/namespaces/{namespace}/{plural}"),
                        false => format!("{base}/{plural}"),
                    })
                })
        };
        if let Some(path) = self.resources.lock().unwrap().get(version).and_then(find) {
            return path;
        }
        eventually_ok(&format!("the API to offer {version} {kind}"), || {
            let discovery = self.request(&base).expecting(200)?.json();
            let path = find(&discovery);
            self.resources
                .lock()
                .unwrap()
                .insert(version.into(), discovery);
            path.ok_or_else(|| String::from("discovery does not list it"))
        })
    }

    /// Creates or updates by server-side apply. `namespace` is for an object that names none.
    /// The error is the API server's refusal.
    pub fn try_apply(&self, namespace: &str, object: &Value) -> Result<Value, String> {
        let metadata = &object["metadata"];
        let collection = self.path(
            Kind::of(object),
            metadata["namespace"].as_str().unwrap_or(namespace),
        );
        let name = metadata["name"].as_str().expect("an object with a name");
        let path =
            format!("{collection}/{name}?fieldManager=tests&force=true&fieldValidation=Strict");
        let request = self.request(&path).method("PATCH");
        let response = request
            .body("application/apply-patch+yaml", object.to_string())
            .send();
        match response.status {
            200 | 201 => Ok(response.json()),
            status => Err(format!(
                "cannot apply {collection}/{name}: {status} {}",
                response.text()
            )),
        }
    }

    #[track_caller]
    pub fn apply(&self, namespace: &str, object: &Value) -> Value {
        self.try_apply(namespace, object).unwrap()
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<Value> {
        let response = self
            .request(&format!("{}/{name}", self.path(kind, namespace)))
            .send();
        assert!(
            matches!(response.status, 200 | 404),
            "cannot get {} {name}: {}",
            kind.1,
            response.text()
        );
        (response.status == 200).then(|| response.json())
    }

    /// Waits for the object to exist.
    #[track_caller]
    pub fn wait_for(&self, kind: Kind, namespace: &str, name: &str) -> Value {
        eventually(&format!("{} {namespace}/{name} to exist", kind.1), || {
            self.get(kind, namespace, name)
        })
    }

    #[track_caller]
    pub fn list(&self, kind: Kind, namespace: &str) -> Vec<Value> {
        let list = self
            .request(&self.path(kind, namespace))
            .expecting(200)
            .unwrap()
            .json();
        list["items"].as_array().cloned().unwrap_or_default()
    }

    /// Sends a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, kind: Kind, namespace: &str, name: &str, patch: &Value) -> Value {
        let request = self
            .request(&format!("{}/{name}", self.path(kind, namespace)))
            .method("PATCH");
        request
            .body("application/merge-patch+json", patch.to_string())
            .expecting(200)
            .unwrap()
            .json()
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: Kind, namespace: &str, name: &str, status: &Value) -> Value {
        self.patch(
            kind,
            namespace,
            &format!("{name}/status"),
            &serde_json::json!({ "status": status }),
        )
    }

    #[track_caller]
    pub fn delete(&self, kind: Kind, namespace: &str, name: &str) {
        let response = self
            .request(&format!("{}/{name}", self.path(kind, namespace)))
            .method("DELETE")
            .send();
        assert!(
            matches!(response.status, 200 | 202),
            "cannot delete {} {name}: {}",
            kind.1,
            response.text()
        );
    }
}

/// Returns the object's condition of this type, or null.
pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|condition| condition["type"] == name)
        .unwrap_or(&Value::Null)
}

/// Returns the decoded value of one key of a Secret.
#[track_caller]
pub fn secret_text(secret: &Value, key: &str) -> String {
    let Some(encoded) = secret["data"][key].as_str() else {
        panic!("Secret {} has no key {key}", secret["metadata"]["name"])
    };
    String::from_utf8(BASE64_STANDARD.decode(encoded).expect("base64")).expect("UTF-8")
}
