//! What an event costs the controller in a namespace with many Machines of Cluster API.

use std::time::Duration;

use kindling_tests::kind::{BOOT_CONFIG, Kind};
use kindling_tests::manifests::{boot_config, object};
use serde_json::{Value, json};

use crate::figures::{Figures, ratio};
use crate::fleet::Fleet;
use crate::writer::each;
use crate::{usage, worker};

const VERSION: &str = "cluster.x-k8s.io/v1beta2";
const CLUSTER: Kind = Kind(VERSION, "Cluster");
const MACHINE: Kind = Kind(VERSION, "Machine");

pub fn events(figures: &Figures, large: usize) {
    let (fleet, small) = (Fleet::empty(), large / 10);
    let spec = json!({"spec": {"paused": false}});
    fleet.site.apply(&object(CLUSTER, "lab", spec));
    fleet.site.apply(&boot_config("by-hand", json!({})));
    let machines = fleet.path(MACHINE);
    let [before, after] = [0..small, small..large].map(|new| {
        let create = async |index| fleet.writer.create(&machines, machine(index)).await;
        fleet.runtime.block_on(each(new, create));
        fleet.until_idle();
        let status = format!("{}/lab/status", fleet.path(CLUSTER));
        let by_hand = format!("{}/by-hand", fleet.path(BOOT_CONFIG));
        [
            cpu_per_patch(
                &fleet,
                small,
                &status,
                |n| json!({"status": {"workers": {"readyReplicas": n}}}),
            ),
            cpu_per_patch(
                &fleet,
                small,
                &by_hand,
                |n| json!({"spec": {"hostname": worker::name(n)}}),
            ),
        ]
    });
    let names = [
        "a Cluster's status",
        "an edit to a BootConfig that no Machine owns",
    ];
    for (name, (after, before)) in names.into_iter().zip(after.into_iter().zip(before)) {
        figures.row(
            format!("Controller CPU for {name}, {large} Cluster API Machines against {small}"),
            ratio(after, before),
        );
    }
}

/// The Machine names a BootConfig that is never made, since only the number of Machines is at issue.
fn machine(index: usize) -> Value {
    let name = worker::name(index);
    let reference =
        |group: &str, kind: &str| json!({"apiGroup": group, "kind": kind, "name": name});
    let spec = json!({
        "clusterName": "lab",
        "bootstrap": {"configRef": reference("kindling.dev", "BootConfig")},
        "infrastructureRef": reference("infrastructure.cluster.x-k8s.io", "DockerMachine"),
    });
    object(MACHINE, &name, json!({"spec": spec}))
}

fn cpu_per_patch(fleet: &Fleet, count: usize, path: &str, patch: fn(usize) -> Value) -> Duration {
    let before = usage::cpu(fleet.controller.id());
    for number in 1..=count {
        (fleet.runtime).block_on(fleet.writer.patch(path.into(), patch(number)));
    }
    fleet.until_idle();
    (usage::cpu(fleet.controller.id()) - before) / count as u32
}
