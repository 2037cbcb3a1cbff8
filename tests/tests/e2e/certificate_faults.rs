//! The serving certificate and the CA under edited token states, wrong clocks, many rotations and an outside CA.

use std::path::PathBuf;
use std::process::Command;

use kindling_tests::kind::{BOOT_CONFIG, SECRET};
use kindling_tests::manifests::{boot_config, tls_secret};
use kindling_tests::{
    Boot, Ca, Folder, Pointer, Run, Site, eventually, eventually_eq, kindling, program,
};
use serde_json::{Value, json};

use crate::certificates::{certificate_condition, outside_flags, publish_bundle};
use crate::rotation::{
    add_host, assert_boots, on_cluster, on_system, pointer_with, rotate, serving_chain,
};

const TOKEN_STATE: &str = "kindling.dev/token-state";

/// A controller with no pool namespace, so that other tests' pools give it no shared tokens that hold old CAs.
fn controller(site: &Site) -> Command {
    let mut command = kindling();
    command
        .args(["secretgen", "--url", &site.endpoint.url])
        .args(["--system-namespace", &site.system_namespace])
        .args(["--watch-namespace", &site.namespace])
        .args(["--leader-elect=false", "--keep-links=0s", "--kubeconfig"])
        .arg(&site.cluster.kubeconfig);
    command
}

fn token_state(site: &Site, name: &str) -> Value {
    let config = site.get(BOOT_CONFIG, name).unwrap();
    serde_json::from_str(
        config["metadata"]["annotations"][TOKEN_STATE]
            .as_str()
            .unwrap(),
    )
    .unwrap()
}

fn edit_token_state(site: &Site, name: &str, field: &str, value: Value) {
    let mut state = token_state(site, name);
    state[field] = value;
    let patch = json!({"metadata": {"annotations": {TOKEN_STATE: state.to_string()}}});
    site.patch(BOOT_CONFIG, name, &patch);
}

/// Returns once the controller has planned the certificates with every earlier edit in view.
///
/// It spoils the published bundle, which the controller puts right only after the serving certificate.
fn let_the_certificates_settle(site: &Site, marker: &str) {
    add_host(site, marker);
    let ca = site.ca();
    let patch = json!({"data": {"ca-bundle.crt": format!("{}\n", ca.as_ref().unwrap())}});
    site.api().patch(
        kindling_tests::kind::CONFIG_MAP,
        &site.system_namespace,
        "kindling-ca",
        &patch,
    );
    eventually_eq("the bundle to be put back", ca, || site.ca());
}

#[test]
fn names_in_a_token_state_never_reach_the_certificate() {
    let site = Site::shared();
    let _daemons = site.start();
    let pointer = add_host(&site, "node");
    add_host(&site, "tenant");
    let chain = serving_chain(&site);

    let many = Vec::from_iter((0..4000).map(|index| format!("host-{index}.example.com")));
    for (marker, hosts) in [
        ("a", json!(["2001:0db8::1", "api.example.com"])),
        ("b", json!(many)),
    ] {
        edit_token_state(&site, "tenant", "hosts", hosts);
        edit_token_state(&site, "tenant", "epoch", json!(i64::MAX));
        let_the_certificates_settle(&site, marker);
        assert!(
            serving_chain(&site) == chain,
            "the certificate was issued again"
        );
    }
    assert_boots(&pointer, "node");
}

#[test]
fn a_token_state_that_goes_back_and_forth_changes_the_chain_once() {
    let site = Site::shared();
    let _secretgen = controller(&site).start();
    add_host(&site, "tenant");
    let old = token_state(&site, "tenant")["ca"].clone();
    rotate(&site, &[]);
    let length = || serving_chain(&site).matches("BEGIN CERTIFICATE").count();
    edit_token_state(&site, "tenant", "ca", json!("none"));
    eventually_eq("the cross-signed certificate to go", 1, length);

    // A rearm looks just like this, so the first time it must be heeded.
    edit_token_state(&site, "tenant", "ca", old);
    eventually_eq("it to come back", 2, length);
    let chain = serving_chain(&site);
    edit_token_state(&site, "tenant", "ca", json!("none"));
    let_the_certificates_settle(&site, "marker");
    assert!(serving_chain(&site) == chain, "the chain changed again");
}

/// The record of hosts is missing, as release 0.1.0 leaves it. Later the serving Secret is deleted.
#[test]
fn an_old_name_survives_an_upgrade_and_a_deleted_certificate() {
    let mut site = Site::shared();
    let _mcs = site.mcs().start();
    let secretgen = controller(&site).start();
    let old = add_host(&site, "node");
    drop(secretgen);
    let unrecorded = json!({"metadata": {"annotations": null}});
    site.api()
        .patch(SECRET, &site.system_namespace, "kindling-ca", &unrecorded);

    site.endpoint.url = site.endpoint.url.replace("127.0.0.1", "localhost");
    let _secretgen = controller(&site).start();
    let new = add_host(&site, "later");
    new.request().until_status(200);
    assert_eq!(old.request().send().status, 200);

    site.api()
        .delete(SECRET, &site.system_namespace, "kindling-serving");
    serving_chain(&site);
    rotate(&site, &[]);
    site.pointer("later").request().until_status(200);
    assert_boots(&old, "node");
}

/// Makes the command's clock wrong by an offset such as `+8y`.
pub fn with_clock(mut command: Command, offset: &str) -> Command {
    // The program would preload its library from a fixed path, which an unpacked copy does not have.
    let program = program("faketime");
    let base = program.ancestors().nth(2).unwrap();
    let library = format!(
        "lib/{}-linux-gnu/faketime/libfaketimeMT.so.1",
        std::env::consts::ARCH
    );
    let places: [PathBuf; 2] = [base.join("debian/faketime-0.9/usr"), base.into()];
    let library = places
        .map(|place| place.join(&library))
        .into_iter()
        .find(|path| path.is_file());
    command
        .env("LD_PRELOAD", library.expect("libfaketime beside faketime"))
        .env("FAKETIME", offset)
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    command
}

/// The clock is ahead by enough to renew the CA, and then by enough for it to seem expired.
#[test]
fn pointers_boot_again_after_a_start_with_the_clock_years_ahead() {
    let folder = Folder::empty();
    let spec = json!({"hostname": "node", "token": {"expiresAfterIssue": "7d", "expiresAfterFetch": "7d"}});
    folder.apply(&boot_config("node", spec));
    let mut server = folder.start();
    let mut pointers = vec![("node", folder.pointer("default", "node"))];

    for (name, offset) in [("eight", "+8y"), ("thirty", "+30y")] {
        server.terminate().success();
        let ca = folder.ca();
        let mut wrong = with_clock(folder.serve(), offset).start();
        wrong.wait_until("a new CA", || {
            folder
                .ca()
                .filter(|new| Some(new) != ca.as_ref())
                .ok_or("it is the old one")
        });
        folder.apply(&boot_config(name, json!({"hostname": name})));
        pointers.push((name, folder.pointer("default", name)));
        eventually("the token to end", || {
            let secret = folder.secret("default", "node-user-data");
            secret["metadata"]["annotations"]
                .get("kindling.dev/token-ended")
                .cloned()
        });
        wrong.terminate().success();

        server = folder.start();
        for (name, pointer) in &pointers {
            assert_boots(pointer, name);
        }
    }
}

#[test]
fn a_rotation_by_a_clock_that_is_years_behind_strands_no_pointer() {
    let folder = Folder::empty();
    folder.apply(&boot_config("node", json!({"hostname": "node"})));
    let mut server = folder.start();
    let pointer = folder.pointer("default", "node");
    server.terminate().success();

    let mut rotate = kindling();
    rotate.args(["rotate-ca", "--state"]).arg(&folder.state);
    with_clock(rotate, "-20y").run().success();
    let _server = folder.start();
    assert_boots(&pointer, "node");
}

#[test]
fn the_rotation_that_would_strand_a_pointer_is_refused() {
    let site = Site::shared();
    let _daemons = [controller(&site).start(), site.mcs().start()];
    let first = add_host(&site, "node");
    let mut ca = String::new();
    for _ in 0..99 {
        ca = rotate(&site, &["--wait=false"]);
    }
    let newest = pointer_with(&ca, || site.pointer("node"));
    newest.request().until_status(200);
    assert_boots(&first, "node");
    certificate_condition(&site, "Verified");

    let refused = on_system(&site, "rotate-ca").run();
    assert_eq!(refused.code, Some(1), "{refused:?}");
    assert!(refused.stderr.contains("replace-token"), "{refused:?}");
    assert_eq!(site.ca(), Some(ca));

    // A token that ends and is rearmed later gets past the refusal, so its status must tell.
    edit_token_state(&site, "node", "ended", json!("Expired"));
    let ca = rotate(&site, &[]);
    on_cluster(&site, &["rearm", &format!("{}/node", site.namespace)])
        .run()
        .success();
    certificate_condition(&site, "StaleCA");
    assert_boots(&pointer_with(&ca, || site.pointer("node")), "node");
    assert_refused_by_ignition(&first, "unknown authority");
}

#[track_caller]
fn assert_refused_by_ignition(pointer: &Pointer, why: &str) {
    Boot::start(&pointer.text).fetch.wait_for_log(why);
}

/// rustls takes a root whatever its dates, while Go does not.
#[test]
fn a_ca_outside_its_validity_is_never_reported_as_verified() {
    let site = Site::shared();
    let (bystander, early) = (Ca::generate(), Ca::valid(5..15));
    publish_bundle(&site, &[&*bystander.pem.cert, &early.pem.cert].concat());
    site.api().apply(
        &site.system_namespace,
        &tls_secret("outside", &early.issue(&["127.0.0.1"])),
    );
    let flags = outside_flags(&site);
    let _daemons = [
        site.secretgen().args(&flags).start(),
        site.mcs().arg(&flags[1]).start(),
    ];

    assert_refused_by_ignition(&add_host(&site, "node"), "not yet valid");
    assert_eq!(
        certificate_condition(&site, "CertificateExpired")["status"],
        "False"
    );
}

/// The installation moves from its own CA to an outside one, and back.
#[test]
fn the_commands_know_when_an_outside_ca_is_in_use() {
    let site = Site::shared();
    let secretgen = controller(&site).start();
    let old = add_host(&site, "node");
    let own = token_state(&site, "node")["ca"].clone();
    drop(secretgen);
    let ca = Ca::generate();
    publish_bundle(&site, &ca.pem.cert);
    site.api().apply(
        &site.system_namespace,
        &tls_secret("outside", &ca.issue(&["127.0.0.1"])),
    );
    let secretgen = controller(&site).args(outside_flags(&site)).start();
    certificate_condition(&site, "StaleCA");
    let new = add_host(&site, "new");
    let outside = token_state(&site, "new")["ca"].clone();

    let stored = || {
        site.api()
            .get(SECRET, &site.system_namespace, "kindling-ca")
    };
    let before = stored();
    let refused = on_system(&site, "rotate-ca").arg("--compromised").run();
    assert_eq!(refused.code, Some(1), "{refused:?}");
    assert!(
        refused.stderr.contains("outside CA") && refused.stderr.contains("replace-token"),
        "{refused:?}"
    );
    assert!(stored() == before, "the request was recorded");

    let json_of = |command: &mut Command| -> Value {
        serde_json::from_str(&command.args(["-o", "json"]).run().success()).unwrap()
    };
    let listing = json_of(&mut on_system(&site, "ca"));
    let state_of = |sha256: &Value| {
        let mut authorities = listing["authorities"].as_array().unwrap().iter();
        authorities.find(|it| it["sha256"] == *sha256).unwrap()["state"].clone()
    };
    assert_eq!([state_of(&outside), state_of(&own)], ["current", "other"]);
    let [node, fresh] = ["node", "new"].map(|name| json!(format!("{}/{name}", site.namespace)));
    let stranded = listing["stranded"].as_array().unwrap();
    assert!(
        stranded.contains(&node) && !stranded.contains(&fresh),
        "{listing}"
    );
    let fleet = json_of(&mut on_cluster(&site, &["inspect", "-n", &site.namespace]));
    assert_eq!(fleet["ca"], json!([outside.as_str().unwrap()[..12]]));
    assert_eq!(fleet["troubled"], json!({"StaleCA": [node]}));

    drop(secretgen);
    let _secretgen = controller(&site).start();
    assert_eq!(
        pointer_with(&old.ca, || site.pointer("new")).token,
        new.token
    );
    certificate_condition(&site, "Verified");
    assert_eq!(site.pointer("node").token, old.token);
    rotate(&site, &[]);
}
