//! A loopback proxy before the API server, which stops a controller after an exact number of writes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use rustls::StreamOwned;
use tempfile::TempDir;

use crate::{Cluster, Request, scratch, write_file};

/// It passes the client's own credentials on, and adds none.
pub struct Gate {
    /// A kubeconfig that leads through the gate.
    pub kubeconfig: PathBuf,
    address: String,
    shared: Arc<Shared>,
    _folder: TempDir,
}

struct Shared {
    upstream: String,
    ca: String,
    writes_left: Mutex<usize>,
    dropped: AtomicBool,
}

impl Gate {
    /// The API server carries out `writes` writes. The client never hears of the last, and no more pass.
    pub fn allowing(cluster: &Cluster, writes: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let address = listener.local_addr().expect("a bound address").to_string();
        let direct = fs::read_to_string(&cluster.kubeconfig).expect("read the kubeconfig");
        let folder = scratch();
        let text = direct.replace(&cluster.api.url, &format!("http://{address}"));
        let kubeconfig = write_file(folder.path().join("kubeconfig"), text);
        let shared = Arc::new(Shared {
            upstream: cluster.api.url.trim_start_matches("https://").into(),
            ca: cluster.api.ca.clone(),
            writes_left: Mutex::new(writes),
            dropped: AtomicBool::new(false),
        });
        let state = Arc::clone(&shared);
        thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.dropped.load(Ordering::SeqCst))
            {
                let state = Arc::clone(&state);
                thread::spawn(move || {
                    // Clients are killed in mid-request.
                    let _ = state.relay(&client);
                    let _ = client.shutdown(Shutdown::Both);
                });
            }
        });
        Self {
            kubeconfig,
            address,
            shared,
            _folder: folder,
        }
    }

    pub fn is_shut(&self) -> bool {
        *self.shared.writes_left.lock().unwrap() == 0
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // This also waits for a write that is under way.
        *self.shared.writes_left.lock().unwrap() = 0;
        self.shared.dropped.store(true, Ordering::SeqCst);
        let _wakes_the_listener = TcpStream::connect(&self.address);
    }
}

impl Shared {
    fn relay(&self, mut client: &TcpStream) -> io::Result<()> {
        let request = read_request(client)?;
        let socket = TcpStream::connect(&self.upstream)?;
        socket.set_nodelay(true)?;
        let tls = Request::get("").trusting(&self.ca).tls("127.0.0.1")?;
        let mut server = StreamOwned::new(tls, socket.try_clone()?);
        if request.starts_with(b"GET ") {
            // A quiet watch would otherwise outlive its client.
            let mut watched = client.try_clone()?;
            thread::spawn(move || {
                let _ = io::copy(&mut watched, &mut io::sink());
                socket.shutdown(Shutdown::Both)
            });
            server.write_all(&request)?;
            return io::copy(&mut server, &mut client).map(drop);
        }
        let mut left = self.writes_left.lock().unwrap();
        if *left == 0 {
            return Ok(());
        }
        server.write_all(&request)?;
        let mut answer = Vec::new();
        let end = server.read_to_end(&mut answer);
        *left -= usize::from(answer.starts_with(b"HTTP/1.1 2"));
        if *left > 0 {
            client.write_all(&answer)?;
        }
        end.map(drop)
    }
}

/// One request, changed to be the only one of its connection.
pub(crate) fn read_request(client: &TcpStream) -> io::Result<Vec<u8>> {
    let (mut reader, mut head, mut length) = (BufReader::new(client), String::new(), 0);
    loop {
        let mut line = String::new();
        if reader.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if line == "\r\n" {
            break;
        }
        if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
        head += &line;
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body)?;
    Ok([head.as_bytes(), b"Connection: close\r\n\r\n", &body].concat())
}
