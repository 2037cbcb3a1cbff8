//! Loopback ports for servers that are told where to listen.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::sync::Mutex;

/// These lie below the range from which the kernel picks the ports of outgoing connections.
const PORTS: std::ops::Range<u16> = 24000..32000;

static RESERVED: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());

/// Returns a TCP port that no other test, in this process or another, is given while this process lives.
///
/// The UDP port of the same number is the lock, so the reservation lasts through a server's restart.
pub fn free_port() -> u16 {
    for port in PORTS {
        let address = (Ipv4Addr::LOCALHOST, port);
        if let Ok(lock) = UdpSocket::bind(address)
            && TcpListener::bind(address).is_ok()
        {
            RESERVED.lock().unwrap().push(lock);
            return port;
        }
    }
    panic!("no loopback port is free in {PORTS:?}")
}
