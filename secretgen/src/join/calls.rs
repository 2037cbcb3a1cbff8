//! Runs calls beside the controller's loop, so that a cluster that is slow or down holds only its own machines.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::join::JoinTarget;
use kindling_schemas::{Key, this_second};
use kindling_store::{Backoff, Store};
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinSet};
use tokio::time::timeout;
use tracing::{Instrument, warn};

use super::call::Call;
use crate::writes::write_all;

/// At most this many calls to one cluster are under way.
const MAX_CALLS_TO_A_CLUSTER: usize = 8;
/// A call waits this long for its turn, so that every machine of a silent cluster soon shows the cause. It then has
/// as long again, so that a busy cluster still finishes the calls that it begins.
const TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);

/// The calls that are under way, each known by its BootConfig. Dropping it ends them, which does no more harm
/// than a crash.
#[derive(Default)]
pub(crate) struct Calls {
    tasks: JoinSet<(Key, Option<Backoff>)>,
    running: HashSet<Key>,
    /// This holds the delays of each BootConfig whose last call failed.
    backoff: HashMap<Key, Backoff>,
    /// This holds the turns at each cluster, by its namespace and target.
    turns: HashMap<(Arc<str>, JoinTarget), Arc<Semaphore>>,
}

impl Calls {
    /// Starts the call, unless its machine has one under way. The machine is planned again when that ends.
    pub(crate) fn start(&mut self, store: &Store, call: Box<Call>) {
        let config = call.config.clone();
        if !self.running.insert(config.clone()) {
            return;
        }
        let cluster = (config.namespace.clone(), call.state.target.clone());

        let turns = self
            .turns
            .entry(cluster)
            .or_insert_with(|| Arc::new(Semaphore::new(MAX_CALLS_TO_A_CLUSTER)))
            .clone();
        let store = store.clone();
        let backoff = self.backoff.remove(&config);
        let task = async move {
            if carry_out(&store, &call, &turns).await {
                return (config, None);
            }
            // The call counts as under way until the delay is over, so no change can hasten the next.
            let mut backoff = backoff.unwrap_or(Backoff::new(FIRST_RETRY_DELAY));
            tokio::time::sleep(backoff.next_delay(MAX_RETRY_DELAY)).await;
            (config, Some(backoff))
        };
        self.tasks.spawn(task.in_current_span());
    }

    /// Drops what is remembered of a BootConfig that needs no call.
    pub(crate) fn forget(&mut self, config: &Key) {
        self.backoff.remove(config);
    }

    /// Waits for a call to end, and returns its BootConfig. It returns `None` at once if none is under way.
    pub(crate) async fn next_finished(&mut self) -> Option<Key> {
        let outcome = self.tasks.join_next().await?;
        Some(self.finish(outcome))
    }

    /// Returns the BootConfig of a call that has ended, without waiting.
    pub(crate) fn try_next_finished(&mut self) -> Option<Key> {
        let outcome = self.tasks.try_join_next()?;
        Some(self.finish(outcome))
    }

    fn finish(&mut self, outcome: Result<(Key, Option<Backoff>), JoinError>) -> Key {
        // No call is ever cancelled. One that has panicked would leave its machine waiting for good.
        let (config, backoff) =
            outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        self.running.remove(&config);
        self.backoff.extend(backoff.map(|it| (config.clone(), it)));
        self.turns.retain(|_, turns| Arc::strong_count(turns) > 1);
        config
    }
}

/// Makes the request and notes its outcome. It returns whether the machine may take its next step at once.
async fn carry_out(store: &Store, call: &Call, turns: &Semaphore) -> bool {
    let answer = match timeout(TIMEOUT, turns.acquire()).await {
        Ok(_turn) => timeout(TIMEOUT, call.send(store, this_second())).await,
        Err(elapsed) => Err(elapsed),
    };
    let seconds = TIMEOUT.as_secs();
    let outcome = match answer {
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(_) => Err(format!("the API server did not answer in {seconds} s")),
    };
    let failure = outcome.as_ref().err().map(|why| call.problem(why));
    // The same failure is logged once, however often the call is repeated.
    if let Some(problem) = failure.as_ref().filter(|_| failure != call.state.problem) {
        warn!("{}", OneLine(&problem.message));
    }
    match call.conclude(outcome, this_second()) {
        Some(write) => write_all(store, &[write]).await.is_ok() && failure.is_none(),
        None => failure.is_none(),
    }
}
