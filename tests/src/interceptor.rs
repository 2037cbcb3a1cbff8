//! A loopback proxy before the real API server, which notes every request and disturbs chosen ones.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustls::StreamOwned;
use tempfile::TempDir;

use crate::gate::read_request;
use crate::{Cluster, Request, scratch, write_file};

/// A request as it reached the proxy.
#[derive(Clone, Debug)]
pub struct ApiRequest {
    pub time: Instant,
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// The proxy answered it, and the API server never saw it.
    pub refused: bool,
}

impl ApiRequest {
    pub fn is_for(&self, plural: &str) -> bool {
        let path = self.target.split('?').next().unwrap_or_default();
        path.split('/').any(|segment| segment == plural)
    }

    pub fn is_watch(&self) -> bool {
        self.target.contains("watch=true")
    }

    pub fn is_list(&self) -> bool {
        self.target.contains("limit=")
    }
}

/// What happens to a chosen request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// An open watch delivers nothing more and never ends, as when a balancer has forgotten its connection.
    Silence,
    /// A new request gets no answer, and does not reach the API server.
    Hang,
    /// Open requests are cut, and new ones get this status, with `Retry-After` if it is not zero.
    Answer { status: u16, retry_after: u64 },
}

type Choice = Box<dyn Fn(&ApiRequest) -> bool + Send>;

/// It passes the client's own credentials on, and adds none.
pub struct Interceptor {
    /// A kubeconfig that leads through the proxy.
    pub kubeconfig: PathBuf,
    address: String,
    shared: Arc<Shared>,
    _folder: TempDir,
}

struct Shared {
    upstream: String,
    ca: String,
    faults: Mutex<Vec<(Choice, Fault)>>,
    requests: Mutex<Vec<ApiRequest>>,
    watches: Mutex<Vec<(ApiRequest, TcpStream)>>,
    dropped: AtomicBool,
}

impl Interceptor {
    /// Starts a proxy for the administrator.
    pub fn start(cluster: &Cluster) -> Self {
        Self::start_for(cluster, &cluster.kubeconfig)
    }

    /// Starts a proxy for the identity of a kubeconfig.
    pub fn start_for(cluster: &Cluster, kubeconfig: &std::path::Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let address = listener.local_addr().expect("a bound address").to_string();
        let direct = fs::read_to_string(kubeconfig).expect("read the kubeconfig");
        let folder = scratch();
        let text = direct.replace(&cluster.api.url, &format!("http://{address}"));
        let shared = Arc::new(Shared {
            upstream: cluster.api.url.trim_start_matches("https://").into(),
            ca: cluster.api.ca.clone(),
            faults: Mutex::default(),
            requests: Mutex::default(),
            watches: Mutex::default(),
            dropped: AtomicBool::new(false),
        });
        let state = Arc::clone(&shared);
        thread::spawn(move || {
            let is_open = |_: &TcpStream| !state.dropped.load(Ordering::SeqCst);
            for client in listener.incoming().flatten().take_while(is_open) {
                let state = Arc::clone(&state);
                thread::spawn(move || {
                    // Clients are killed in mid-request.
                    let _ = state.relay(&client);
                    let _ = client.shutdown(Shutdown::Both);
                });
            }
        });
        Self {
            kubeconfig: write_file(folder.path().join("kubeconfig"), text),
            address,
            shared,
            _folder: folder,
        }
    }

    /// Disturbs the chosen requests until [`Interceptor::heal`].
    pub fn disturb(
        &self,
        fault: Fault,
        choice: impl Fn(&ApiRequest) -> bool + Clone + Send + 'static,
    ) {
        self.shared
            .faults
            .lock()
            .unwrap()
            .push((Box::new(choice.clone()), fault));
        if let Fault::Answer { .. } = fault {
            self.cut_watches(choice);
        }
    }

    /// Closes the connections of the chosen watches, once.
    pub fn cut_watches(&self, choice: impl Fn(&ApiRequest) -> bool) {
        let mut watches = self.shared.watches.lock().unwrap();
        for (_, client) in watches.extract_if(.., |(request, _)| choice(request)) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Disturbs no more requests. A watch that has lost an event stays silent.
    pub fn heal(&self) {
        self.shared.faults.lock().unwrap().clear();
    }

    /// Returns the chosen requests so far, oldest first.
    pub fn requests(&self, choice: impl Fn(&ApiRequest) -> bool) -> Vec<ApiRequest> {
        let requests = self.shared.requests.lock().unwrap();
        requests.iter().filter(|it| choice(it)).cloned().collect()
    }
}

impl Drop for Interceptor {
    fn drop(&mut self) {
        self.shared.dropped.store(true, Ordering::SeqCst);
        self.cut_watches(|_| true);
        let _wakes_the_listener = TcpStream::connect(&self.address);
    }
}

impl Shared {
    fn fault_of(&self, request: &ApiRequest) -> Option<Fault> {
        let faults = self.faults.lock().unwrap();
        faults
            .iter()
            .find(|(choice, _)| choice(request))
            .map(|(_, fault)| *fault)
    }

    fn relay(&self, mut client: &TcpStream) -> io::Result<()> {
        let bytes = read_request(client)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut words = text.split(' ').map(String::from);
        let mut request = ApiRequest {
            time: Instant::now(),
            method: words.next().unwrap_or_default(),
            target: words.next().unwrap_or_default(),
            refused: false,
        };
        if request.is_watch() {
            self.watches
                .lock()
                .unwrap()
                .push((request.clone(), client.try_clone()?));
        }
        let fault = self.fault_of(&request);
        request.refused = matches!(fault, Some(Fault::Answer { .. }));
        self.requests.lock().unwrap().push(request.clone());
        if let Some(Fault::Answer {
            status,
            retry_after,
        }) = fault
        {
            let header = match retry_after {
                0 => String::new(),
                seconds => format!("Retry-After: {seconds}\r\n"),
            };
            let answer = format!(
                "HTTP/1.1 {status} Disturbed\r\n{header}Content-Length: 0\r\nConnection: close\r\n\r\n"
            );
            return client.write_all(answer.as_bytes());
        }

        if fault == Some(Fault::Hang) {
            return io::copy(&mut client, &mut io::sink()).map(drop);
        }

        let socket = TcpStream::connect(&self.upstream)?;
        socket.set_nodelay(true)?;
        client.set_nodelay(true)?;
        let tls = Request::get("").trusting(&self.ca).tls("127.0.0.1")?;
        let mut server = StreamOwned::new(tls, socket.try_clone()?);
        // A quiet watch would otherwise outlive its client.
        let mut watched = client.try_clone()?;
        let client_left = thread::spawn(move || {
            let _ = io::copy(&mut watched, &mut io::sink());
            socket.shutdown(Shutdown::Both)
        });
        server.write_all(&bytes)?;
        let (mut buffer, mut is_head) = ([0; 16 << 10], true);
        loop {
            let length = server.read(&mut buffer)?;
            // The head passes, so that the client believes in its watch.
            if !std::mem::take(&mut is_head) && self.fault_of(&request) == Some(Fault::Silence) {
                while !client_left.is_finished() {
                    thread::sleep(Duration::from_millis(100));
                }
                return Ok(());
            }
            if length == 0 {
                return Ok(());
            }
            client.write_all(&buffer[..length])?;
        }
    }
}
