//! Reads a kubeconfig that a tenant may have written.
//!
//! A kubeconfig can make its reader run a command, or send the contents of any file, such as the pod's own token.
//! So only the fields that are known to do neither are taken, and any other is refused.

use kindling_schemas::kinds::Data;
use kindling_schemas::manifest::{self, Budget};
use serde_json::{Map, Value, json};
use url::Url;

const MAX_BYTES: usize = 256 << 10;
const MAX_NODES: usize = 10_000;
const CA: &str = "certificate-authority-data";
const CLUSTER_FIELDS: [&str; 3] = ["server", CA, "tls-server-name"];
const USER_FIELDS: [&str; 3] = ["token", "client-certificate-data", "client-key-data"];
/// These change nothing about a request that Kindling makes.
const IGNORED_FIELDS: [&str; 2] = ["extensions", "disable-compression"];

/// Why a kubeconfig is refused. No message quotes it, and each is to follow the words "the kubeconfig".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KubeconfigError {
    /// It cannot be parsed.
    #[error("is not one YAML map of at most {} KiB", MAX_BYTES >> 10)]
    Unreadable,
    /// It lacks this part.
    #[error("has no {0}")]
    Missing(&'static str),
    /// This field would run a command.
    #[error("would run a command, by its field {0}")]
    RunsCommand(&'static str),
    /// This field would read a file.
    #[error("names a file, in its field {0}")]
    NamesFile(&'static str),
    /// This field is harmless to the controller, but is not carried out.
    #[error("has the field {0}, which is not supported")]
    Unsupported(&'static str),
    /// Its cluster or user has a field that is not known, or one of the wrong type.
    #[error("has an unknown or malformed field in its {0}")]
    UnknownField(&'static str),
    /// Its server's URL is not plain https.
    #[error("has a server that is not an https URL without a user name or query")]
    InvalidServer,
}

/// The current context of a kubeconfig, with everything inline. It has no `Debug`, since it holds credentials.
#[derive(Clone)]
pub struct WorkloadKubeconfig {
    server: Url,
    ca: Vec<u8>,
    cluster: Map<String, Value>,
    user: Map<String, Value>,
}

impl WorkloadKubeconfig {
    /// Reads and checks the cluster and the user of the current context.
    pub fn parse(bytes: &[u8]) -> Result<Self, KubeconfigError> {
        let documents = manifest::documents_within(bytes, &mut Budget::new(MAX_BYTES, MAX_NODES));
        let Ok([file @ Value::Object(_)]) = documents.as_deref() else {
            return Err(KubeconfigError::Unreadable);
        };
        let context = named(file, "contexts", &file["current-context"], "context")
            .ok_or(KubeconfigError::Missing("current context"))?;
        let part = |list, kind, allowed: &[&str]| {
            let fields = named(file, list, &context[kind], kind).and_then(Value::as_object);
            checked(fields.ok_or(KubeconfigError::Missing(kind))?, kind, allowed)
        };
        let user = part("users", "user", &USER_FIELDS)?;
        let cluster = part("clusters", "cluster", &CLUSTER_FIELDS)?;
        let [token, certificate, key] = USER_FIELDS.map(|field| user.contains_key(field));
        if !(token || certificate && key) {
            return Err(KubeconfigError::Missing(
                "token, or client certificate and key",
            ));
        }
        let server = cluster
            .get("server")
            .and_then(Value::as_str)
            .and_then(|text| Url::parse(text).ok())
            .filter(|url| {
                url.scheme() == "https"
                    && url.username().is_empty()
                    && url.password().or(url.query()).or(url.fragment()).is_none()
            });
        let ca = cluster.get(CA).and_then(Data::decode_value);
        Ok(Self {
            server: server.ok_or(KubeconfigError::InvalidServer)?,
            ca: ca.ok_or(KubeconfigError::Missing(CA))?,
            cluster,
            user,
        })
    }

    /// Returns the server as `HOST:PORT`, unless its URL has a path, which kubeadm cannot be given.
    pub fn endpoint(&self) -> Option<String> {
        let (host, port) = (self.server.host()?, self.server.port_or_known_default()?);
        (self.server.path() == "/").then(|| format!("{host}:{port}"))
    }

    /// Returns the certificates that verify the server, as PEM.
    pub fn ca(&self) -> &[u8] {
        &self.ca
    }

    /// Returns a kubeconfig with only the fields that were checked.
    pub(super) fn to_value(&self) -> Value {
        let mut cluster = self.cluster.clone();
        // The client has another parser of URLs, which must not find another host.
        cluster.insert("server".into(), self.server.as_str().into());
        json!({
            "current-context": "workload",
            "contexts": [{"name": "workload", "context": {"cluster": "workload", "user": "workload"}}],
            "clusters": [{"name": "workload", "cluster": cluster}],
            "users": [{"name": "workload", "user": self.user}],
        })
    }
}

fn named<'a>(file: &'a Value, list: &str, name: &Value, field: &str) -> Option<&'a Value> {
    file[list]
        .as_array()?
        .iter()
        .find(|entry| entry["name"] == *name)?
        .get(field)
}

fn checked(
    fields: &Map<String, Value>,
    part: &'static str,
    allowed: &[&str],
) -> Result<Map<String, Value>, KubeconfigError> {
    let mut kept = Map::new();
    for (name, value) in fields {
        let is_unset = value.is_null() || *value == "" || *value == false;
        if is_unset || IGNORED_FIELDS.contains(&&**name) {
            continue;
        }
        if !(allowed.contains(&&**name) && value.is_string()) {
            return Err(refusal(name).unwrap_or(KubeconfigError::UnknownField(part)));
        }
        kept.insert(name.clone(), value.clone());
    }
    Ok(kept)
}

fn refusal(field: &str) -> Option<KubeconfigError> {
    let among = |names: &[&'static str]| names.iter().copied().find(|name| *name == field);
    let files = [
        "tokenFile",
        "client-certificate",
        "client-key",
        "certificate-authority",
    ];
    let others = [
        "insecure-skip-tls-verify",
        "proxy-url",
        "username",
        "password",
        "as",
        "as-groups",
    ];
    among(&["exec", "auth-provider"])
        .map(KubeconfigError::RunsCommand)
        .or(among(&files).map(KubeconfigError::NamesFile))
        .or(among(&others).map(KubeconfigError::Unsupported))
}

#[cfg(test)]
mod tests {
    use super::KubeconfigError::*;
    use super::*;

    fn parse(cluster: Value, user: Value) -> Result<WorkloadKubeconfig, KubeconfigError> {
        let mut own_cluster = json!({"server": "https://[2001:db8::1]", CA: Data::encode("CA")});
        let mut own_user = json!({"token": "hush"});
        json_patch::merge(&mut own_cluster, &cluster);
        json_patch::merge(&mut own_user, &user);
        let file = json!({
            "current-context": "b",
            "contexts": [{"name": "a", "context": {}}, {"name": "b", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": own_cluster}],
            "users": [{"name": "other", "user": {"exec": {"command": "true"}}}, {"name": "u", "user": own_user}],
        });
        WorkloadKubeconfig::parse(manifest::to_yaml(&file).as_bytes())
    }

    #[test]
    fn only_the_inline_fields_of_the_current_context_reach_the_client() {
        let unset = json!({"insecure-skip-tls-verify": false, "extensions": [{"name": "x"}]});
        let kubeconfig = parse(unset, json!({"tokenFile": ""})).unwrap();
        assert_eq!(kubeconfig.endpoint().unwrap(), "[2001:db8::1]:443");
        assert_eq!(kubeconfig.ca(), b"CA");
        let file = kubeconfig.to_value();
        assert_eq!(
            file["users"],
            json!([{"name": "workload", "user": {"token": "hush"}}])
        );
        assert_eq!(file["clusters"][0]["cluster"].as_object().unwrap().len(), 2);
        let behind_a_proxy = parse(json!({"server": "https://a/k8s/c"}), json!({}));
        assert_eq!(behind_a_proxy.unwrap().endpoint(), None);
    }

    #[test]
    fn a_command_a_file_and_anything_unknown_are_refused() {
        for (user, expected) in [
            (json!({"exec": {"command": "true"}}), RunsCommand("exec")),
            (
                json!({"auth-provider": {"name": "gcp"}}),
                RunsCommand("auth-provider"),
            ),
            (json!({"tokenFile": "/token"}), NamesFile("tokenFile")),
            (json!({"client-key": "/key"}), NamesFile("client-key")),
            (
                json!({"client-certificate": "/crt"}),
                NamesFile("client-certificate"),
            ),
            (json!({"as": "admin"}), Unsupported("as")),
            (json!({"TokenFile": "/token"}), UnknownField("user")),
            (json!({"token": ["hush"]}), UnknownField("user")),
            (
                json!({"token": null}),
                Missing("token, or client certificate and key"),
            ),
        ] {
            assert_eq!(parse(json!({}), user).err(), Some(expected));
        }
        for (cluster, expected) in [
            (
                json!({"certificate-authority": "/ca"}),
                NamesFile("certificate-authority"),
            ),
            (
                json!({"insecure-skip-tls-verify": true}),
                Unsupported("insecure-skip-tls-verify"),
            ),
            (
                json!({"proxy-url": "http://proxy"}),
                Unsupported("proxy-url"),
            ),
            (json!({CA: null}), Missing(CA)),
            (json!({"server": null}), InvalidServer),
            (json!({"server": "http://a"}), InvalidServer),
            (json!({"server": "https://u:hush@a"}), InvalidServer),
            (json!({"server": "https://a/other?"}), InvalidServer),
        ] {
            assert_eq!(parse(cluster, json!({})).err(), Some(expected));
        }
        let large = format!("a: {}", "b".repeat(MAX_BYTES));
        for text in ["", "[]", "a: [", "a: 1\n---\nb: 2", &large] {
            assert_eq!(
                WorkloadKubeconfig::parse(text.as_bytes()).err(),
                Some(Unreadable)
            );
        }
        let empty = WorkloadKubeconfig::parse(b"kind: Config");
        assert_eq!(empty.err(), Some(Missing("current context")));
    }
}
