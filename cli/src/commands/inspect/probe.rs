//! Asks a config server for its certificates and its health.
//!
//! The request has no token and gets no config, so the server records neither a fetch nor a refusal.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kindling_schemas::pointer::Route;
use kindling_secretgen::Certificate;
use kindling_secretgen::diagnosis::{Answer, Held, Probe, host};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, Error, SignatureScheme, StreamOwned,
};
use url::{Position, Url};

const READINESS_PATH: &str = "/readyz";
const MAX_RESPONSE_BYTES: u64 = 64 << 10;
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(super) struct ProbeArgs {
    /// Do not contact the server that the pointer names
    #[arg(long)]
    no_probe: bool,
    /// Reach that server here, such as through a port-forward. Its certificate must still have the pointer's name
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "no_probe")]
    connect: Option<String>,
}

impl ProbeArgs {
    /// Asks the server of this URL. It returns `None` if no server is to be contacted.
    pub(super) fn ask(&self, url: &Url) -> Option<Probe> {
        if self.no_probe {
            return None;
        }
        let port = url.port_or_known_default().unwrap_or_default();
        let own_address = || format!("{}:{port}", url.host_str().unwrap_or_default());
        let address = self.connect.clone().unwrap_or_else(own_address);
        let url = url.clone();
        let (sender, receiver) = mpsc::channel();
        // A thread gives one deadline for all steps, even the lookup of the name.
        std::thread::spawn(move || {
            sender.send(exchange(&url, &address).map_err(|error| error.to_string()))
        });
        let silent = |_| Err(format!("silent for {} s", PROBE_TIMEOUT.as_secs()));
        Some(receiver.recv_timeout(PROBE_TIMEOUT).unwrap_or_else(silent))
    }
}

fn exchange(url: &Url, address: &str) -> io::Result<Answer> {
    // OpenShift's own server has no /readyz.
    let path = match Route::of(url) {
        Route::Boot => READINESS_PATH,
        Route::Pool | Route::Other => "/healthz",
    };
    let mut answer = request(url, address, path)?;
    answer.path = path;
    answer.lacks_pools =
        Route::of(url) == Route::Pool && request(url, address, url.path())?.status == 404;
    Ok(answer)
}

fn request(url: &Url, address: &str, path: &str) -> io::Result<Answer> {
    let mut socket = TcpStream::connect(address)?;
    if url.scheme() == "http" {
        return get(&mut socket, url, path);
    }
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = Arc::new(AnyChain(provider.signature_verification_algorithms));
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    let name = ServerName::try_from(host(url).to_owned()).map_err(io::Error::other)?;
    let client = ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)?;
    let mut stream = StreamOwned::new(client, socket);
    let mut answer = get(&mut stream, url, path)?;
    let chain = stream.conn.peer_certificates().into_iter().flatten();
    answer
        .chain
        .extend(chain.filter_map(|der| Certificate::from_der(der)));
    Ok(answer)
}

fn get(stream: &mut (impl Read + Write), url: &Url, path: &str) -> io::Result<Answer> {
    let host = &url[Position::BeforeHost..Position::AfterPort];
    // No such spec exists, so a server that has pools answers 400, and sends no config.
    let accept = "application/vnd.coreos.ignition+json;version=99.0.0";
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: {host}\r\nAccept: {accept}\r\nUser-Agent: kindling\r\nConnection: close\r\n\r\n"
    );
    stream.write_all(request.as_bytes())?;
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start)?;
    let status = str::from_utf8(&start)
        .ok()
        .and_then(|text| text.strip_prefix("HTTP/")?.get(4..)?.parse().ok())
        .ok_or_else(|| io::Error::other("the answer is not HTTP"))?;
    let mut rest = Vec::new();
    if path == READINESS_PATH {
        // The status stands even if a balancer cuts the connection short.
        let _ = stream.take(MAX_RESPONSE_BYTES).read_to_end(&mut rest);
    }
    Ok(Answer {
        status,
        held: Held::parse_all(&String::from_utf8_lossy(&rest)),
        ..Answer::default()
    })
}

/// A verifier that accepts any chain, so that the chain can be verified after the handshake. A failed handshake
/// would show in the server's log and alerts as a machine that cannot boot. The server must still prove that it
/// has the certificate's key.
#[derive(Debug)]
struct AnyChain(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyChain {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
