//! Fetches as Ignition makes them: a new TLS connection each, ten seconds for the headers, and no retry.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kindling_tests::IGNITION_ACCEPT;
use percent_encoding::percent_decode_str;
use rustls::crypto::aws_lc_rs::{cipher_suite, default_provider, kx_group};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::worker;

type Failure = Box<dyn std::error::Error + Send + Sync>;

const HEADER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Fetch {
    pub address: String,
    /// With any query.
    pub path: String,
    pub token: String,
    /// Whose hostname and address the body must have.
    pub machine: Option<usize>,
}

pub struct Outcome {
    pub failures: Vec<String>,
    pub took: Duration,
    pub slowest_headers: Duration,
}

#[derive(Clone)]
pub struct Client(TlsConnector);

impl Client {
    pub fn trusting(ca: &str) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca.as_bytes()).flatten());
        // What Go picks on a CPU with AES instructions. Every server must do the same work.
        let mut provider = default_provider();
        provider.kx_groups = vec![kx_group::X25519];
        provider.cipher_suites = vec![cipher_suite::TLS13_AES_128_GCM_SHA256];
        let builder = rustls::ClientConfig::builder_with_provider(Arc::new(provider));
        let builder = builder
            .with_protocol_versions(&[&rustls::version::TLS13])
            .unwrap();
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.resumption = rustls::client::Resumption::disabled();
        Self(Arc::new(config).into())
    }

    /// The body of a 200, and how long its headers took.
    pub async fn get(&self, fetch: &Fetch, agent: &str) -> Result<(Vec<u8>, Duration), Failure> {
        let start = Instant::now();
        let headers = async {
            let stream = TcpStream::connect(&fetch.address).await?;
            stream.set_nodelay(true)?;
            let mut stream = BufReader::new(
                self.0
                    .connect(ServerName::try_from("127.0.0.1")?, stream)
                    .await?,
            );
            let Fetch {
                address,
                path,
                token,
                ..
            } = fetch;
            let request = format!(
                "GET {path} HTTP/1.1\r\nHost: {address}\r\nUser-Agent: {agent}\r\nAccept: {IGNITION_ACCEPT}\r\n\
                 Authorization: Bearer {token}\r\n\r\n"
            );
            stream.write_all(request.as_bytes()).await?;
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
            Ok::<_, Failure>((stream, head.to_lowercase()))
        };
        let (mut stream, head) = tokio::time::timeout(HEADER_TIMEOUT, headers).await??;
        let waited = start.elapsed();
        if !head.starts_with("http/1.1 200") {
            return Err(format!("answered {:?}", head.lines().next()).into());
        }
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "))
            .ok_or("no length")?;
        let mut body = vec![0; length.parse()?];
        stream.read_exact(&mut body).await?;
        // Go says farewell too, and a server may wait for it.
        let _ = stream.shutdown().await;
        Ok((body, waited))
    }

    pub async fn run(&self, fetches: Vec<Fetch>, at_once: usize) -> Outcome {
        let start = Instant::now();
        let one = |fetch: Fetch| {
            let client = self.clone();
            tokio::spawn(async move {
                let (body, waited) = client.get(&fetch, "Ignition/2.14.0").await?;
                check(&body, fetch.machine).map(|()| waited)
            })
        };
        let results: Vec<_> = futures::stream::iter(fetches)
            .map(one)
            .buffer_unordered(at_once)
            .collect()
            .await;
        let mut outcome = Outcome {
            failures: Vec::new(),
            took: start.elapsed(),
            slowest_headers: Duration::ZERO,
        };
        for result in results {
            match result.expect("a fetch does not panic") {
                Ok(waited) => outcome.slowest_headers = outcome.slowest_headers.max(waited),
                Err(failure) => outcome.failures.push(failure.to_string()),
            }
        }
        outcome
    }
}

#[derive(Deserialize)]
struct Config<'a> {
    #[serde(borrow)]
    storage: Storage<'a>,
    systemd: Systemd,
}

#[derive(Deserialize)]
struct Storage<'a> {
    #[serde(borrow)]
    files: Vec<File<'a>>,
}

#[derive(Deserialize)]
struct Systemd {
    units: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct File<'a> {
    path: &'a str,
    #[serde(borrow)]
    contents: Contents<'a>,
}

#[derive(Deserialize)]
struct Contents<'a> {
    #[serde(borrow)]
    source: Cow<'a, str>,
}

/// The body is whole JSON with all of the pool's entries, and it is this machine's.
fn check(body: &[u8], machine: Option<usize>) -> Result<(), Failure> {
    let mut unpacked = Vec::new();
    let is_gzip = body.starts_with(&[0x1f, 0x8b]);
    if is_gzip {
        flate2::read::MultiGzDecoder::new(body).read_to_end(&mut unpacked)?;
    }
    let Config { storage, systemd } =
        serde_json::from_slice(if is_gzip { &unpacked } else { body })?;
    let of_pool = storage
        .files
        .iter()
        .filter(|file| file.path.starts_with("/etc/worker/"))
        .count();
    if of_pool != worker::FILES - 1 || systemd.units.len() != worker::UNITS {
        return Err("the body lacks some of the pool".into());
    }
    let Some(index) = machine else { return Ok(()) };
    let text = |name: &str| {
        let file = storage
            .files
            .iter()
            .find(|file| file.path.ends_with(name))?;
        percent_decode_str(file.contents.source.strip_prefix("data:,")?)
            .decode_utf8()
            .ok()
    };
    let is_its_own = text("/etc/hostname")
        .is_some_and(|name| name.trim() == worker::hostname(index))
        && text("/eno1.nmconnection")
            .is_some_and(|it| it.contains(&format!("={}/8", worker::address(index))));
    if is_its_own {
        Ok(())
    } else {
        Err(format!("the body is not that of machine {index}").into())
    }
}
