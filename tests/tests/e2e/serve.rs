//! `kindling serve`: the same job over a folder, with no cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use kindling_tests::manifests::{boot_config, tls_secret, to_yaml};
use kindling_tests::{Ca, Folder, Pointer, eventually_eq, write_file};
use serde_json::json;

use crate::scenario::{self, HOSTS, broken_machine_config, motd, rewritten};

fn lab() -> Folder {
    let folder = Folder::empty();
    for object in scenario::objects("worker") {
        folder.apply(&object);
    }
    folder
}

#[test]
fn machines_boot_with_their_own_files_before_and_after_a_change_of_ca() {
    let folder = lab();
    let mut server = folder.start();
    let pointers = HOSTS.map(|host| folder.pointer("default", host.name));
    for (host, pointer) in HOSTS.iter().zip(&pointers) {
        host.assert_booted(&pointer.boot());
        assert_eq!(
            &Pointer::from_secret(&folder.secret("default", &format!("{}-user-data", host.name))),
            pointer
        );
    }
    assert_eq!(
        fs::metadata(&folder.state).unwrap().permissions().mode() & 0o777,
        0o700
    );

    let ca = Ca::generate();
    let mut secret = folder.secret("kindling-system", "kindling-ca");
    for key in ["tls.crt", "tls.key"] {
        secret["data"][key] = tls_secret("kindling-ca", &ca.pem)["data"][key].take();
    }
    write_file(
        folder.secret_path("kindling-system", "kindling-ca"),
        to_yaml(&secret),
    );
    for (host, old) in HOSTS.iter().zip(&pointers) {
        host.assert_booted(&rewritten(old, &ca, || folder.pointer("default", host.name)).boot());
    }
    assert!(server.is_running());
}

#[test]
fn edits_to_the_folder_are_served_without_a_restart() {
    let folder = lab();
    let _server = folder.start();
    let pointer = folder.pointer("default", "node-0");
    pointer.request().until_status(200);

    // Of the same length as before, so that the size of the file does not give the edit away.
    folder.apply(&motd("worker", "howdy\n"));
    eventually_eq("the edit to be served", "howdy\n", || {
        pointer.boot().read("/etc/motd")
    });

    let broken = folder.apply(&broken_machine_config("worker"));
    let body = pointer.request().until_status(503).text();
    assert!(body.contains("50-broken-worker"), "{body}");
    fs::remove_file(broken).unwrap();
    pointer.request().until_status(200);

    let manifest = folder.apply(&boot_config("added", json!({"hostname": "added"})));
    let added = folder.pointer("default", "added");
    assert_eq!(added.boot().read("/etc/hostname").trim_end(), "added");
    fs::remove_file(manifest).unwrap();
    added.request().until_status(511);
}

#[test]
fn a_restart_keeps_the_ca_and_the_tokens() {
    let folder = lab();
    let mut server = folder.start();
    let (ca, pointers) = (
        folder.ca(),
        HOSTS.map(|host| folder.pointer("default", host.name)),
    );
    server.terminate().success();

    let _server = folder.start();
    for (host, pointer) in HOSTS.iter().zip(&pointers) {
        host.assert_booted(&pointer.boot());
        assert_eq!(&folder.pointer("default", host.name), pointer);
    }
    assert_eq!(folder.ca(), ca);
}

#[test]
fn says_where_it_serves_and_where_the_pointers_are() {
    let folder = lab();
    let mut server = folder.start();
    for text in [
        &*folder.endpoint.url,
        &*folder.state.join("pointers").to_string_lossy(),
        "node-0",
    ] {
        server.wait_for_log(text);
    }
    let token = folder.pointer("default", "node-0").token;
    assert!(!server.log().contains(&token), "a token was printed");
}
