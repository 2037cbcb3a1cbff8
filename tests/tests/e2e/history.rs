//! What status and Events show of a first boot, and how few writes that takes.

use std::collections::BTreeMap;

use kindling_tests::kind::{BOOT_CONFIG, Kind, MACHINE, SECRET};
use kindling_tests::manifests::{boot_config, boot_profile, labelled, machine};
use kindling_tests::{Run, Site, condition, eventually, eventually_eq, eventually_ok};
use serde_json::{Value, json};

use crate::cluster::add_pool;
use crate::scenario::motd;

/// A Machine is issued a pointer, is refused, is approved, fetches and joins.
#[test]
fn status_and_events_follow_a_machine_from_issue_to_join() {
    let site = Site::shared();
    site.apply(&boot_profile(
        "gate",
        json!({"selector": {}, "requireApproval": true}),
    ));
    site.apply(&machine("node", &add_pool(&site, "worker")));
    let _daemons = site.start();
    let step = |reason| site.wait_for_event_on(MACHINE, "node", reason);
    let pointer = site.provider_pointer("node");
    step("PointerIssued");
    let status = site.status_of("node");
    assert_eq!(status["phase"], "Issued");
    let secret = site.get(SECRET, "node-user-data").unwrap();
    let fingerprint = secret["metadata"]["annotations"]["kindling.dev/ca-sha256"]
        .as_str()
        .unwrap();
    assert_eq!(status["issuedUnderCA"], fingerprint[..12]);

    pointer.request().until_status(503);
    assert_eq!(step("Refused")["type"], "Warning");
    assert_eq!(
        site.status_of("node")["lastRefusal"]["reason"],
        "NotApproved"
    );
    site.operate(&["approve"], "node");
    step("Approved");

    pointer.boot();
    let event = step("Fetched");
    let config = site.get(BOOT_CONFIG, "node").unwrap();
    let fetch = &config["status"]["lastFetch"];
    assert_eq!(config["status"]["phase"], "Fetched");
    assert_eq!(config["status"]["firstFetch"]["time"], fetch["time"]);
    assert_eq!(condition(&config, "Refused"), &Value::Null);
    for (field, start) in [
        ("address", "127.0.0.1"),
        ("client", "Ignition/"),
        ("ignitionVersion", "3."),
        ("configHash", ""),
    ] {
        let value = fetch[field].as_str().unwrap();
        assert!(!value.is_empty() && value.starts_with(start), "{fetch}");
        assert!(
            event["message"].as_str().unwrap().contains(value),
            "no {field} in {event}"
        );
    }

    site.mark_joined("node");
    step("TokenEnded");
    assert_eq!(site.status_of("node")["phase"], "Joined");
    let reasons = Vec::from_iter(
        site.events_on(MACHINE, "node")
            .iter()
            .map(|it| it["reason"].clone()),
    );
    assert_eq!(
        reasons,
        [
            "PointerIssued",
            "Refused",
            "Approved",
            "Fetched",
            "Joined",
            "TokenEnded"
        ]
    );
}

#[test]
fn a_first_boot_changes_the_boot_config_twice_and_gets_its_event() {
    let site = Site::shared();
    site.apply(&boot_config("node", json!({})));
    let _daemons = site.start();
    site.wait_for_event_on(BOOT_CONFIG, "node", "PointerIssued");
    site.let_controller_catch_up();
    let config = site.get(BOOT_CONFIG, "node").unwrap();

    site.pointer("node").boot();
    site.wait_for_event_on(BOOT_CONFIG, "node", "Fetched");
    site.let_controller_catch_up();
    let since = config["metadata"]["resourceVersion"].as_str().unwrap();
    let watch = format!(
        "{}?watch=true&timeoutSeconds=1&fieldSelector=metadata.name=node&resourceVersion={since}",
        site.api().path(BOOT_CONFIG, &site.namespace)
    );
    let changes = site.api().request(&watch).send().text();
    assert_eq!(
        changes.matches(r#""type":"MODIFIED""#).count(),
        2,
        "{changes}"
    );
    assert_eq!(site.status_of("node")["phase"], "Fetched");
}

/// Machines stop at different steps. Two of them then go on.
#[test]
fn a_stalled_machine_is_marked_with_its_likely_cause_until_it_moves() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let _daemons = [
        site.secretgen().args(["--stall-after", "1s"]).start(),
        site.mcs().start(),
    ];
    let cases = [
        ("unlaunched", "NeverFetched", "has not launched"),
        ("silent", "NeverFetched", &*site.endpoint.url),
        ("no-pool", "NeverFetched", "PoolNotFound"),
        ("wrong-token", "NeverFetched", "WrongToken"),
        ("fetched", "NeverJoined", "console"),
    ];
    for (name, ..) in cases {
        let pool = if name == "no-pool" { "absent" } else { &pool };
        site.apply(&labelled(machine(name, pool), "kindling.dev/pool", pool));
        site.provider_pointer(name);
        if name != "unlaunched" {
            site.mark_launched(name);
        }
    }
    site.pointer("wrong-token").request().until_status(200);
    site.pointer("wrong-token")
        .request()
        .bearer("stale")
        .until_status(511);
    site.pointer("fetched").boot();
    let stalled = |name| condition(&site.get(BOOT_CONFIG, name).unwrap(), "Stalled").clone();
    for (name, reason, cause) in cases {
        eventually_ok(
            &format!("{name} to be {reason}, with {cause:?}"),
            || match stalled(name) {
                found
                    if found["reason"] == reason
                        && found["message"].to_string().contains(cause) =>
                {
                    Ok(())
                }
                found => Err(found),
            },
        );
        assert_eq!(
            site.wait_for_event_on(MACHINE, name, "Stalled")["type"],
            "Warning"
        );
    }
    assert_eq!(stalled(&pool), Value::Null);

    site.pointer("silent").boot();
    eventually_eq("the next stall", "NeverJoined", || {
        stalled("silent")["reason"].take()
    });
    site.mark_joined("fetched");
    eventually_eq("the stall to end", Value::Null, || stalled("fetched"));
}

/// The resourceVersion of every object that is there for the fleet's sake, Events among them.
fn versions(site: &Site) -> BTreeMap<String, Value> {
    let mut versions = BTreeMap::new();
    for kind in [MACHINE, BOOT_CONFIG, SECRET, Kind("v1", "Event")] {
        for object in site.api().list(kind, &site.namespace) {
            let metadata = &object["metadata"];
            if let Some(name) = metadata["name"]
                .as_str()
                .filter(|name| name.starts_with("node-"))
            {
                versions.insert(
                    format!("{} {name}", kind.1),
                    metadata["resourceVersion"].clone(),
                );
            }
        }
    }
    versions
}

/// Takes a refusal through the server's reports and the controller, behind whatever they had to write.
fn settled_versions(site: &Site) -> BTreeMap<String, Value> {
    let marker = site.let_controller_catch_up();
    site.pointer(&marker).request().until_status(503);
    site.wait_for_event_on(BOOT_CONFIG, &marker, "Refused");
    versions(site)
}

/// A fleet idles through a restart and a pool edit. Then its unapproved machines ask a thousand times.
#[test]
fn idling_pool_edits_and_repeated_refusals_cost_no_writes() {
    const FLEET: usize = 20;
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    site.apply(&boot_profile(
        "gate",
        json!({"selector": {}, "requireApproval": true}),
    ));
    site.apply(&boot_config(
        "node-approved",
        json!({"pool": pool, "approved": true}),
    ));
    let names = Vec::from_iter((0..FLEET).map(|index| format!("node-{index}")));
    for name in &names {
        site.apply(&machine(name, &pool));
    }
    // On a busy machine a Lease may lapse, and take an Event with it.
    let start_controller = || site.secretgen().arg("--leader-elect=false").start();
    let (mut controller, _server) = (start_controller(), site.mcs().start());
    let pointers = Vec::from_iter(names.iter().map(|name| site.provider_pointer(name)));
    for name in &names {
        site.wait_for_event_on(MACHINE, name, "PointerIssued");
    }
    site.wait_for_event_on(BOOT_CONFIG, "node-approved", "Approved");
    let idle = settled_versions(&site);
    assert!(idle.len() >= 4 * FLEET, "{idle:?}");

    controller.terminate();
    let _controller = start_controller();
    assert_eq!(
        settled_versions(&site),
        idle,
        "an idle fleet was written to"
    );

    let approved = site.pointer("node-approved").request();
    let before = approved.until_status(200).body;
    site.apply(&motd(&pool, "edited\n"));
    eventually("the edit to be served", || {
        (approved.until_status(200).body != before).then_some(())
    });
    assert_eq!(
        settled_versions(&site),
        idle,
        "a pool edit wrote to machines"
    );

    let ask = || {
        pointers
            .iter()
            .for_each(|pointer| assert_eq!(pointer.request().send().status, 503))
    };
    ask();
    for name in &names {
        site.wait_for_event_on(MACHINE, name, "Refused");
    }
    let refused = settled_versions(&site);
    assert_eq!(
        refused.len(),
        idle.len() + FLEET,
        "each machine should have one more Event"
    );
    (0..1000 / FLEET).for_each(|_| ask());
    assert_eq!(
        settled_versions(&site),
        refused,
        "repeated refusals were written"
    );
}
