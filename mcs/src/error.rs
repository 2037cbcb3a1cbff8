//! The error of starting a listener.

use std::io;
use std::net::SocketAddr;

/// Why a server cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A port cannot be bound.
    #[error("cannot listen on {address}: {cause}; stop what uses it, or give another --listen")]
    Listen {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The netboot listener's port cannot be bound.
    #[error("cannot listen on {0}: {1}; stop what uses it, or give another --netboot-listen")]
    NetbootListen(SocketAddr, io::Error),
    /// The TLS policy leaves nothing that can be offered.
    #[error("cannot set up TLS")]
    Tls(#[from] rustls::Error),
}
