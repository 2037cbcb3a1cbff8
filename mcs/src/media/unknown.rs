//! Logs the hosts that no BootConfig describes, and lists them for `inspect`.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::{ConfigMap, Data, Kind};
use kindling_schemas::unknown_hosts::{self, CONFIG_MAP, MAX_HOSTS, UnknownHost};
use kindling_schemas::{Key, Write, this_second};
use kindling_store::{Store, WriteError};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;
use tracing::{info, warn};

/// Anyone can ask, so there is one write in this time at most.
const INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct UnknownHosts {
    pending: Mutex<BTreeMap<String, UnknownHost>>,
    wake: Notify,
}

impl UnknownHosts {
    pub(super) fn asked(&self, mac: &str, address: IpAddr) {
        let mut pending = self.pending.lock();
        if pending.len() < MAX_HOSTS && !pending.contains_key(mac) {
            info!(%mac, peer = %address, "an unknown host asked for a network boot");
            let time = this_second();
            pending.insert(
                mac.into(),
                UnknownHost {
                    mac: mac.into(),
                    address,
                    time,
                },
            );
            self.wake.notify_one();
        }
    }

    /// Writes the hosts as they come, and never returns.
    pub(crate) async fn keep_writing(&self, store: &Store, system_namespace: &str) {
        let key = Key::new(system_namespace, CONFIG_MAP);
        loop {
            self.wake.notified().await;
            let asked = std::mem::take(&mut *self.pending.lock());
            if let Some(write) = plan(store, &key, asked.values().cloned().collect()) {
                match store.write(&write).await {
                    Ok(()) => {}
                    // Another server has written since this one last looked.
                    Err(WriteError::Conflict) => {
                        let mut pending = self.pending.lock();
                        let room = MAX_HOSTS - pending.len();
                        pending.extend(asked.into_iter().take(room));
                        self.wake.notify_one();
                    }
                    Err(error) => warn!("cannot {write}: {}", OneLine(&error.to_string())),
                }
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }
}

fn plan(store: &Store, key: &Key, asked: Vec<UnknownHost>) -> Option<Write> {
    let stored = store.world().get::<ConfigMap>(key);
    let empty = Data::default();
    let data = stored.as_ref().map_or(&empty, |it| &it.body.data);
    let data = unknown_hosts::patch(data, asked, Timestamp::now());
    (!data.is_empty()).then(|| match stored {
        Some(stored) => Write::patch(&stored, json!({"data": data})),
        None => Write::create(Kind::ConfigMap, key, json!({"data": data})),
    })
}
