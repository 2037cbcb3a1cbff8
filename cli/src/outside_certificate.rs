//! The flags with which `serve` uses someone else's certificate and CA.
//!
//! The server reads the files itself. The controller sees only the store, so the certificates are copied into a
//! Secret there, from which it takes the CA for pointers and checks the chain. The key is never copied.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use kindling_mcs::CertificateSource;
use kindling_schemas::kinds::{Data, Kind, Secret};
use kindling_schemas::{Key, Write, names};
use kindling_secretgen::{Bundle, Options};
use kindling_store::Store;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::output::Outcome;

const SECRET: &str = "kindling-outside-certificate";
const CA_KEY: &str = "ca.crt";
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, clap::Args)]
pub(crate) struct OutsideCertificateArgs {
    /// Serve this PEM certificate and its chain, and issue none. Needs --key and --ca
    #[arg(long, env = "KINDLING_CERT", value_name = "FILE", requires_all = ["key", "ca"], conflicts_with = "san")]
    cert: Option<PathBuf>,
    /// The private key of --cert
    #[arg(long, env = "KINDLING_KEY", value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// The PEM bundle that verifies --cert. It goes into pointers
    #[arg(long, env = "KINDLING_CA", value_name = "FILE", requires = "cert")]
    ca: Option<PathBuf>,
}

impl OutsideCertificateArgs {
    /// Returns the files, if they were given. It fails if one of them cannot be used.
    pub(crate) fn open(self) -> anyhow::Result<Option<OutsideCertificate>> {
        let (Some(cert), Some(key), Some(ca)) = (self.cert, self.key, self.ca) else {
            return Ok(None);
        };
        std::fs::File::open(&key).with_context(|| format!("--key {}", key.display()))?;
        let files = OutsideCertificate { cert, key, ca };
        files.read()?;
        Ok(Some(files))
    }
}

#[derive(Clone)]
pub(crate) struct OutsideCertificate {
    cert: PathBuf,
    pub(crate) key: PathBuf,
    pub(crate) ca: PathBuf,
}

impl OutsideCertificate {
    pub(crate) fn source(&self) -> CertificateSource {
        CertificateSource::Files {
            certificate: self.cert.clone(),
            key: self.key.clone(),
        }
    }

    /// Returns the keys of the Secret, each with its PEM text.
    fn read(&self) -> anyhow::Result<[(&'static str, String); 2]> {
        let read = |flag: &str, path: &Path| {
            let name = format!("{flag} {}", path.display());
            let bytes = std::fs::read(path).with_context(|| name.clone())?;
            let bundle = Bundle::parse(&bytes).with_context(|| {
                format!("{name} holds no PEM certificate; give a file with `BEGIN CERTIFICATE`")
            })?;
            anyhow::Ok(bundle.to_pem())
        };
        Ok([
            ("tls.crt", read("--cert", &self.cert)?),
            (CA_KEY, read("--ca", &self.ca)?),
        ])
    }

    /// Brings the Secret up to date with the files.
    pub(crate) async fn publish(&self, store: &Store) -> Outcome {
        let files = self.clone();
        let texts = spawn_blocking(move || files.read()).await??;
        let stored = store.world().get::<Secret>(&secret_key());
        let mut fields = json!({});
        for (key, text) in &texts {
            if stored.as_ref().and_then(|it| it.body.data.text(key)) != Some(text) {
                fields["data"][key] = Data::encode(text);
            }
        }
        let write = match stored {
            _ if fields.get("data").is_none() => return Ok(()),
            Some(stored) => Write::patch(&stored, fields),
            None => Write::create(Kind::Secret, &secret_key(), fields),
        };
        Ok(store.write(&write).await?)
    }

    /// Follows renewals for ever. A file that cannot be used leaves the last good certificates in place.
    pub(crate) async fn follow(self, store: Store) {
        let mut reported = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let failure = self.publish(&store).await.err().map(|it| format!("{it:#}"));
            if let Some(failure) = failure.as_ref().filter(|it| Some(*it) != reported.as_ref()) {
                tracing::warn!("keeping the earlier certificates: {failure}");
            }
            reported = failure;
        }
    }
}

fn secret_key() -> Key {
    Key::new(names::SYSTEM_NAMESPACE, SECRET)
}

/// Makes the controller take the CA and the certificate from that Secret, and keep none of its own.
pub(crate) fn use_in(options: Options) -> Options {
    Options {
        ca_from: format!("secret/{}/{CA_KEY}", secret_key()).parse().ok(),
        serving_secret: secret_key(),
        ..options
    }
}
