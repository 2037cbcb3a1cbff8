//! Leader election on a Lease.
//!
//! Times are taken from this process's monotonic clock and never from the Lease, so clocks need not agree.
//! The leader stops two thirds of the duration after it *sent* its last good renewal. Others wait for the
//! whole duration after they *saw* that renewal.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::Resource;
use k8s_openapi::api::coordination::v1::{Lease as LeaseObject, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kindling_schemas::Key;
use kindling_schemas::diagnostic::OneLine;
use kube::api::{GetParams, PostParams};
use kube::core::Request;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::api::{Api, collection};
use super::connection::Cluster;
use super::error::ApiError;

/// One process's part in the election.
pub struct Lease {
    api: Api,
    key: Key,
    identity: String,
    duration: Duration,
    /// The Lease as it was last seen with another holder, and when it runs out unless it changes.
    other_holder: Option<(LeaseSpec, Instant)>,
    /// Why the last attempt failed. It is logged only when it changes.
    last_error: Option<ApiError>,
    /// The Lease as we last wrote it, so that a renewal needs no read.
    written: Option<LeaseObject>,
}

enum Holder {
    ThisProcess,
    Another,
    /// The API server did not settle it.
    Unknown,
}

impl Lease {
    /// Prepares to compete for the Lease `key`. Nothing is sent until [`Lease::lead`].
    pub fn new(cluster: &Cluster, key: Key, duration: Duration) -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        // A container that restarts has the same host name and process id as before.
        let salt = RandomState::new().hash_one(());
        Self {
            api: cluster.api.clone(),
            key,
            identity: format!("{}_{}_{salt:x}", host.trim(), std::process::id()),
            duration,
            other_holder: None,
            last_error: None,
            written: None,
        }
    }

    /// Runs `work` whenever this process holds the Lease, and drops it when the Lease is in doubt. `work` is
    /// to end after `stop`, and the Lease is then handed on.
    pub async fn lead<F: Future<Output = ()>>(
        mut self,
        stop: &CancellationToken,
        work: impl Fn() -> F,
    ) {
        while let Some(since) = stop.run_until_cancelled(self.acquire()).await {
            info!("leading, with Lease {}", self.key);
            tokio::select! {
                biased;
                () = self.keep_renewing(since) => warn!("lost Lease {}; writing has stopped", self.key),
                () = work() => break,
            }
        }
        if !matches!(timeout(self.duration / 3, self.release()).await, Ok(Ok(()))) {
            warn!(
                "cannot hand on Lease {}; it will run out by itself",
                self.key
            );
        }
    }

    /// Returns when the winning request was sent.
    async fn acquire(&mut self) -> Instant {
        loop {
            let sent = Instant::now();
            if let Holder::ThisProcess = self.claim().await {
                return sent;
            }
            sleep(self.retry_delay()).await;
        }
    }

    async fn keep_renewing(&mut self, mut renewed: Instant) {
        loop {
            let deadline = renewed + self.duration * 2 / 3;
            let attempt = async {
                sleep(self.retry_delay()).await;
                (Instant::now(), self.claim().await)
            };
            match timeout_at(deadline, attempt).await {
                Ok((sent, Holder::ThisProcess)) => renewed = sent,
                Ok((_, Holder::Unknown)) => {}
                Ok((_, Holder::Another)) | Err(_) => return,
            }
        }
    }

    fn retry_delay(&self) -> Duration {
        let asked = self.last_error.as_ref().map(ApiError::retry_after);
        asked.unwrap_or_default().max(self.duration / 8)
    }

    async fn claim(&mut self) -> Holder {
        let error = match timeout(self.duration / 3, self.try_claim()).await {
            Ok(Ok(holder)) => {
                self.last_error = None;
                return holder;
            }
            Ok(Err(ApiError::Conflict)) => return Holder::Unknown,
            Ok(Err(error)) => error,
            Err(_) => ApiError::transient("the API server did not answer in time"),
        };
        if self.last_error.as_ref() != Some(&error) {
            warn!(
                "cannot take or renew Lease {}: {}",
                self.key,
                OneLine(&error.to_string())
            );
        }
        self.last_error = Some(error);
        Holder::Unknown
    }

    async fn try_claim(&mut self) -> Result<Holder, ApiError> {
        let mut lease = match self.written.take() {
            Some(lease) => lease,
            None => self.read().await?,
        };
        if self.is_held_by_another(lease.spec.as_ref()) {
            return Ok(Holder::Another);
        }
        let old = lease.spec.unwrap_or_default();
        let now = Some(MicroTime(Timestamp::now()));
        let is_renewal = holder(&old) == self.identity;
        let transitions = old
            .lease_transitions
            .map(|count| count.saturating_add((!is_renewal).into()));
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.duration.as_millis().div_ceil(1000).try_into().ok(),
            acquire_time: if is_renewal {
                old.acquire_time
            } else {
                now.clone()
            },
            renew_time: now,
            lease_transitions: transitions.or(Some(0)),
            ..LeaseSpec::default()
        });
        self.written = Some(self.write(&lease).await?);
        self.other_holder = None;
        Ok(Holder::ThisProcess)
    }

    fn is_held_by_another(&mut self, found: Option<&LeaseSpec>) -> bool {
        let seen = self.other_holder.as_ref().map(|(seen, _)| seen);
        match found {
            Some(spec) if ["", &self.identity].contains(&holder(spec)) => return false,
            Some(spec) if seen != found => {
                if seen.map(holder) != Some(holder(spec)) {
                    info!(
                        "standing by: {} holds Lease {}",
                        OneLine(holder(spec)),
                        self.key
                    );
                }
                let seconds = spec
                    .lease_duration_seconds
                    .and_then(|it| it.try_into().ok());
                let duration = seconds.map_or(self.duration, Duration::from_secs);
                self.other_holder = Some((spec.clone(), Instant::now() + duration));
            }
            // The holder of a Lease that someone has deleted may not know it yet.
            _ => {}
        }
        self.other_holder
            .as_ref()
            .is_some_and(|(_, ends)| Instant::now() < *ends)
    }

    async fn release(&self) -> Result<(), ApiError> {
        loop {
            let mut lease = self.read().await?;
            let Some(spec) = lease
                .spec
                .as_mut()
                .filter(|spec| holder(spec) == self.identity)
            else {
                return Ok(());
            };
            spec.holder_identity = None;
            match self.write(&lease).await {
                // A renewal was still on its way.
                Err(ApiError::Conflict) => {}
                other => return other.map(drop),
            }
        }
    }

    /// A Lease that does not exist comes back with only its name.
    async fn read(&self) -> Result<LeaseObject, ApiError> {
        match self
            .api
            .fetch(self.leases().get(&self.key.name, &GetParams::default()))
            .await
        {
            Err(ApiError::NotFound(_)) => {
                let mut lease = LeaseObject::default();
                lease.metadata.name = Some(self.key.name.to_string());
                Ok(lease)
            }
            other => other,
        }
    }

    /// The resource version in `lease` makes this fail if anyone has written since it was read.
    async fn write(&self, lease: &LeaseObject) -> Result<LeaseObject, ApiError> {
        let params = PostParams::default();
        let body = serde_json::to_vec(lease)?;
        let request = match lease.metadata.resource_version {
            Some(_) => self.leases().replace(&self.key.name, &params, body),
            None => self.leases().create(&params, body),
        };
        self.api.fetch(request).await
    }

    fn leases(&self) -> Request {
        collection(LeaseObject::API_VERSION, "leases", &self.key.namespace)
    }
}

fn holder(spec: &LeaseSpec) -> &str {
    spec.holder_identity.as_deref().unwrap_or_default()
}
