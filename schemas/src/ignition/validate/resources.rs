//! What Ignition fetches, and the `ignition` section that says how.

use ignition_config::v3_6::{Ignition, Proxy, Resource};

use super::check::{Check, filled, items, text};
use super::url;
use crate::Reason;
use crate::ignition::at::At;
use crate::ignition::data::BAD_COMPRESSION;
use crate::ignition::spec::Spec;

impl Check {
    pub(super) fn ignition(&mut self, ignition: &Ignition, at: &At) {
        if let Some(config) = &ignition.config {
            let at = at.key("config");
            self.each(&config.merge, &at.key("merge"), |check, reference, at| {
                if check.spec >= Spec::V3_1 {
                    check.require_source(reference, at);
                }
                check.reference(reference, at);
            });
            if let Some(reference) = &config.replace {
                self.reference(reference, &at.key("replace"));
            }
        }
        if let Some(tls) = ignition
            .security
            .as_ref()
            .and_then(|security| security.tls.as_ref())
        {
            self.each(
                &tls.certificate_authorities,
                &at.key("security.tls.certificateAuthorities"),
                |check, ca, at| {
                    check.require_source(ca, at);
                    check.reference(ca, at);
                },
            );
        }
        if let Some(proxy) = &ignition.proxy {
            self.proxy(proxy, &at.key("proxy"));
        }
    }

    fn proxy(&mut self, proxy: &Proxy, at: &At) {
        for (key, address) in [
            ("httpProxy", &proxy.http_proxy),
            ("httpsProxy", &proxy.https_proxy),
        ] {
            let Some(address) = address else { continue };
            self.web_url(address, &at.key(key));
            if key == "httpsProxy" && url::web_scheme(address) == Some("http") {
                let message = "the proxy for HTTPS is reached over plain HTTP";
                self.warn(
                    Reason::InsecureProxy,
                    &at.key(key),
                    message,
                    "use an https: URL if the proxy takes one",
                );
            }
        }
        self.distinct(&proxy.no_proxy, &at.key("noProxy"));
    }

    pub(super) fn web_url(&mut self, address: &str, at: &At) {
        if url::web_scheme(address).is_none() {
            self.error(
                Reason::InvalidUrl,
                at,
                "this is not an http or https URL",
                "write one, as in https://host:port",
            );
        }
    }

    fn require_source(&mut self, reference: &Resource, at: &At) {
        if !filled(&reference.source) {
            self.missing(
                &at.key("source"),
                "the entry has no source",
                "give a URL, or remove the entry",
            );
        }
    }

    /// Before 3.1, a reference to a config or a CA may have a hash and no source.
    fn reference(&mut self, reference: &Resource, at: &At) {
        self.resource(reference, self.spec >= Spec::V3_1, at);
    }

    pub(super) fn contents(&mut self, contents: &Resource, at: &At) {
        self.resource(contents, true, at);
    }

    fn resource(&mut self, resource: &Resource, hash_needs_source: bool, at: &At) {
        if !matches!(text(&resource.compression), "" | "gzip") {
            let (message, hint) = BAD_COMPRESSION;
            self.error(
                Reason::InvalidCompression,
                &at.key("compression"),
                message,
                hint,
            );
        }
        if let Err((message, hint)) = url::check_source(text(&resource.source), self.spec) {
            self.error(Reason::InvalidUrl, &at.key("source"), message, hint);
        }
        if let Some(hash) = resource
            .verification
            .as_ref()
            .and_then(|verification| verification.hash.as_ref())
        {
            let at = at.key("verification.hash");
            self.hash(hash, &at);
            if hash_needs_source && resource.source.is_none() {
                self.conflict(
                    &at,
                    "there is a hash but no source",
                    "give a source, or remove the hash",
                );
            }
        }
        let at = at.key("httpHeaders");
        if !items(&resource.http_headers).is_empty()
            && url::web_scheme(text(&resource.source)).is_none()
        {
            self.conflict(
                &at,
                "headers need an http or https source",
                "remove them, or change the source",
            );
        }
        self.each(&resource.http_headers, &at, |check, header, at| {
            if header.name.is_empty() {
                check.missing(&at.key("name"), "the header has no name", "name it");
            }
            if header.value.as_deref() == Some("") {
                let hint = "give a value, or leave it out to remove an inherited header";
                check.missing(&at.key("value"), "the header's value is empty", hint);
            }
        });
    }

    fn hash(&mut self, hash: &str, at: &At) {
        let (message, hint) = match hash
            .split_once('-')
            .map(|(function, sum)| (function, sum.len()))
        {
            Some(("sha256", _)) if self.spec < Spec::V3_1 => (
                "this spec has no sha256 hashes",
                "use sha512, or spec 3.1.0 or later",
            ),
            Some(("sha512", 128) | ("sha256", 64)) => return,
            _ => (
                "the hash is malformed",
                "write sha512- and 128 hex digits, or sha256- and 64",
            ),
        };
        self.error(Reason::InvalidHash, at, message, hint);
    }
}
