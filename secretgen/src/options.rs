//! How the controller is set up.

use std::str::FromStr;

use derive_more::Display;
use jiff::SignedDuration;
use kindling_schemas::kinds::Kind;
use kindling_schemas::pointer::BOOT_PATH;
use kindling_schemas::{Key, names};
use url::{Host, Url};

/// The controller's settings.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where machines reach the server.
    pub url: ServerUrl,
    /// Names for the serving certificate, besides the URL's.
    pub sans: Vec<String>,
    /// Someone else's CA. Without it, Kindling keeps its own and issues the serving certificate.
    pub ca_from: Option<CaSource>,
    /// The namespace in which the CA is kept.
    pub system_namespace: String,
    /// The Secret that holds the server's certificate.
    pub serving_secret: Key,
    /// How long a new CA lives.
    pub ca_lifetime: SignedDuration,
    /// How long a new serving certificate lives.
    pub cert_lifetime: SignedDuration,
    /// How long the certificate that an old CA cross-signed is sent, even though no live token needs it.
    pub keep_links: SignedDuration,
    /// How long a machine may take to fetch its config, and then to join.
    pub stall_after: SignedDuration,
    /// The admission webhook, if the controller is to keep its certificate.
    pub webhook: Option<Webhook>,
}

/// What the webhook's certificate is kept for.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// The name or address by which the API server calls it.
    pub host: String,
    /// Its MutatingWebhookConfiguration.
    pub config: Key,
}

impl Options {
    pub(crate) fn ca_key(&self) -> Key {
        Key::new(&self.system_namespace, names::CA)
    }

    /// Returns the Secret that holds the webhook's certificate.
    pub fn webhook_secret(&self) -> Key {
        Key::new(&self.system_namespace, names::WEBHOOK_SECRET)
    }

    /// Returns where the certificates that go into pointers are.
    pub fn bundle(&self) -> CaSource {
        let own = || CaSource {
            kind: Kind::ConfigMap,
            object: self.ca_key(),
            key: names::CA_BUNDLE_KEY.into(),
        };
        self.ca_from.clone().unwrap_or_else(own)
    }
}

/// Why a flag's value cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidOption(&'static str);

/// Where machines reach the server.
#[derive(Clone, Debug, Display)]
#[display("{}", _0.as_str().trim_end_matches('/'))]
pub struct ServerUrl(Url);

impl ServerUrl {
    /// Returns the host in the form in which a certificate names it.
    pub fn host(&self) -> String {
        match self.0.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            host => host.map(|host| host.to_string()).unwrap_or_default(),
        }
    }

    /// Returns the URL of a BootConfig's config.
    pub fn of(&self, boot_config: &Key) -> String {
        format!("{self}{BOOT_PATH}{boot_config}")
    }
}

impl FromStr for ServerUrl {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, InvalidOption> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| url.scheme() == "https" && url.has_host())
            .ok_or(InvalidOption("write it as https://HOST:PORT"))?;
        let extras = url.query().is_some() || url.fragment().is_some() || url.password().is_some();
        if url.path() != "/" || !url.username().is_empty() || extras {
            return Err(InvalidOption("leave out the path, query and user name"));
        }
        match url.host() {
            Some(Host::Ipv4(address)) if address.is_unspecified() => {}
            Some(Host::Ipv6(address)) if address.is_unspecified() => {}
            _ => return Ok(Self(url)),
        }
        Err(InvalidOption(
            "give a name or an address that machines can reach",
        ))
    }
}

/// A key of a ConfigMap or Secret that holds a bundle of CA certificates.
#[derive(Clone, Debug, Display)]
#[display("key {key} of {kind} {object}")]
pub struct CaSource {
    /// Either ConfigMap or Secret.
    pub kind: Kind,
    /// The object that holds the bundle.
    pub object: Key,
    pub(crate) key: String,
}

impl FromStr for CaSource {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, InvalidOption> {
        let invalid =
            InvalidOption("write it as configmap/NAMESPACE/NAME/KEY or secret/NAMESPACE/NAME/KEY");
        let [kind, namespace, name, key] = text.split('/').collect::<Vec<_>>()[..] else {
            return Err(invalid);
        };
        let kind = [Kind::ConfigMap, Kind::Secret]
            .into_iter()
            .find(|known| known.name().eq_ignore_ascii_case(kind));
        let named =
            names::is_namespace(namespace) && names::is_object_name(name) && !key.is_empty();
        Ok(Self {
            kind: kind.filter(|_| named).ok_or(invalid)?,
            object: Key::new(namespace, name),
            key: key.into(),
        })
    }
}
