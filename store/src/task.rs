//! Tasks that the process cannot do without.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

/// Spawns a task that is meant to run for as long as the runtime does.
///
/// If it panics or returns, the process ends. Otherwise the daemon would go on passing its liveness probe
/// without doing that part of its work, and nothing would restart it.
pub fn spawn_supervised(name: impl Into<String>, task: impl Future<Output = ()> + Send + 'static) {
    let name = name.into();
    tokio::spawn(async move {
        // Nothing uses the task's state after a panic, since the process ends.
        let _ = AssertUnwindSafe(task).catch_unwind().await;
        exit(&name)
    });
}

/// Runs `work` on the blocking pool. If it panics, the process ends, since it may have left shared state half changed.
pub(crate) async fn run_blocking_supervised<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => exit(name),
        // The runtime is shutting down, and is about to drop the caller.
        Err(_) => std::future::pending().await,
    }
}

fn exit(name: &str) -> ! {
    tracing::error!("the task that {name} has died, so the process ends");
    std::process::exit(1)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The test runs itself again as the process that is to end.
    #[tokio::test]
    async fn a_task_that_panics_or_returns_ends_the_process() {
        const HOW: &str = "KINDLING_TEST_TASK";
        if let Ok(how) = std::env::var(HOW) {
            run_blocking_supervised("is tested", {
                let how = how.clone();
                move || assert_ne!(how, "panics in blocking work")
            })
            .await;
            let (alive, dropped) = tokio::sync::oneshot::channel::<()>();
            spawn_supervised("is tested", async move {
                let _alive = alive;
                assert_ne!(how, "panics");
                if how == "runs" {
                    drop(_alive);
                    std::future::pending().await
                }
            });
            let _ = dropped.await;
            return;
        }
        let exit_code = |how| {
            let mut test = Command::new(std::env::current_exe().unwrap());
            test.arg("a_task_that_panics_or_returns").env(HOW, how);
            test.output().unwrap().status.code()
        };
        let codes = ["panics", "panics in blocking work", "returns", "runs"].map(exit_code);
        assert_eq!(codes, [Some(1), Some(1), Some(1), Some(0)]);
    }
}
