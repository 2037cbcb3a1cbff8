//! The flags with which `serve` and `mcs start` give out boot media.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use ipnet::IpNet;
use kindling_mcs::{MediaOptions, NetbootOptions};
use kindling_schemas::ascii::is_alphanumeric_or;
use url::Url;

use crate::daemon::ConnectionArgs;
use crate::monitor::Monitor;
use crate::output::Usage;

#[derive(clap::Args)]
#[command(next_help_heading = "Boot media")]
pub(crate) struct BootMediaArgs {
    /// The folder of kernels, images and ISOs that the netboot setting names. The netboot listener serves all of it
    #[arg(long, env = "KINDLING_ASSETS", value_name = "DIR")]
    assets: Option<PathBuf>,
    /// Where to listen for network boots, in plain HTTP. Whoever claims a waiting machine's MAC address gets its token
    #[arg(long, env = "KINDLING_NETBOOT_LISTEN", value_name = "ADDR:PORT")]
    netboot_listen: Option<SocketAddr>,
    /// Where machines reach that listener. Default: its address
    #[arg(long, env = "KINDLING_NETBOOT_URL", value_name = "URL", requires = "netboot_listen", value_parser = base_url)]
    netboot_url: Option<Url>,
    /// A network that may use that listener. Repeatable. Default: any
    #[arg(long, env = "KINDLING_NETBOOT_ALLOW", value_delimiter = ',', value_name = "CIDR", requires = "netboot_listen", value_parser = network)]
    netboot_allow: Vec<IpNet>,
}

impl BootMediaArgs {
    /// Returns whether the server makes archives, for which it must read user-data Secrets.
    pub(crate) fn is_on(&self) -> bool {
        self.assets.is_some() || self.has_listener()
    }

    pub(crate) fn has_listener(&self) -> bool {
        self.netboot_listen.is_some()
    }

    /// Refuses assets that hold this file or folder, since anyone may download them.
    pub(crate) fn keep_private(&self, path: &Path) -> Result<(), Usage> {
        let real = |path: &Path| path.canonicalize().ok();
        let Some(assets) = self.assets.as_deref().and_then(real) else {
            return Ok(());
        };
        // The state folder may be yet to be made.
        let absolute = std::path::absolute(path).unwrap_or_default();
        let existing = absolute.ancestors().find_map(real);
        if existing.is_some_and(|it| it.starts_with(&assets)) {
            return Err(Usage(format!(
                "--assets {} holds {}, and would give away its files; keep the images in a folder of their own",
                assets.display(),
                path.display()
            )));
        }
        Ok(())
    }

    pub(crate) fn options(
        &self,
        connections: &ConnectionArgs,
        monitor: &Monitor,
        system_namespace: &str,
    ) -> Result<MediaOptions, Usage> {
        if let Some(assets) = self.assets.as_ref().filter(|it| !it.is_dir()) {
            return Err(Usage(format!(
                "--assets {} is not a folder; make it, or give another",
                assets.display()
            )));
        }
        let mut options = MediaOptions {
            assets: self.assets.clone(),
            netboot: None,
        };
        let Some(listen) = self.netboot_listen else {
            return Ok(options);
        };
        let is_reachable = !listen.ip().is_unspecified() && listen.port() != 0;
        let own_url = || {
            Url::parse(&format!("http://{listen}"))
                .ok()
                .filter(|_| is_reachable)
        };
        let url = self.netboot_url.clone().or_else(own_url).ok_or_else(|| {
            Usage(format!("--netboot-listen {listen} names no address for the scripts; add --netboot-url http://HOST:PORT"))
        })?;
        tracing::info!(
            "network boots start at {}/ipxe",
            url.as_str().trim_end_matches('/')
        );
        if self.netboot_allow.is_empty() {
            tracing::warn!(
                "anyone who reaches {listen} can ask for a waiting machine's token; limit that with --netboot-allow"
            );
        }
        options.netboot = Some(NetbootOptions {
            listen,
            url,
            allow: self.netboot_allow.clone(),
            limiter: monitor.connections.for_netboot(connections.limit()),
            system_namespace: system_namespace.into(),
        });
        Ok(options)
    }
}

/// The URL goes into iPXE's scripts as it is, so it may hold nothing that they would interpret.
fn base_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = is_alphanumeric_or(text, ":/.-_[]");
    Url::parse(text)
        .ok()
        .filter(|url| is_plain && matches!(url.scheme(), "http" | "https"))
        .ok_or("write it as http://HOST:PORT")
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "write it as 192.0.2.0/24, or give one address")
}
