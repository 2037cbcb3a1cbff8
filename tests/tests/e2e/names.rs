//! Names that collide, and names that are as long as Kubernetes allows.

use std::collections::BTreeSet;

use kindling_tests::Site;
use kindling_tests::kind::{BOOT_CONFIG, MACHINE, SECRET};
use kindling_tests::manifests::{machine, object};
use serde_json::json;

use crate::cluster::add_pool;

/// A Machine has the name of a pool, whose shared BootConfig has yet to be made.
#[test]
fn a_machine_named_like_a_pool_is_never_given_the_shared_secret() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let before = site.apply(&machine(&pool, &pool));
    let _daemons = site.start();
    site.wait_for_event_on(MACHINE, &pool, "NameConflict");
    site.wait_for_condition(&pool, "Ready", "True");
    site.let_controller_catch_up();
    assert_eq!(site.get(MACHINE, &pool), Some(before));
    assert_eq!(
        site.get(BOOT_CONFIG, &pool).unwrap()["spec"]["shared"],
        true
    );

    site.mark_joined(&pool);
    site.let_controller_catch_up();
    site.delete(MACHINE, &pool);
    site.let_controller_catch_up();
    assert_eq!(site.pointer(&pool).boot().read("/etc/motd"), "hello\n");
}

/// Names on both sides of the limits of labels and Secrets, in pairs that differ only in their last letter.
#[test]
fn long_names_get_secrets_and_events_of_their_own() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let names =
        [63, 64, 243, 244, 253].map(|length| ["a", "b"].map(|last| "n".repeat(length - 1) + last));
    let names = names.as_flattened();
    for name in names {
        site.apply(&machine(name, &pool));
    }
    let _daemons = site.start();
    let mut tokens = BTreeSet::new();
    for name in names {
        let pointer = site.provider_pointer(name);
        assert!(
            pointer.url.ends_with(&format!("/{name}")),
            "{}",
            pointer.url
        );
        pointer.request().until_status(200);
        site.wait_for_event_on(MACHINE, name, "PointerIssued");
        tokens.insert(pointer.token);
    }
    assert_eq!(tokens.len(), names.len());
    assert_eq!(
        site.provider_pointer(&names[9]).boot().read("/etc/motd"),
        "hello\n"
    );
}

/// Someone creates the Secret that waiting Machines name.
#[test]
fn a_secret_with_the_placeholders_name_is_reported_and_left_alone() {
    const PLACEHOLDER: &str = "kindling-per-machine";
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let _daemons = site.start();
    let before = site.apply(&object(
        SECRET,
        PLACEHOLDER,
        json!({"stringData": {"userData": "{}"}}),
    ));
    assert_eq!(
        site.wait_for_event_on(SECRET, PLACEHOLDER, "PlaceholderExists")["type"],
        "Warning"
    );

    site.apply(&machine("node", &pool));
    kindling_tests::eventually_eq("the Machine's own Secret", "node-user-data", || {
        site.get(MACHINE, "node").unwrap()["spec"]["providerSpec"]["value"]["userDataSecret"]["name"].take()
    });
    site.provider_pointer("node").request().until_status(200);
    assert_eq!(site.get(SECRET, PLACEHOLDER), Some(before));
}
