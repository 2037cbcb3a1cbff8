//! Moves a machine along its first boot, and reads its status and Events.

use serde_json::{Value, json};

use crate::kind::{BOOT_CONFIG, Kind, MACHINE};
use crate::{Run, Site, eventually_eq, eventually_ok, kindling, manifests};

impl Site {
    /// Runs a command such as `rearm` on one BootConfig, as the administrator.
    #[track_caller]
    pub fn operate(&self, command: &[&str], boot_config: &str) {
        let name = format!("{}/{boot_config}", self.namespace);
        kindling()
            .args(command)
            .arg(name)
            .env("KUBECONFIG", &self.cluster.kubeconfig)
            .run()
            .success();
    }

    /// Does as a provider does when it has made the instance.
    #[track_caller]
    pub fn mark_launched(&self, machine: &str) {
        self.patch(
            MACHINE,
            machine,
            &json!({"spec": {"providerID": format!("test://{machine}")}}),
        );
    }

    /// Does as the Machine API does when the Node appears.
    #[track_caller]
    pub fn mark_joined(&self, machine: &str) {
        self.mark_launched(machine);
        let status = json!({"nodeRef": {"kind": "Node", "name": machine}});
        self.api()
            .patch_status(MACHINE, &self.namespace, machine, &status);
    }

    #[track_caller]
    pub fn status_of(&self, boot_config: &str) -> Value {
        self.api()
            .wait_for(BOOT_CONFIG, &self.namespace, boot_config)["status"]
            .take()
    }

    #[track_caller]
    pub fn wait_for_phase(&self, boot_config: &str, phase: &str) {
        eventually_eq(&format!("the phase of {boot_config}"), phase, || {
            self.status_of(boot_config)["phase"].take()
        });
    }

    /// Returns the Events on an object, oldest first.
    pub fn events_on(&self, Kind(_, kind): Kind, name: &str) -> Vec<Value> {
        let mut events = self.api().list(Kind("v1", "Event"), &self.namespace);
        events.retain(|it| {
            it["involvedObject"]["kind"] == kind && it["involvedObject"]["name"] == name
        });
        events.sort_by_key(|it| {
            it["metadata"]["resourceVersion"]
                .as_str()?
                .parse::<u64>()
                .ok()
        });
        events
    }

    #[track_caller]
    pub fn wait_for_event_on(&self, kind: Kind, name: &str, reason: &str) -> Value {
        eventually_ok(&format!("Event {reason} on {name}"), || {
            let events = self.events_on(kind, name);
            let found = events
                .iter()
                .find(|event| event["reason"] == reason)
                .cloned();
            found.ok_or_else(|| {
                format!(
                    "saw {:?}",
                    Vec::from_iter(events.iter().map(|it| &it["reason"]))
                )
            })
        })
    }

    /// Takes a new BootConfig through several of the controller's reconciles, which gives it the time to act on
    /// all that came before. Returns the name.
    #[track_caller]
    pub fn let_controller_catch_up(&self) -> String {
        let mut marker = manifests::boot_config("", json!({}));
        marker["metadata"] = json!({"generateName": "marker-"});
        let request = self
            .api()
            .request(&self.api().path(BOOT_CONFIG, &self.namespace))
            .method("POST");
        let created = request
            .body("application/json", marker.to_string())
            .expecting(201)
            .unwrap()
            .json();
        let name = created["metadata"]["name"]
            .as_str()
            .expect("a generated name");
        self.wait_for_event_on(BOOT_CONFIG, name, "PointerIssued");
        name.into()
    }
}
