//! Controllers that die between any two writes.

use std::collections::BTreeMap;

use kindling_tests::kind::{MACHINE, SECRET};
use kindling_tests::manifests::{boot_profile, labelled, machine};
use kindling_tests::{Gate, Pointer, Process, Run, Site, eventually, kindling};
use serde_json::{Value, json};

/// A machine takes one write each for its BootConfig, Secret, token hash, status, Event and Machine.
const WRITES_PER_MACHINE: usize = 6;

/// It takes no Lease, so that two really write at once, and no pools, which other tests would add to.
pub fn controller(site: &Site, gate: &Gate) -> Process {
    kindling()
        .args([
            "secretgen",
            "--url",
            &site.endpoint.url,
            "--log-level",
            "debug",
        ])
        .args([
            "--system-namespace",
            &site.system_namespace,
            "--watch-namespace",
            &site.namespace,
        ])
        .env("KUBECONFIG", &gate.kubeconfig)
        .env("KINDLING_LEADER_ELECT", "false")
        .start()
}

fn is_handed_over(machine: &Value) -> bool {
    machine["metadata"]["annotations"]["kindling.dev/machine-id"].is_string()
}

fn all_handed_over(site: &Site) -> bool {
    site.api()
        .list(MACHINE, &site.namespace)
        .iter()
        .all(is_handed_over)
}

fn add_machine(site: &Site, name: &str, secret: &str) {
    site.apply(&boot_profile(
        name,
        json!({"selector": {"matchLabels": {"host": name}}, "hostname": name}),
    ));
    let mut machine = labelled(machine(name, "worker"), "host", name);
    machine["spec"]["providerSpec"]["value"]["userDataSecret"]["name"] = secret.into();
    site.apply(&machine);
}

/// Runs controllers until each has made `writes` writes or the work is done. Returns how many made them.
fn run_and_kill(site: &Site, controllers: usize, writes: usize) -> usize {
    let gates: Vec<_> = (0..controllers)
        .map(|_| Gate::allowing(&site.cluster, writes))
        .collect();
    let _killed_on_return: Vec<_> = gates.iter().map(|gate| controller(site, gate)).collect();
    eventually("the last write", || {
        (gates.iter().all(Gate::is_shut) || all_handed_over(site)).then_some(())
    });
    gates.iter().filter(|gate| gate.is_shut()).count()
}

/// Reads what providers could read now. With no controller alive, it must be good as it stands.
fn act_as_providers(site: &Site, read: &mut BTreeMap<String, Pointer>) {
    for machine in site.api().list(MACHINE, &site.namespace) {
        let name = machine["metadata"]["name"].as_str().unwrap();
        let reference = &machine["spec"]["providerSpec"]["value"]["userDataSecret"]["name"];
        let Some(secret) = site.get(SECRET, reference.as_str().unwrap()) else {
            assert!(
                !is_handed_over(&machine),
                "{name} was handed a Secret that does not exist"
            );
            continue;
        };
        let pointer = Pointer::from_secret(&secret);
        assert_eq!(
            *read.entry(name.into()).or_insert_with(|| pointer.clone()),
            pointer
        );
        // A Machine that names its Secret from the start may be launched early. Ignition then retries.
        if is_handed_over(&machine) {
            pointer.request().until_status(200);
        }
    }
}

/// From an empty system namespace on, one controller and then the next is killed after a single write.
#[test]
fn a_machine_is_handed_its_secret_only_once_the_server_knows_the_token() {
    let site = Site::shared();
    let _server = site.mcs().start();
    add_machine(&site, "node", "kindling-per-machine");
    let (mut read, mut kills) = (BTreeMap::new(), 0);
    while !all_handed_over(&site) {
        kills += run_and_kill(&site, 1, 1);
        assert!(kills < 30, "the controllers write and get nowhere");
        act_as_providers(&site, &mut read);
    }
    assert!(kills >= WRITES_PER_MACHINE, "only {kills} kills");
    assert_eq!(read["node"].boot().read("/etc/hostname").trim_end(), "node");
}

/// For every N, two controllers race over new Machines. Each is killed after its Nth write and started again.
#[test]
fn every_pointer_that_a_provider_could_read_works_though_two_controllers_race_and_die() {
    let site = Site::shared();
    let _server = site.mcs().start();
    let mut read = BTreeMap::new();
    for writes in 1..=WRITES_PER_MACHINE {
        add_machine(
            &site,
            &format!("named-{writes}"),
            &format!("named-{writes}-user-data"),
        );
        // Enough work that both cannot stay under the limit.
        for index in 0..writes.div_ceil(3) {
            add_machine(
                &site,
                &format!("waiting-{writes}-{index}"),
                "kindling-per-machine",
            );
        }
        let mut kills = 0;
        while !all_handed_over(&site) {
            kills += run_and_kill(&site, 2, writes);
            assert!(kills < 60, "the controllers write and get nowhere");
            act_as_providers(&site, &mut read);
        }
        assert!(kills > 0, "no controller got to write {writes}");
    }
    assert_eq!(read.len(), site.api().list(MACHINE, &site.namespace).len());
    for (name, pointer) in &read {
        assert_eq!(pointer.boot().read("/etc/hostname").trim_end(), name);
    }
}
