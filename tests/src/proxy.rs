//! A TCP balancer on loopback, which can also stand for a network that loses everything.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

pub struct Proxy {
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    black_hole: AtomicBool,
    ended: AtomicBool,
}

impl Proxy {
    /// Gives connections to the back ends in turn, and passes over any that refuses.
    pub fn start(address: &str, backends: &[&str]) -> Self {
        let loopback = |text: &str| {
            text.parse()
                .ok()
                .filter(|it: &SocketAddr| it.ip().is_loopback())
                .expect("a loopback address")
        };
        let mut backends: Vec<_> = backends.iter().map(|text| loopback(text)).collect();
        let proxy = Self {
            address: loopback(address),
            state: Arc::default(),
        };
        let (listener, state) = (
            TcpListener::bind(proxy.address).expect("listen"),
            proxy.state.clone(),
        );
        thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.ended.load(Ordering::SeqCst))
            {
                backends.rotate_left(1);
                let Some(server) = backends.iter().find_map(|to| TcpStream::connect(to).ok())
                else {
                    continue;
                };
                let (client, server) = (Arc::new(client), Arc::new(server));
                for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                    let state = state.clone();
                    thread::spawn(move || state.pump(&from, &to));
                }
            }
        });
        proxy
    }

    /// While this is on, connections stay open and nothing passes. Those that lost bytes end afterwards.
    pub fn black_hole(&self, on: bool) {
        self.state.black_hole.store(on, Ordering::SeqCst);
    }
}

impl State {
    fn pump(&self, mut from: &TcpStream, mut to: &TcpStream) {
        let _ = to.set_nodelay(true);
        let mut buffer = [0; 16 * 1024];
        while let Ok(length) = from.read(&mut buffer) {
            if self.black_hole.load(Ordering::SeqCst) {
                while self.black_hole.load(Ordering::SeqCst) {
                    thread::sleep(Duration::from_millis(50));
                }
                break;
            }
            if length == 0 {
                return drop(to.shutdown(Shutdown::Write));
            }
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.black_hole(false);
        self.state.ended.store(true, Ordering::SeqCst);
        // Wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}
