//! How a server gives out boot media.

use std::net::SocketAddr;
use std::path::PathBuf;

use ipnet::IpNet;
use url::Url;

use crate::limiter::ConnectionLimiter;

/// The settings of [`Server::with_boot_media`](crate::Server::with_boot_media).
pub struct MediaOptions {
    /// The folder of kernels, images and ISOs.
    pub assets: Option<PathBuf>,
    /// The listener for network boots.
    pub netboot: Option<NetbootOptions>,
}

/// The settings of the netboot listener, which speaks plain HTTP.
pub struct NetbootOptions {
    /// Where to listen.
    pub listen: SocketAddr,
    /// Where machines reach it.
    pub url: Url,
    /// The networks that may use it. With none, any may.
    pub allow: Vec<IpNet>,
    /// Its own connection limit, so that clients with no token cannot take the connections of those with one.
    pub limiter: ConnectionLimiter,
    /// The namespace of the ConfigMap that lists unknown hosts.
    pub system_namespace: String,
}
