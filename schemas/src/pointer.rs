//! The pointer: a small Ignition config that sends a machine to a config server.
//!
//! [`Pointer`] writes Kindling's own, and reads anyone's at spec 2 or 3: the installer's and the Machine Config
//! Operator's too. It keeps the JSON as it was written, so that adoption leaves the rest of a pointer alone.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

use crate::ignition::json::{items, text};
use crate::ignition::{self, Config, Spec};
use crate::kinds::Data;
use crate::kinds::settings::Compression;
use crate::token::Token;

/// The start of the path at which Kindling serves a machine's config. `<namespace>/<name>` follows it.
pub const BOOT_PATH: &str = "/boot/";
/// The start of the path at which OpenShift's server, or Kindling in its place, serves a pool's config.
pub const POOL_PATH: &str = "/config/";
/// The keys of a Secret in which the Machine API and Cluster API look for a pointer.
pub const SECRET_KEYS: [&str; 2] = ["userData", "value"];
/// The key of a Secret that holds a copy of the token, from which a pointer that someone has overwritten can be put back.
pub const TOKEN_KEY: &str = "token";

const OPENSHIFT_PORT: u16 = 22623;
const AUTHORIZATION: &str = "Authorization";

/// An Ignition config that is read as a pointer. It has no `Debug`, since it holds a token.
pub struct Pointer(Value);

/// How a machine is to reach Kindling.
pub struct Target<'a> {
    /// The URL of the machine's config, with no query.
    pub url: &'a str,
    /// The machine's token.
    pub token: &'a Token,
    /// The CAs that verify the server, each as PEM.
    pub authorities: Vec<String>,
    /// The proxy for Ignition's fetches.
    pub proxy: Option<ignition::types::Proxy>,
    /// How the config is to be sent. The caller checks that this suits the pointer's spec.
    pub compression: Compression,
}

/// Why a pointer cannot be written or changed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PointerError {
    /// The spec has no `proxy` field.
    #[error(
        "spec.proxy needs a pointer of Ignition spec 3.1.0 or later; raise spec.pointer.ignitionVersion"
    )]
    ProxyUnsupported,
    /// The spec is not one that Kindling can write.
    #[error("its Ignition spec is not one that Kindling knows")]
    UnknownSpec,
    /// It names no server, or several that are equally likely.
    #[error("it does not point at exactly one config server")]
    NoSingleServer,
    /// The place of the CAs holds something else.
    #[error("its ignition.security is malformed")]
    MalformedSecurity,
}

/// What a URL's path says about its server. A pointer's server is looked for in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// The path is that of a pool.
    Pool,
    /// The path is that of one machine at Kindling.
    Boot,
    /// The path is any other.
    Other,
}

impl Route {
    /// Classifies a URL by its path.
    pub fn of(url: &Url) -> Self {
        let machine = url.path().strip_prefix(BOOT_PATH);
        if url.path().starts_with(POOL_PATH) {
            Self::Pool
        } else if machine.is_some_and(|machine| machine.split('/').count() == 2) {
            Self::Boot
        } else {
            Self::Other
        }
    }
}

/// A CA entry of a pointer.
pub enum Authority {
    /// The entry holds these bytes.
    Inline(Vec<u8>),
    /// The machine would download it.
    Remote,
    /// The entry cannot be decoded.
    Malformed,
}

impl Authority {
    fn of(entry: &Value) -> Self {
        let resource = json!({"source": entry["source"], "compression": entry["compression"]});
        match serde_json::from_value(resource).map(|resource| ignition::decode(&resource)) {
            Ok(Ok(Some(bytes))) => Self::Inline(bytes),
            Ok(Ok(None)) => Self::Remote,
            _ => Self::Malformed,
        }
    }
}

impl Pointer {
    /// Writes Kindling's own pointer.
    pub fn new(spec: Spec, target: &Target) -> Result<Self, PointerError> {
        let pointer = Self(json!({"ignition": {
            "version": spec,
            "config": {merge_field(spec == Spec::V2_2): [target.reference(spec)]},
            "security": {"tls": {"certificateAuthorities": target.ca_entries(spec)}},
        }}));
        pointer.with_proxy(target, spec)
    }

    /// Returns `None` if the value is not an Ignition config.
    pub fn from_json(value: Value) -> Option<Self> {
        let is_ignition = value["ignition"]["version"].is_string();
        is_ignition.then_some(Self(value))
    }

    /// Returns `None` if the Secret's data holds no Ignition config.
    pub fn from_secret(data: &Data) -> Option<Self> {
        let bytes = SECRET_KEYS.into_iter().find_map(|key| data.get(key))?;
        Self::from_json(serde_json::from_slice(bytes).ok()?)
    }

    /// Reads the `ignition` section of a parsed config.
    pub fn from_config(config: &Config) -> Self {
        Self(json!({"ignition": config.ignition}))
    }

    /// Returns the whole pointer, with its token and any other credential.
    pub fn expose(&self) -> &Value {
        &self.0
    }

    /// Returns its Ignition spec. Every spec 2 counts as 2.2.
    pub fn spec(&self) -> Result<Spec, PointerError> {
        if self.is_spec_2() {
            return Ok(Spec::V2_2);
        }
        self.version()
            .parse()
            .map_err(|_| PointerError::UnknownSpec)
    }

    /// Returns the URL of its config server, without the parts that may hold a credential.
    pub fn server(&self) -> Option<Url> {
        let (_, mut url) = self.likeliest_servers().into_iter().next()?;
        url.set_query(None);
        url.set_fragment(None);
        url.set_password(None).and(url.set_username("")).ok()?;
        Some(url)
    }

    /// Returns its CA entries.
    pub fn authorities(&self) -> impl Iterator<Item = Authority> {
        items(&self.0["ignition"]["security"]["tls"]["certificateAuthorities"])
            .iter()
            .map(Authority::of)
    }

    /// Returns whether Ignition would download another config, from any server.
    pub fn has_remote_config(&self) -> bool {
        self.references()
            .filter_map(|reference| reference["source"].as_str())
            .any(|source| !source.starts_with("data:"))
    }

    /// Returns whether it fetches a machine's config from Kindling with a token, or a pool from OpenShift's port.
    pub fn fetches_from_config_server(&self) -> bool {
        self.http_references()
            .any(|(reference, url)| match Route::of(&url) {
                Route::Pool => url.port() == Some(OPENSHIFT_PORT),
                Route::Boot => {
                    items(&reference["httpHeaders"])
                        .iter()
                        .any(is_authorization)
                        || url.query_pairs().any(|(name, _)| name == "token")
                }
                Route::Other => false,
            })
    }

    /// Replaces the server and that server's CA, and keeps all else, since the rest suits the boot image.
    ///
    /// `is_servers_ca` picks the old server's CA by its bytes. If it picks none, the first CA is taken.
    pub fn retarget(
        mut self,
        target: &Target,
        is_servers_ca: impl Fn(&[u8]) -> bool,
    ) -> Result<Self, PointerError> {
        let spec = self.spec()?;
        let [(old, old_url)] = &self.likeliest_servers()[..] else {
            return Err(PointerError::NoSingleServer);
        };
        let old = (*old).clone();
        let had_tls = old_url.scheme() == "https";
        let mut new = target.reference(spec);
        if let Some(Value::Array(headers)) = new.get_mut("httpHeaders") {
            let others = items(&old["httpHeaders"])
                .iter()
                .filter(|header| !is_authorization(header));
            headers.extend(others.cloned());
        }
        for field in self.reference_fields() {
            let references = match self.0["ignition"]["config"].get_mut(field) {
                Some(Value::Array(list)) => list.iter_mut().collect(),
                single => Vec::from_iter(single),
            };
            if let Some(reference) = references.into_iter().find(|it| **it == old) {
                *reference = new.clone();
            }
        }

        // OpenShift's own rotation takes the first entry to be the server's.
        let old_ca = self
            .authorities()
            .position(|ca| matches!(ca, Authority::Inline(bytes) if is_servers_ca(&bytes)))
            .unwrap_or(0);
        let mut place = &mut self.0["ignition"];
        for field in ["security", "tls", "certificateAuthorities"] {
            if !place.is_object() && !place.is_null() {
                return Err(PointerError::MalformedSecurity);
            }
            place = &mut place[field];
        }
        let mut others = items(place).to_vec();
        if had_tls && !others.is_empty() {
            others.remove(old_ca);
        }
        let ours = target.ca_entries(spec);
        others.retain(|other| ours.iter().all(|ca| ca["source"] != other["source"]));
        *place = [ours, others].concat().into();
        self.with_proxy(target, spec)
    }

    fn with_proxy(mut self, target: &Target, spec: Spec) -> Result<Self, PointerError> {
        let Some(proxy) = &target.proxy else {
            return Ok(self);
        };
        if spec < Spec::V3_1 {
            return Err(PointerError::ProxyUnsupported);
        }
        let mut proxy = json!(proxy);
        if let Some(fields) = proxy.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        self.0["ignition"]["proxy"] = proxy;
        Ok(self)
    }

    fn version(&self) -> &str {
        text(&self.0["ignition"], "version")
    }

    fn is_spec_2(&self) -> bool {
        self.version().starts_with("2.")
    }

    /// Ignition passes over any other field, so a server that is named there is never asked.
    fn reference_fields(&self) -> [&'static str; 2] {
        ["replace", merge_field(self.is_spec_2())]
    }

    fn references(&self) -> impl Iterator<Item = &Value> {
        self.reference_fields().into_iter().flat_map(|field| {
            match &self.0["ignition"]["config"][field] {
                Value::Array(list) => list.as_slice(),
                single => std::slice::from_ref(single),
            }
        })
    }

    fn http_references(&self) -> impl Iterator<Item = (&Value, Url)> {
        self.references().filter_map(|reference| {
            let url = Url::parse(reference["source"].as_str()?).ok()?;
            matches!(url.scheme(), "http" | "https").then_some((reference, url))
        })
    }

    /// A pointer may merge other configs too, so its server is among the references with the first [`Route`].
    fn likeliest_servers(&self) -> Vec<(&Value, Url)> {
        self.http_references()
            .min_set_by_key(|(_, url)| Route::of(url))
    }
}

impl Target<'_> {
    fn reference(&self, spec: Spec) -> Value {
        let url = self.url;
        let token = self.token.expose();
        // Before spec 3.1, Ignition sends no headers.
        if spec < Spec::V3_1 {
            return json!({"source": format!("{url}?token={token}")});
        }
        let headers = json!([{"name": AUTHORIZATION, "value": format!("Bearer {token}")}]);
        match self.compression {
            Compression::None => json!({"source": url, "httpHeaders": headers}),
            Compression::Gzip => {
                let source = format!("{url}?{}", Compression::GZIP_QUERY);
                json!({"source": source, "compression": "gzip", "httpHeaders": headers})
            }
        }
    }

    fn ca_entries(&self, spec: Spec) -> Vec<Value> {
        let entry = |pem: &String| json!({"source": format!("data:text/plain;charset=utf-8;base64,{}", STANDARD.encode(pem))});
        if spec >= Spec::V3_2 {
            return vec![entry(&self.authorities.concat())];
        }
        // Before release 2.4, Ignition reads only the first certificate of an entry.
        self.authorities.iter().map(entry).collect()
    }
}

fn merge_field(is_spec_2: bool) -> &'static str {
    if is_spec_2 { "append" } else { "merge" }
}

fn is_authorization(header: &Value) -> bool {
    let name = header["name"].as_str();
    name.is_some_and(|name| name.eq_ignore_ascii_case(AUTHORIZATION))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KINDLING: &str = "https://boot.example.com/boot/lab/a";
    const OPENSHIFT: &str = "https://api-int.example.com:22623/config/worker";
    const OTHER: &str = "https://files.example.com/boot/extra.ign";

    fn target(token: &Token) -> Target<'_> {
        Target {
            url: KINDLING,
            token,
            authorities: vec!["first\n".into(), "second\n".into()],
            proxy: None,
            compression: Compression::None,
        }
    }

    fn pointer(version: &str, field: &str, sources: &[&str]) -> Pointer {
        let references = Vec::from_iter(sources.iter().map(|source| json!({"source": source})));
        let config = json!({"ignition": {"version": version, "config": {field: references}}});
        Pointer::from_json(config).unwrap()
    }

    fn inline_cas(pointer: &Pointer) -> Vec<String> {
        let text = |ca| match ca {
            Authority::Inline(bytes) => String::from_utf8(bytes).unwrap(),
            _ => panic!("a CA is not inline"),
        };
        pointer.authorities().map(text).collect()
    }

    #[test]
    fn what_is_written_reads_back_in_every_spec() {
        let token = Token::new("0f");
        for spec in Spec::ALL {
            let pointer = Pointer::new(spec, &target(&token)).unwrap();
            assert_eq!(pointer.spec(), Ok(spec));
            assert_eq!(pointer.server().unwrap().as_str(), KINDLING);
            assert_eq!(inline_cas(&pointer).concat(), "first\nsecond\n");
            let parsed = ignition::parse(pointer.expose()).config.unwrap();
            assert!(Pointer::from_config(&parsed).fetches_from_config_server());
        }
    }

    #[test]
    fn reading_and_adoption_agree_on_the_server() {
        let with_credentials = "https://user:password@files.example.com/boot/extra.ign?key=1#part";
        let token = Token::new("0f");
        // Each row has the spec, the field, its sources, the server, and whether that is beyond doubt.
        let rows: [(_, _, &[_], _, _); 10] = [
            ("3.2.0", "merge", &[OTHER, OPENSHIFT], Some(OPENSHIFT), true),
            ("3.2.0", "merge", &[OTHER, KINDLING], Some(KINDLING), true),
            (
                "3.2.0",
                "merge",
                &[KINDLING, OPENSHIFT],
                Some(OPENSHIFT),
                true,
            ),
            (
                "3.2.0",
                "merge",
                &["data:,", with_credentials],
                Some(OTHER),
                true,
            ),
            (
                "3.2.0",
                "merge",
                &[OTHER, "http://other/"],
                Some(OTHER),
                false,
            ),
            ("3.2.0", "replace", &[OPENSHIFT], Some(OPENSHIFT), true),
            ("2.2.0", "append", &[OPENSHIFT], Some(OPENSHIFT), true),
            ("3.2.0", "append", &[OPENSHIFT], None, false),
            ("2.2.0", "merge", &[OPENSHIFT], None, false),
            (
                "3.2.0",
                "merge",
                &["s3://bucket/config/worker"],
                None,
                false,
            ),
        ];
        for (version, field, sources, server, is_single) in rows {
            let pointer = pointer(version, field, sources);
            let found = pointer.server();
            assert_eq!(found.as_ref().map(Url::as_str), server, "{sources:?}");
            let adopted = pointer.retarget(&target(&token), |_| false);
            assert_eq!(adopted.is_ok(), is_single, "{sources:?}");
            if let Ok(adopted) = adopted {
                assert_eq!(adopted.server().unwrap().as_str(), KINDLING);
                assert!(adopted.fetches_from_config_server());
            }
        }
    }

    #[test]
    fn adoption_replaces_only_the_servers_ca_and_its_authorization() {
        let headers =
            json!([{"name": "authorization", "value": "old"}, {"name": "X-Site", "value": "a"}]);
        let original = json!({"ignition": {
            "version": "3.2.0",
            "config": {"merge": [{"source": OPENSHIFT, "httpHeaders": headers}]},
            "security": {"tls": {"certificateAuthorities": [{"source": "data:,site"}, {"source": "data:,server"}]}},
        }});
        let adopted = Pointer::from_json(original)
            .unwrap()
            .retarget(&target(&Token::new("0f")), |bytes| bytes == b"server")
            .unwrap();
        assert_eq!(inline_cas(&adopted), ["first\nsecond\n", "site"]);
        assert_eq!(
            adopted.expose()["ignition"]["config"]["merge"][0]["httpHeaders"],
            json!([{"name": "Authorization", "value": "Bearer 0f"}, headers[1]])
        );
    }

    #[test]
    fn only_a_token_or_openshifts_port_marks_a_config_server() {
        for (source, expected) in [
            (OPENSHIFT, true),
            (&format!("{KINDLING}?token=0f"), true),
            (KINDLING, false),
            ("https://files.example.com/config/extra.ign", false),
        ] {
            let pointer = pointer("3.2.0", "merge", &[source]);
            assert_eq!(pointer.fetches_from_config_server(), expected, "{source}");
            assert!(pointer.has_remote_config());
        }
        assert!(!pointer("3.2.0", "merge", &["data:,"]).has_remote_config());
    }
}
