//! Leader election on a Lease.
//!
//! Times are taken from this process's monotonic clock and never from the Lease, so clocks need not agree.
//! The leader stops two thirds of the duration after it *sent* its last good renewal. Others wait for the
//! whole duration after they *saw* that renewal.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use jiff::Timestamp;
use kindling_schemas::Key;
use kindling_schemas::diagnostic::OneLine;
use kube::api::{GetParams, PostParams};
use kube::core::Request;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::api::{Api, collection};
use super::connection::Cluster;
use super::error::ApiError;

const API_VERSION: &str = "coordination.k8s.io/v1";

pub struct Lease {
    api: Api,
    key: Key,
    identity: String,
    duration: Duration,
    /// The last Lease seen in another's hands, and when it runs out unless it changes.
    rival: Option<(Value, Instant)>,
    /// The last error that was logged.
    trouble: Option<String>,
    /// How long the API server's last answer has asked us to wait.
    retry_after: Duration,
    /// The Lease as we last wrote it, so that a renewal needs no read.
    written: Option<Value>,
}

enum Claim {
    Ours,
    Theirs,
    /// The API server did not settle it.
    Unknown,
}

impl Lease {
    pub fn new(cluster: &Cluster, key: Key, duration: Duration) -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        // A container that restarts has the same host name and process id as before.
        let salt = RandomState::new().hash_one(());
        let identity = format!("{}_{}_{salt:x}", host.trim(), std::process::id());
        Self {
            api: cluster.api.clone(),
            key,
            identity,
            duration,
            rival: None,
            trouble: None,
            retry_after: Duration::ZERO,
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
                () = self.hold(since) => warn!("lost Lease {}; writing has stopped", self.key),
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
            if let Claim::Ours = self.claim().await {
                return sent;
            }
            sleep(self.pause()).await;
        }
    }

    async fn hold(&mut self, mut renewed: Instant) {
        loop {
            let deadline = renewed + self.duration * 2 / 3;
            let attempt = async {
                sleep(self.pause()).await;
                (Instant::now(), self.claim().await)
            };
            match timeout_at(deadline, attempt).await {
                Ok((sent, Claim::Ours)) => renewed = sent,
                Ok((_, Claim::Unknown)) => {}
                Ok((_, Claim::Theirs)) | Err(_) => return,
            }
        }
    }

    fn pause(&mut self) -> Duration {
        std::mem::take(&mut self.retry_after).max(self.duration / 8)
    }

    async fn claim(&mut self) -> Claim {
        let trouble = match timeout(self.duration / 3, self.try_claim()).await {
            Ok(Ok(claim)) => {
                self.trouble = None;
                return claim;
            }
            Ok(Err(ApiError::Conflict)) => return Claim::Unknown,
            Ok(Err(error)) => {
                self.retry_after = error.retry_after();
                error.to_string()
            }
            Err(_) => "the API server did not answer in time".into(),
        };
        if self.trouble.as_ref() != Some(&trouble) {
            warn!(
                "cannot take or renew Lease {}: {}",
                self.key,
                OneLine(&trouble)
            );
        }
        self.trouble = Some(trouble);
        Claim::Unknown
    }

    async fn try_claim(&mut self) -> Result<Claim, ApiError> {
        let found = match self.written.take() {
            Some(lease) => Some(lease),
            None => self.read().await?,
        };
        if self.is_anothers(found.as_ref()) {
            return Ok(Claim::Theirs);
        }
        let mut lease = found.unwrap_or_else(
            || json!({"apiVersion": API_VERSION, "kind": "Lease", "metadata": {"name": self.key.name}}),
        );
        let (old, now) = (&lease["spec"], json!(format!("{:.6}", Timestamp::now())));
        let renewing = holder(&lease) == self.identity;
        let transitions = old["leaseTransitions"]
            .as_u64()
            .map_or(0, |count| count + u64::from(!renewing));
        lease["spec"] = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.duration.as_millis().div_ceil(1000),
            "acquireTime": if renewing { &old["acquireTime"] } else { &now },
            "renewTime": now,
            "leaseTransitions": transitions,
        });
        self.written = Some(self.write(&lease).await?);
        self.rival = None;
        Ok(Claim::Ours)
    }

    fn is_anothers(&mut self, found: Option<&Value>) -> bool {
        match found {
            Some(lease) if ["", &self.identity].contains(&holder(lease)) => return false,
            Some(lease)
                if self
                    .rival
                    .as_ref()
                    .is_none_or(|(seen, _)| seen["spec"] != lease["spec"]) =>
            {
                if self
                    .rival
                    .as_ref()
                    .is_none_or(|(seen, _)| holder(seen) != holder(lease))
                {
                    info!(
                        "standing by: {} holds Lease {}",
                        OneLine(holder(lease)),
                        self.key
                    );
                }
                let seconds = lease["spec"]["leaseDurationSeconds"]
                    .as_u64()
                    .and_then(|n| u32::try_from(n).ok());
                let duration =
                    seconds.map_or(self.duration, |seconds| Duration::from_secs(seconds.into()));
                self.rival = Some((lease.clone(), Instant::now() + duration));
            }
            // The holder of a Lease that someone has deleted may not know it yet.
            _ => {}
        }
        self.rival
            .as_ref()
            .is_some_and(|(_, ends)| Instant::now() < *ends)
    }

    async fn release(&self) -> Result<(), ApiError> {
        while let Some(mut lease) = self
            .read()
            .await?
            .filter(|lease| holder(lease) == self.identity)
        {
            lease["spec"]["holderIdentity"] = Value::Null;
            match self.write(&lease).await {
                // A renewal was still on its way.
                Err(ApiError::Conflict) => {}
                other => return other.map(drop),
            }
        }
        Ok(())
    }

    async fn read(&self) -> Result<Option<Value>, ApiError> {
        match self
            .api
            .send(self.leases().get(&self.key.name, &GetParams::default()))
            .await
        {
            Ok(text) => Ok(Some(Value::Object(serde_json::from_str(&text)?))),
            Err(ApiError::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The resource version in `lease` makes this fail if anyone has written since it was read.
    async fn write(&self, lease: &Value) -> Result<Value, ApiError> {
        let (params, body) = (PostParams::default(), serde_json::to_vec(lease)?);
        let request = match lease["metadata"].get("resourceVersion") {
            Some(_) => self.leases().replace(&self.key.name, &params, body),
            None => self.leases().create(&params, body),
        };
        Ok(Value::Object(serde_json::from_str(
            &self.api.send(request).await?,
        )?))
    }

    fn leases(&self) -> Request {
        collection(API_VERSION, "leases", &self.key.namespace)
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}
