//! A bare HTTP/1.1 client for loopback. Like Ignition, it makes a new connection for each request.
//! It adds nothing and follows nothing, so a test sees exactly what the server said.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::time_provider::TimeProvider;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

const SOCKET_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
#[must_use]
pub struct Request {
    method: String,
    url: String,
    ca: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    clock: SlowClock,
}

/// A clock that is this much behind.
#[derive(Clone, Debug, Default)]
struct SlowClock(Duration);

impl TimeProvider for SlowClock {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(
            UNIX_EPOCH.elapsed().ok()?.checked_sub(self.0)?,
        ))
    }
}

impl Request {
    /// Makes a GET of an `http` or `https` URL whose host is `localhost` or a loopback IPv4 address.
    pub fn get(url: impl Into<String>) -> Self {
        Self {
            method: "GET".into(),
            url: url.into(),
            ca: String::new(),
            headers: vec![],
            body: vec![],
            clock: SlowClock::default(),
        }
    }

    pub fn method(self, method: &str) -> Self {
        Self {
            method: method.into(),
            ..self
        }
    }

    /// Trusts the certificates of this PEM bundle, and no others.
    pub fn trusting(self, ca: &str) -> Self {
        Self {
            ca: ca.into(),
            ..self
        }
    }

    /// Checks certificates as a host does whose clock is this much behind.
    pub fn with_slow_clock(self, behind: Duration) -> Self {
        Self {
            clock: SlowClock(behind),
            ..self
        }
    }

    /// Sets a header, replacing any of that name.
    pub fn header(self, name: &str, value: &str) -> Self {
        let mut request = self.without_header(name);
        request.headers.push((name.into(), value.into()));
        request
    }

    pub fn without_header(mut self, name: &str) -> Self {
        self.headers
            .retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("Authorization", &format!("Bearer {token}"))
    }

    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let length = body.len().to_string();
        Self { body, ..self }
            .header("Content-Type", content_type)
            .header("Content-Length", &length)
    }

    #[track_caller]
    pub fn send(&self) -> Response {
        match self.try_send() {
            Ok(response) => response,
            Err(error) => panic!("{} {}: {error}", self.method, self.url),
        }
    }

    /// Sends it until the answer has this status. The server may be down or untrusted meanwhile.
    #[track_caller]
    pub fn until_status(&self, status: u16) -> Response {
        crate::eventually_ok(&format!("{status} from {}", self.url), || {
            self.expecting(status)
        })
    }

    /// Sends it once. Any other status is an error that quotes the answer.
    pub fn expecting(&self, status: u16) -> Result<Response, String> {
        match self.try_send().map_err(|error| error.to_string())? {
            response if response.status == status => Ok(response),
            response => Err(format!("{} {:.2000}", response.status, response.text())),
        }
    }

    /// Sends it once. A refused connection, a failed handshake and a cut body are errors.
    pub fn try_send(&self) -> io::Result<Response> {
        self.begin()?.finish()
    }

    /// Sends it and waits for the answer to begin, but leaves that unread.
    pub fn begin(&self) -> io::Result<Download> {
        let (scheme, rest) = self.url.split_once("://").expect("a URL with a scheme");
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = authority.split_once(':').expect("a URL with a port");
        let address = if host == "localhost" {
            Some(Ipv4Addr::LOCALHOST)
        } else {
            host.parse().ok()
        };
        let address = address
            .filter(Ipv4Addr::is_loopback)
            .expect("tests talk only to loopback");

        let mut head = format!("{} /{path} HTTP/1.1\r\nHost: {authority}\r\n", self.method);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        head += "Connection: close\r\n\r\n";

        let socket = TcpStream::connect((address, port.parse().expect("a port number")))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(SOCKET_TIMEOUT))?;
        socket.set_write_timeout(Some(SOCKET_TIMEOUT))?;
        match scheme {
            "https" => self.exchange(&head, StreamOwned::new(self.tls(host)?, socket)),
            _ => self.exchange(&head, socket),
        }
    }

    pub fn tls(&self, host: &str) -> io::Result<ClientConnection> {
        let mut roots = RootCertStore::empty();
        for cert in CertificateDer::pem_slice_iter(self.ca.as_bytes()) {
            roots
                .add(cert.map_err(io::Error::other)?)
                .map_err(io::Error::other)?;
        }
        let config = ClientConfig::builder_with_details(
            Arc::new(aws_lc_rs::default_provider()),
            Arc::new(self.clock.clone()),
        )
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)
    }

    fn exchange(
        &self,
        head: &str,
        mut stream: impl Read + Write + 'static,
    ) -> io::Result<Download> {
        stream.write_all(&[head.as_bytes(), &self.body].concat())?;
        stream.flush()?;
        let mut reader = Box::new(BufReader::new(stream));
        reader.fill_buf()?;
        Ok(Download {
            reader,
            to_head: self.method == "HEAD",
        })
    }
}

/// An answer that has begun to arrive.
pub struct Download {
    reader: Box<dyn BufRead>,
    to_head: bool,
}

impl Download {
    /// Reads the rest without keeping it, and returns how many bytes that was.
    pub fn discard(mut self) -> io::Result<u64> {
        io::copy(&mut self.reader, &mut io::sink())
    }

    pub fn finish(mut self) -> io::Result<Response> {
        Response::read(&mut self.reader, self.to_head)
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// The headers, with their names in lower case.
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(other, _)| other.eq_ignore_ascii_case(name))
            .map(|(_, value)| &**value)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(error) => panic!(
                "the {} answer is not JSON ({error}): {:.2000}",
                self.status,
                self.text()
            ),
        }
    }

    fn read(reader: &mut impl BufRead, to_head: bool) -> io::Result<Self> {
        let status = read_line(reader)?
            .split(' ')
            .nth(1)
            .unwrap_or("")
            .parse()
            .map_err(io::Error::other)?;
        let mut response = Self {
            status,
            headers: vec![],
            body: vec![],
        };
        while let Some((name, value)) = read_line(reader)?.split_once(':') {
            response
                .headers
                .push((name.to_ascii_lowercase(), value.trim().into()));
        }
        if response.header("transfer-encoding") == Some("chunked") && !to_head {
            while let size @ 1.. =
                usize::from_str_radix(&read_line(reader)?, 16).map_err(io::Error::other)?
            {
                response.read_body(reader, size)?;
                read_line(reader)?;
            }
        } else if let Some(length) = response.header("content-length").filter(|_| !to_head) {
            response.read_body(reader, length.parse().map_err(io::Error::other)?)?;
        } else {
            // This also shows a body that was wrongly sent in answer to HEAD.
            match reader.read_to_end(&mut response.body) {
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
                _ => {}
            }
        }
        Ok(response)
    }

    fn read_body(&mut self, reader: &mut impl Read, length: usize) -> io::Result<()> {
        let start = self.body.len();
        self.body.resize(start + length, 0);
        reader.read_exact(&mut self.body[start..])
    }
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    line.strip_suffix("\r\n")
        .map(String::from)
        .ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}
