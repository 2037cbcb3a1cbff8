//! Decodes anyone's pointer: Kindling's, the Machine Config Operator's or the installer's, at spec 2 or 3.

use kindling_schemas::ignition;
use kindling_schemas::kinds::Data;
use kindling_secretgen::{Bundle, Certificate};
use serde_json::{Value, json};
use url::Url;

use super::mask;

/// It holds no credential.
pub(super) struct Pointer {
    pub(super) masked: Value,
    /// The config server's URL, with no user and no query.
    pub(super) server: Option<Url>,
    pub(super) authorities: Vec<Certificate>,
    /// Whether it names a CA that the machine would download, which is not known here.
    pub(super) has_remote_ca: bool,
    /// Whether a CA that it holds is no PEM certificate.
    pub(super) has_broken_ca: bool,
}

impl Pointer {
    /// `None` if the Secret holds no Ignition config.
    pub(super) fn read(data: &Data) -> Option<Self> {
        let config: Value =
            serde_json::from_slice(data.get("userData").or(data.get("value"))?).ok()?;
        let section = config
            .get("ignition")
            .filter(|section| section["version"].is_string())?;
        let mut pointer = Self {
            masked: mask::config("", &config)?,
            server: server(&section["config"]),
            authorities: Vec::new(),
            has_remote_ca: false,
            has_broken_ca: false,
        };
        for entry in section["security"]["tls"]["certificateAuthorities"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let resource = json!({"source": entry["source"], "compression": entry["compression"]});
            match serde_json::from_value(resource)
                .ok()
                .and_then(|it| ignition::decode(&it).ok())
            {
                Some(None) => pointer.has_remote_ca = true,
                bytes => match bytes.flatten().and_then(|bytes| Bundle::parse(&bytes)) {
                    Some(bundle) => pointer.authorities.extend(bundle.certificates),
                    None => pointer.has_broken_ca = true,
                },
            }
        }
        Some(pointer)
    }
}

/// An adopted pointer may merge other configs too, so a config server's path goes first.
fn server(references: &Value) -> Option<Url> {
    let lists = ["merge", "append"]
        .into_iter()
        .filter_map(|verb| references[verb].as_array())
        .flatten();
    let urls = [&references["replace"]].into_iter().chain(lists);
    let urls = urls.filter_map(|reference| Url::parse(reference["source"].as_str()?).ok());
    let mut url = urls
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .min_by_key(|url| {
            ["/boot/", "/config/", ""]
                .iter()
                .position(|path| url.path().starts_with(path))
        })?;
    url.set_query(None);
    url.set_fragment(None);
    url.set_password(None).and(url.set_username("")).ok()?;
    Some(url)
}

/// The name or address that the server's certificate must have.
pub(super) fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}
