//! What the long-running commands share: logs, a runtime, and stopping on a signal.

use std::io::IsTerminal;
use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::commands::Outcome;

#[derive(clap::Args)]
#[command(next_help_heading = "Logs")]
pub(crate) struct DaemonArgs {
    /// error, warn, info, debug or trace
    #[arg(long, global = true, env = "KINDLING_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
}

/// Runs `work`, which is to wind up once its token is cancelled. A second signal does not wait for that.
pub(crate) fn run(
    args: &DaemonArgs,
    work: impl AsyncFnOnce(CancellationToken) -> anyhow::Result<()>,
) -> Outcome {
    // Libraries stay silent at every level, since they log headers, bodies and the values of settings.
    let filter = Targets::new().with_target("kindling", args.log_level);
    let format =
        tracing_subscriber::fmt::layer().with_target(false).with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry().with(format.with_writer(std::io::stderr)).with(filter).try_init()?;
    // Rendering is all that blocks, and more threads than cores would not speed it up.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get() + 2);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(threads).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let stop = CancellationToken::new();
        let signals = async {
            tokio::select! { _ = terminate.recv() => {} _ = interrupt.recv() => {} }
            tracing::info!("stopping once the work under way is done");
            stop.cancel();
            tokio::select! { _ = terminate.recv() => {} _ = interrupt.recv() => {} }
        };
        tokio::select! {
            result = work(stop.clone()) => result.map(|()| ExitCode::SUCCESS),
            () = signals => Ok(ExitCode::FAILURE),
        }
    });
    runtime.shutdown_background();
    outcome
}
