//! Reads the Events about Machines, which outlast them by an hour on most clusters.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kindling_schemas::{Key, names};
use kube::api::ListParams;

use super::api::collection;
use super::connection::Cluster;
use super::error::ApiError;
use super::wire::{Page, version_number};

const PAGE_SIZE: u32 = 500;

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
        let events = self.events(namespace, &selector).await;
        let events = events.map_err(|error| error.to_string())?;
        let mut events = Vec::from_iter(events.into_iter().filter_map(decode));
        // Times are in whole seconds, so the resource version orders the Events of one second.
        events.sort_by_key(|(version, event)| (event.time, *version));
        Ok(events.into_iter().map(|(_, event)| event).collect())
    }

    async fn events(&self, namespace: &str, selector: &str) -> Result<Vec<Event>, ApiError> {
        let mut params = ListParams::default().fields(selector).limit(PAGE_SIZE);
        let mut events = Vec::new();
        loop {
            let request = collection("v1", "events", namespace).list(&params);
            let text = self.api.send(request).await?;
            let page: Page = serde_json::from_str(&text)?;
            for item in page.items.into_iter().flatten() {
                events.push(serde_json::from_str(item.get())?);
            }
            if page.metadata.next_page.is_empty() {
                return Ok(events);
            }
            params.continue_token = Some(page.metadata.next_page);
        }
    }
}

/// Returns the Event with its resource version.
fn decode(event: Event) -> Option<(u64, MachineEvent)> {
    let (about, meta) = (event.involved_object, event.metadata);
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
