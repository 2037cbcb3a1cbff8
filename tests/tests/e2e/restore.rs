//! Objects that come back under their old names: from a backup, or as new machines.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use kindling_tests::kind::{BOOT_CONFIG, CONFIG_MAP, Kind, MACHINE, POOL, SECRET};
use kindling_tests::manifests::{boot_config, boot_profile, machine, object};
use kindling_tests::{Cluster, Crds, Pointer, Process, Run, Site, eventually_eq};
use serde_json::{Value, json};

use crate::cluster::add_pool;

/// A cluster with no garbage collector. Tests that run at the same time take turns on one.
fn own_site() -> (MutexGuard<'static, ()>, Site) {
    static CLUSTER: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
    static TURN: Mutex<()> = Mutex::new(());
    let cluster = {
        let mut known = CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
        let sets = [Crds::Kindling, Crds::MachineConfig, Crds::MachineApi];
        let cluster = known.upgrade().unwrap_or_else(|| Cluster::private(&sets));
        *known = Arc::downgrade(&cluster);
        cluster
    };
    (
        TURN.lock().unwrap_or_else(PoisonError::into_inner),
        Site::on(cluster),
    )
}

/// Starts the collector, and waits until it has removed an orphan.
fn collect_garbage(site: &Site) -> Process {
    let collector = site.cluster.start_garbage_collector();
    let mut orphan = object(CONFIG_MAP, "orphan", json!({}));
    orphan["metadata"]["ownerReferences"] =
        json!([{"apiVersion": MACHINE.0, "kind": MACHINE.1, "name": "gone", "uid": "gone"}]);
    site.apply(&orphan);
    eventually_eq("the orphan to go", None, || site.get(CONFIG_MAP, "orphan"));
    collector
}

fn wait_for_owner(site: &Site, (kind, name): (Kind, &str), (owner_kind, owner): (Kind, &str)) {
    let uid = site.get(owner_kind, owner).unwrap()["metadata"]["uid"].take();
    eventually_eq(
        &format!("the owner of {} {name}", kind.1),
        Some(vec![uid]),
        || {
            let object = site.get(kind, name)?;
            Some(
                object["metadata"]["ownerReferences"]
                    .as_array()?
                    .iter()
                    .map(|it| it["uid"].clone())
                    .collect(),
            )
        },
    );
}

/// Deletes every object of a kind, and returns them as a backup tool keeps them.
fn take_out(site: &Site, kind: Kind, namespace: &str) -> Vec<Value> {
    let mut objects = site.api().list(kind, namespace);
    for object in &mut objects {
        site.api().delete(
            kind,
            namespace,
            object["metadata"]["name"].as_str().unwrap(),
        );
        (object["apiVersion"], object["kind"]) = (kind.0.into(), kind.1.into());
        object.as_object_mut().unwrap().remove("status");
        for field in [
            "uid",
            "resourceVersion",
            "creationTimestamp",
            "generation",
            "managedFields",
        ] {
            object["metadata"].as_object_mut().unwrap().remove(field);
        }
    }
    objects.retain(|object| {
        !object["metadata"]["name"]
            .as_str()
            .unwrap()
            .starts_with("marker-")
    });
    objects
}

fn put_back(site: &Site, objects: &[Value], stale_owners: bool) {
    for mut object in objects.iter().cloned() {
        if !stale_owners {
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .remove("ownerReferences");
        }
        site.apply(&object);
    }
}

/// Everything is deleted and restored with new UIDs and no status: with the controller stopped, and then
/// while it runs, in each order of Machines, BootConfigs and Secrets. Owners are stale and dropped by turns.
#[test]
fn a_restore_in_any_order_keeps_live_tokens_live_and_ended_ones_ended() {
    const ORDERS: [[usize; 3]; 6] = [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ];
    const MACHINES: [&str; 3] = ["unlaunched", "launched", "joined"];
    let (_turn, site) = own_site();
    let pool = add_pool(&site, "worker");
    let [mut controller, mut server] = site.start();
    for name in MACHINES {
        site.apply(&machine(name, &pool));
        site.provider_pointer(name);
    }
    site.mark_launched("launched");
    site.mark_joined("joined");
    site.apply(&boot_config(
        "expired",
        json!({"token": {"expiresAfterFetch": "1s"}}),
    ));
    site.pointer("expired").boot();
    site.wait_for_phase("joined", "Joined");
    site.wait_for_phase("expired", "Expired");
    let expected = [
        ("unlaunched", 200),
        ("launched", 200),
        (&*pool, 200),
        ("joined", 511),
        ("expired", 511),
    ];
    let pointers: [Pointer; 5] = expected.map(|(name, _)| site.pointer(name));
    let ca_keys = || {
        site.api()
            .get(SECRET, &site.system_namespace, "kindling-ca")
            .unwrap()["data"]
            .take()
    };
    let ca = ca_keys();
    let assert_whole = || {
        for ((name, status), pointer) in expected.iter().zip(&pointers) {
            site.wait_for_condition(name, "Ready", "True");
            assert_eq!(
                site.pointer(name),
                *pointer,
                "the pointer of {name} has changed"
            );
            pointer.request().until_status(*status);
        }
        for name in MACHINES {
            wait_for_owner(&site, (BOOT_CONFIG, name), (MACHINE, name));
            wait_for_owner(
                &site,
                (SECRET, &format!("{name}-user-data")),
                (BOOT_CONFIG, name),
            );
        }
        wait_for_owner(&site, (BOOT_CONFIG, &pool), (POOL, &pool));
        site.wait_for_phase("joined", "Joined");
        site.wait_for_phase("expired", "Expired");
        assert!(ca_keys() == ca, "the CA was replaced");
    };

    for (round, order) in [None, None].into_iter().chain(ORDERS.map(Some)).enumerate() {
        eprintln!("restoring in the order {order:?}");
        controller.terminate();
        server.kill();
        let stale_owners = round % 2 == 1;
        let system = [SECRET, CONFIG_MAP]
            .map(|kind| take_out(&site, kind, &site.system_namespace))
            .concat();
        let groups =
            [MACHINE, BOOT_CONFIG, SECRET].map(|kind| take_out(&site, kind, &site.namespace));
        let pools = take_out(&site, POOL, "");
        if let Some(order) = order {
            put_back(&site, &system, stale_owners);
            controller = site.secretgen().start();
            for group in order {
                put_back(&site, &groups[group], stale_owners);
                site.let_controller_catch_up();
            }
            put_back(&site, &pools, stale_owners);
        } else {
            put_back(
                &site,
                &[pools, groups.concat(), system].concat(),
                stale_owners,
            );
            controller = site.secretgen().start();
        }
        server = site.mcs().start();
        assert_whole();
    }

    let _collector = collect_garbage(&site);
    assert_whole();
    assert_eq!(pointers[1].boot().read("/etc/motd"), "hello\n");
}

/// An approved Machine is deleted and made again while the controller is down and nothing collects garbage.
/// One has a generated BootConfig, and one its user's own.
#[test]
fn a_machine_made_again_inherits_neither_token_nor_approval() {
    const NAMES: [&str; 2] = ["generated", "by-hand"];
    let (_turn, site) = own_site();
    let pool = add_pool(&site, "worker");
    site.apply(&boot_profile(
        "gate",
        json!({"selector": {}, "requireApproval": true}),
    ));
    site.apply(&boot_config("by-hand", json!({"pool": pool})));
    let [mut controller, _server] = site.start();
    let old = NAMES.map(|name| {
        site.apply(&machine(name, &pool));
        let pointer = site.provider_pointer(name);
        site.operate(&["approve"], name);
        pointer.request().until_status(200);
        pointer
    });

    controller.terminate();
    for name in NAMES {
        site.delete(MACHINE, name);
        site.apply(&machine(name, &pool));
    }
    let _controller = site.secretgen().start();
    let new = NAMES.map(|name| site.provider_pointer(name));
    let _collector = collect_garbage(&site);
    for ((name, old), new) in NAMES.iter().zip(&old).zip(&new) {
        assert_ne!(new.token, old.token);
        old.request().until_status(511);
        assert!(
            new.request().until_status(503).text().contains("approve"),
            "{name}"
        );
        site.operate(&["approve"], name);
        assert_eq!(new.boot().read("/etc/motd"), "hello\n");
        assert_eq!(old.request().send().status, 511);
    }
}
