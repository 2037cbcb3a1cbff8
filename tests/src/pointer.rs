//! User data, decoded without any of Kindling's code.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{Boot, Request, Root, secret_text};

/// The `Accept` header of Ignition 2.14.
pub const IGNITION_ACCEPT: &str = "application/vnd.coreos.ignition+json;version=3.3.0, */*;q=0.1";

/// The small Ignition config that sends a machine to the server.
#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    /// The user data itself.
    pub text: String,
    /// The config's URL, without any query.
    pub url: String,
    /// The token, from the `Authorization` header or the query.
    pub token: String,
    /// Every certificate that it trusts, as one PEM bundle.
    pub ca: String,
}

impl Pointer {
    #[track_caller]
    pub fn parse(text: &str) -> Self {
        let config: Value = serde_json::from_str(text).expect("user data is JSON");
        let references = &config["ignition"]["config"];
        let reference = references
            .get("merge")
            .or(references.get("append"))
            .map(|list| &list[0]);
        let reference = reference.expect("user data merges another config");
        let source = reference["source"]
            .as_str()
            .expect("the merged config has a source");
        let (url, token) = source.split_once("?token=").unwrap_or_else(|| {
            let header =
                items(&reference["httpHeaders"]).find(|header| header["name"] == "Authorization");
            let token = header.and_then(|header| header["value"].as_str()?.strip_prefix("Bearer "));
            (
                source.split_once('?').map_or(source, |(url, _)| url),
                token.expect("user data has a token"),
            )
        });
        let ca = items(&config["ignition"]["security"]["tls"]["certificateAuthorities"])
            .map(|authority| {
                let source = authority["source"]
                    .as_str()
                    .and_then(|url| url.split_once(";base64,"));
                let pem = BASE64_STANDARD
                    .decode(source.expect("a CA is a base64 data URL").1)
                    .expect("base64");
                format!("{}\n", String::from_utf8_lossy(&pem).trim_end())
            })
            .collect();
        Self {
            text: text.into(),
            url: url.into(),
            token: token.into(),
            ca,
        }
    }

    /// Reads the key of the Machine API, or else that of Cluster API.
    #[track_caller]
    pub fn from_secret(secret: &Value) -> Self {
        let key = if secret["data"].get("userData").is_some() {
            "userData"
        } else {
            "value"
        };
        Self::parse(&secret_text(secret, key))
    }

    /// Returns whether this certificate is in the bundle, however its lines are wrapped.
    pub fn trusts(&self, cert: &str) -> bool {
        let unwrapped = |pem: &str| pem.split_whitespace().collect::<String>();
        unwrapped(&self.ca).contains(&unwrapped(cert))
    }

    /// Returns the request that Ignition would make, but without its `User-Agent`, so it is not a machine's fetch.
    /// It never asks for gzip.
    pub fn request(&self) -> Request {
        Request::get(&self.url)
            .trusting(&self.ca)
            .bearer(&self.token)
            .header("Accept", IGNITION_ACCEPT)
    }

    /// Boots real Ignition from it.
    #[track_caller]
    pub fn boot(&self) -> Root {
        Boot::start(&self.text).finish()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
