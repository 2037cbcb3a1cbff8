//! Certificates that someone else issues.

use kindling_tests::kind::CONFIG_MAP;
use kindling_tests::manifests::{boot_config, object, tls_secret};
use kindling_tests::{Ca, Run, Site, scratch, write_file};
use serde_json::json;

use crate::scenario::rewritten;

#[test]
fn follows_an_outside_ca_and_replaced_certificate_files_without_a_restart() {
    let site = Site::shared();
    let folder = scratch();
    let [cert, key] = ["tls.crt", "tls.key"].map(|name| folder.path().join(name));
    let publish = |ca: &Ca| {
        let serving = ca.issue(&["127.0.0.1"]);
        write_file(&cert, serving.cert);
        write_file(&key, serving.key);
        let bundle = object(CONFIG_MAP, "outside", json!({"data": {"ca.crt": ca.pem.cert}}));
        site.api().apply(&site.system_namespace, &bundle);
    };
    let [first, second] = [Ca::generate(), Ca::generate()];
    publish(&first);
    site.apply(&boot_config("node", json!({"hostname": "node"})));
    let source = format!("configmap/{}/outside/ca.crt", site.system_namespace);
    let _secretgen = site.secretgen().args(["--ca-from", &source]).start();
    let _mcs = site.mcs().arg("--cert").arg(&cert).arg("--key").arg(&key).start();

    let old = site.pointer("node");
    assert!(old.trusts(&first.pem.cert));
    assert_eq!(old.boot().read("/etc/hostname").trim_end(), "node");

    publish(&second);
    let new = rewritten(&old, &second, || site.pointer("node"));
    assert_eq!(new.boot().read("/etc/hostname").trim_end(), "node");
    assert!(old.request().try_send().is_err(), "the old certificate is still served");
}

#[test]
fn the_server_follows_the_secret_that_it_is_given() {
    let site = Site::shared();
    let secret = format!("{}/outside", site.system_namespace);
    let mut mcs = site.mcs().args(["--tls-secret", &secret]).start();
    for ca in [Ca::generate(), Ca::generate()] {
        site.api().apply(&site.system_namespace, &tls_secret("outside", &ca.issue(&["127.0.0.1"])));
        site.endpoint.wait_ready(&mut mcs, || Some(ca.pem.cert.clone()));
    }
}

#[test]
fn restarted_daemons_keep_the_ca_and_the_tokens() {
    let site = Site::shared();
    site.apply(&boot_config("node", json!({"hostname": "node"})));
    let daemons = site.start();
    let pointer = site.pointer("node");
    for mut daemon in daemons {
        daemon.terminate().success();
    }

    let _daemons = site.start();
    site.apply(&boot_config("later", json!({})));
    assert_eq!(site.pointer("later").ca, pointer.ca);
    assert_eq!(site.pointer("node"), pointer);
    assert_eq!(pointer.boot().read("/etc/hostname").trim_end(), "node");
}
