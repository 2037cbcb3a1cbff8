//! What the long-running commands share: logs, metrics, a runtime, and stopping on a signal.

use std::io::IsTerminal;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use kindling_mcs::listen;
use kindling_schemas::lifetime::fine_duration;
use kindling_schemas::names;
use kindling_store::spawn_supervised;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::monitor::Monitor;
use crate::output::{Outcome, Reported};

#[derive(clap::Args)]
#[command(next_help_heading = "Logs and metrics")]
pub(crate) struct DaemonArgs {
    /// error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        env = "KINDLING_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log_level: LevelFilter,
    /// How to write the log
    #[arg(
        long,
        global = true,
        env = "KINDLING_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT"
    )]
    log_format: LogFormat,
    /// Where to serve /metrics, /healthz and /readyz over plain HTTP. Default: nowhere
    #[arg(
        long,
        global = true,
        env = "KINDLING_METRICS_LISTEN",
        value_name = "ADDR:PORT"
    )]
    metrics_listen: Option<SocketAddr>,
}

impl DaemonArgs {
    /// Whether a person reads standard error, so that it may hold more than log lines.
    pub(crate) fn logs_text(&self) -> bool {
        matches!(self.log_format, LogFormat::Text)
    }
}

#[derive(clap::Args)]
pub(crate) struct ConnectionArgs {
    /// How many connections may be open at once. More wait, and idle ones make room for them
    #[arg(long, global = true, env = "KINDLING_MAX_CONNECTIONS", default_value_t = 2048, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
}

impl ConnectionArgs {
    pub(crate) fn limit(&self) -> usize {
        self.max_connections as usize
    }
}

/// Returns the limit that then holds. The usual soft limit of 1,024 is less than one fleet needs.
fn raise_file_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    );
    raised
        .map_or(current, |()| maximum)
        .and_then(|limit| limit.try_into().ok())
        .unwrap_or(usize::MAX)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// A parser for a flag's duration, from `LEAST` seconds to a day.
pub(crate) fn duration<const LEAST: u64>(text: &str) -> Result<Duration, String> {
    fine_duration(text)
        .ok()
        .and_then(|signed| Duration::try_from(signed).ok())
        .filter(|duration| {
            (Duration::from_secs(LEAST)..=Duration::from_hours(24)).contains(duration)
        })
        .ok_or_else(|| format!("give a duration from {LEAST}s to 24h, such as 90s or 5m"))
}

/// Listens on the address that this flag gave.
pub(crate) fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    listen(address).with_context(|| {
        format!("cannot listen on {address}; stop what uses it, or give another {flag}")
    })
}

/// Runs `work`, which is to wind up once its token is cancelled. A second signal does not wait for that.
pub(crate) fn run(
    args: &DaemonArgs,
    mut runtime: tokio::runtime::Builder,
    work: impl AsyncFnOnce(CancellationToken, &Monitor) -> Outcome,
) -> Outcome {
    // Libraries stay silent at every level, since they log headers, bodies and the values of settings.
    let filter = Targets::new().with_target("kindling", args.log_level);
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(std::io::stderr);
    let lines = match args.log_format {
        LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .try_init()?;
    // Rendering is all that blocks, and more threads than cores would not speed it up.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get() + 2);
    let runtime = runtime.max_blocking_threads(threads).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let monitor = Arc::new(Monitor::new(raise_file_limit()));
        if let Some(address) = args.metrics_listen {
            let listener = bind(address, "--metrics-listen")?;
            spawn_supervised("serves metrics", monitor.clone().listen(listener));
        }
        let stop = CancellationToken::new();
        let signals = async {
            tokio::select! { _ = terminate.recv() => {} _ = interrupt.recv() => {} }
            tracing::info!("stopping once the work under way is done");
            stop.cancel();
            tokio::select! { _ = terminate.recv() => {} _ = interrupt.recv() => {} }
        };
        tokio::select! {
            result = work(stop.clone(), &monitor) => result,
            () = signals => Err(Reported.into()),
        }
    });
    runtime.shutdown_background();
    match (outcome, args.log_format) {
        // The last line is the one most wanted, so it must parse too.
        (Err(error), LogFormat::Json) if !error.is::<Reported>() => {
            tracing::error!("{error:#}");
            Err(Reported.into())
        }
        (outcome, _) => outcome,
    }
}

/// Parses a flag's subject alternative name into the form in which it is read back from a certificate.
pub(crate) fn san(text: &str) -> Result<String, &'static str> {
    if let Ok(address) = text.parse::<IpAddr>() {
        return Ok(address.to_string());
    }
    let name = text.to_ascii_lowercase();
    let valid = names::is_object_name(name.strip_prefix("*.").unwrap_or(&name));
    valid
        .then_some(name)
        .ok_or("give a DNS name or an IP address, with no scheme or port")
}
