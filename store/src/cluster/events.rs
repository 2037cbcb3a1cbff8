//! Reads the Events about Machines, which outlast them by an hour on most clusters.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kindling_schemas::{Key, names};
use kube::api::ListParams;

use super::api::{Content, collection};
use super::connection::Cluster;
use super::wire::version_number;

/// An Event about a Machine of any provider.
#[derive(Clone, Debug)]
pub struct MachineEvent {
    /// The Machine.
    pub machine: Key,
    /// The Machine's UID, which tells it from an earlier one of its name.
    pub uid: String,
    /// When it last happened.
    pub time: Timestamp,
    /// What happened, as one word.
    pub reason: String,
    /// What happened, for people.
    pub message: String,
    /// Whether Kindling recorded it.
    pub is_kindlings: bool,
}

impl Cluster {
    /// Returns the Events about the Machines of this name, oldest first. With no name, it returns Kindling's own
    /// about every Machine. An empty namespace stands for all. The error says why they cannot be read.
    pub async fn machine_events(
        &self,
        namespace: &str,
        name: Option<&str>,
    ) -> Result<Vec<MachineEvent>, String> {
        let selector = match name {
            Some(name) => format!("involvedObject.kind=Machine,involvedObject.name={name}"),
            None => format!("involvedObject.kind=Machine,source={}", names::KINDLING),
        };
        let target = collection("v1", "events", namespace);
        let params = ListParams::default().fields(&selector);
        let mut events = Vec::new();
        let keep = |text: &str| {
            events.extend(decode(serde_json::from_str(text)?));
            Ok(())
        };
        self.api
            .list_pages(target, params, Content::Whole, keep)
            .await
            .map_err(|error| error.to_string())?;
        // Times are in whole seconds, so the resource version orders the Events of one second.
        events.sort_by_key(|(version, event)| (event.time, *version));
        Ok(events.into_iter().map(|(_, event)| event).collect())
    }
}

/// Returns the Event with its resource version.
fn decode(event: Event) -> Option<(u64, MachineEvent)> {
    let about = event.involved_object;
    let meta = event.metadata;
    let source = event.source.and_then(|source| source.component);
    let decoded = MachineEvent {
        machine: Key::new(&meta.namespace?, &about.name?),
        uid: about.uid.unwrap_or_default(),
        time: event.last_timestamp.or(meta.creation_timestamp)?.0,
        reason: event.reason.unwrap_or_default(),
        message: event.message.unwrap_or_default(),
        is_kindlings: source.as_deref() == Some(names::KINDLING),
    };
    Some((version_number(&meta.resource_version?), decoded))
}
