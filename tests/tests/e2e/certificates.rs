//! Certificates: renewal, names, wrong clocks, and those that someone else issues.

use std::time::Duration;

use kindling_tests::kind::{BOOT_CONFIG, CONFIG_MAP, SECRET};
use kindling_tests::manifests::{boot_config, object, tls_secret};
use kindling_tests::{
    Ca, Run, Site, condition, eventually, eventually_eq, eventually_ok, scratch, secret_text,
    write_file,
};
use serde_json::{Value, json};

use crate::rotation::{add_host, assert_boots, controller, on_system, rotate, serving_chain};
use crate::scenario::rewritten;

/// Waits for CertificateValid to have this reason on BootConfig `node`, and returns the condition.
#[track_caller]
pub fn certificate_condition(site: &Site, reason: &str) -> Value {
    eventually_ok(&format!("CertificateValid to say {reason}"), || {
        let config = site.get(BOOT_CONFIG, "node").unwrap_or_default();
        let found = condition(&config, "CertificateValid");
        (found["reason"] == reason)
            .then(|| found.clone())
            .ok_or_else(|| found.to_string())
    })
}

pub fn publish_bundle(site: &Site, pem: &str) {
    site.api().apply(
        &site.system_namespace,
        &object(CONFIG_MAP, "outside", json!({"data": {"ca.crt": pem}})),
    );
}

pub fn outside_flags(site: &Site) -> [String; 2] {
    let namespace = &site.system_namespace;
    [
        format!("--ca-from=configmap/{namespace}/outside/ca.crt"),
        format!("--tls-secret={namespace}/outside"),
    ]
}

#[test]
fn follows_an_outside_ca_and_replaced_certificate_files_without_a_restart() {
    let site = Site::shared();
    let folder = scratch();
    let [cert, key] = ["tls.crt", "tls.key"].map(|name| folder.path().join(name));
    let publish = |ca: &Ca| {
        let serving = ca.issue(&["127.0.0.1"]);
        write_file(&cert, serving.cert);
        write_file(&key, serving.key);
        let bundle = object(
            CONFIG_MAP,
            "outside",
            json!({"data": {"ca.crt": ca.pem.cert}}),
        );
        site.api().apply(&site.system_namespace, &bundle);
    };
    let [first, second] = [Ca::generate(), Ca::generate()];
    publish(&first);
    site.apply(&boot_config("node", json!({"hostname": "node"})));
    let source = format!("configmap/{}/outside/ca.crt", site.system_namespace);
    let _secretgen = site.secretgen().args(["--ca-from", &source]).start();
    let _mcs = site
        .mcs()
        .arg("--cert")
        .arg(&cert)
        .arg("--key")
        .arg(&key)
        .start();

    let old = site.pointer("node");
    assert!(old.trusts(&first.pem.cert));
    assert_eq!(old.boot().read("/etc/hostname").trim_end(), "node");

    publish(&second);
    let new = rewritten(&old, &second, || site.pointer("node"));
    assert_eq!(new.boot().read("/etc/hostname").trim_end(), "node");
    assert!(
        old.request().try_send().is_err(),
        "the old certificate is still served"
    );
}

#[test]
fn the_server_follows_the_secret_that_it_is_given() {
    let site = Site::shared();
    let secret = format!("{}/outside", site.system_namespace);
    let mut mcs = site.mcs().args(["--tls-secret", &secret]).start();
    for ca in [Ca::generate(), Ca::generate()] {
        site.api().apply(
            &site.system_namespace,
            &tls_secret("outside", &ca.issue(&["127.0.0.1"])),
        );
        site.endpoint
            .wait_ready(&mut mcs, || Some(ca.pem.cert.clone()));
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

/// An outside CA goes wrong in each way in turn: no bundle, no name, another issuer, an expired certificate.
#[test]
fn a_condition_says_why_machines_would_refuse_an_outside_certificate() {
    let site = Site::shared();
    let serve = |pem| {
        site.api()
            .apply(&site.system_namespace, &tls_secret("outside", &pem))
    };
    let ca = Ca::generate();
    site.apply(&boot_config("node", json!({})));
    let _secretgen = site.secretgen().args(outside_flags(&site)).start();
    assert_eq!(
        certificate_condition(&site, "CANotFound")["status"],
        "False"
    );
    assert_eq!(site.get(SECRET, "node-user-data"), None);

    publish_bundle(&site, &ca.pem.cert);
    serve(ca.issue(&["api-int.example.com", "localhost"]));
    let missing = certificate_condition(&site, "NameMissing");
    assert_eq!(missing["status"], "False");
    assert!(
        missing["message"].as_str().unwrap().contains("127.0.0.1"),
        "{missing}"
    );

    serve(Ca::generate().issue(&["127.0.0.1"]));
    assert_eq!(
        certificate_condition(&site, "CertificateUntrusted")["status"],
        "False"
    );
    serve(ca.issue_valid(&["127.0.0.1"], -3..-1));
    assert_eq!(
        certificate_condition(&site, "CertificateExpired")["status"],
        "False"
    );
    serve(ca.issue(&["127.0.0.1"]));
    assert_eq!(certificate_condition(&site, "Verified")["status"], "True");

    // The CA is its owner's to rotate.
    let refused = on_system(&site, "rotate-ca").run();
    assert_eq!(refused.code, Some(1), "{refused:?}");
    assert!(refused.stderr.contains("outside CA"), "{refused:?}");
    assert_eq!(
        site.api()
            .get(SECRET, &site.system_namespace, "kindling-ca"),
        None
    );
}

/// Ignition before 2.4 reads only the first certificate of an entry, and refuses an entry given twice.
#[test]
fn pointers_of_old_specs_have_one_entry_for_each_certificate() {
    let site = Site::shared();
    let [first, second] = [Ca::generate(), Ca::generate()];
    publish_bundle(
        &site,
        &[&*first.pem.cert, &second.pem.cert, &first.pem.cert].concat(),
    );
    site.api().apply(
        &site.system_namespace,
        &tls_secret("outside", &second.issue(&["127.0.0.1"])),
    );
    let flags = outside_flags(&site);
    let _daemons = [
        site.secretgen().args(&flags).start(),
        site.mcs().arg(&flags[1]).start(),
    ];

    for (name, spec) in [("two", "2.2.0"), ("three", "3.0.0")] {
        site.apply(&boot_config(
            name,
            json!({"hostname": name, "pointer": {"ignitionVersion": spec}}),
        ));
        let pointer = site.pointer(name);
        let config: Value = serde_json::from_str(&pointer.text).unwrap();
        assert_eq!(config["ignition"]["version"], spec);
        let entries = config["ignition"]["security"]["tls"]["certificateAuthorities"]
            .as_array()
            .unwrap();
        assert_eq!(
            (
                entries.len(),
                pointer.ca.matches("BEGIN CERTIFICATE").count()
            ),
            (2, 2),
            "{spec}"
        );
        assert!(pointer.trusts(&first.pem.cert) && pointer.trusts(&second.pem.cert));
        pointer.request().until_status(200);
    }
    assert_boots(&site.pointer("three"), "three");
}

/// A host is 20 hours slow. It meets a CA made a moment ago, and then a cross-signed one.
#[test]
fn a_host_with_a_slow_clock_verifies_a_new_ca_and_a_new_link() {
    let site = Site::shared();
    let _daemons = site.start();
    let day = Duration::from_secs(20 * 3600);
    let old = add_host(&site, "node");
    old.request().with_slow_clock(day).until_status(200);

    let ca = rotate(&site, &[]);
    old.request()
        .trusting(&ca)
        .with_slow_clock(day)
        .until_status(200);
    assert_eq!(old.request().with_slow_clock(day).send().status, 200);
    // The clock does count.
    let error = old
        .request()
        .with_slow_clock(day * 1000)
        .try_send()
        .expect_err("a failed handshake");
    assert!(error.to_string().contains("not valid yet"), "{error}");
}

/// The controller finds a CA, and later a serving certificate, with less than a third of its life left.
#[test]
fn aged_certificates_are_renewed_while_they_are_still_valid() {
    let site = Site::shared();
    let aged = Ca::valid(-10..2);
    site.api().apply(
        &site.system_namespace,
        &tls_secret("kindling-ca", &aged.pem),
    );
    let _daemons = site.start();
    let pointer = add_host(&site, "node");
    assert!(!pointer.trusts(&aged.pem.cert));
    pointer.request().until_status(200);
    assert_eq!(
        pointer.request().trusting(&aged.pem.cert).send().status,
        200
    );

    let young = Ca::generate();
    let put = |name, pem| {
        site.api().patch(
            SECRET,
            &site.system_namespace,
            name,
            &json!({"data": tls_secret(name, pem)["data"]}),
        )
    };
    put("kindling-ca", &young.pem);
    let pointer = rewritten(&pointer, &young, || site.pointer("node"));
    let leaf = young.issue_valid(&["127.0.0.1"], -10..2);
    let planted = secret_text(&put("kindling-serving", &leaf), "tls.crt");
    eventually("a new serving certificate", || {
        (serving_chain(&site) != planted).then_some(())
    });
    assert_boots(&pointer, "node");
}

/// Nothing changes but the time. The serving certificate comes due, and under a second controller the CA.
#[test]
fn certificates_are_renewed_by_the_clock_with_no_restart() {
    let site = Site::shared();
    let _daemons = [
        controller(&site).args(["--cert-lifetime", "3s"]).start(),
        site.mcs().start(),
    ];
    let pointer = add_host(&site, "node");
    for _ in 0..2 {
        let chain = serving_chain(&site);
        eventually("a new serving certificate", || {
            (serving_chain(&site) != chain).then_some(())
        });
    }
    pointer.request().until_status(200);
    assert_eq!(site.pointer("node"), pointer);

    let site = Site::shared();
    let _daemons = [
        controller(&site).args(["--ca-lifetime", "6s"]).start(),
        site.mcs().start(),
    ];
    let first = add_host(&site, "node");
    eventually_ok("a pointer with a renewed CA to be served", || {
        match site.pointer("node") {
            pointer if pointer.ca == first.ca => Err("it has the first CA".into()),
            pointer => pointer.request().expecting(200),
        }
    });
    assert_eq!(site.pointer("node").token, first.token);
}

/// `--url` changes after a machine was launched. Later that machine's token ends.
#[test]
fn the_old_name_stays_in_the_certificate_while_a_live_pointer_uses_it() {
    let site = Site::shared();
    let _mcs = site.mcs().start();
    let secretgen = controller(&site).start();
    let old = add_host(&site, "node");
    drop(secretgen);

    let mut site = site;
    let old_endpoint = site.endpoint.clone();
    site.endpoint.url = site.endpoint.url.replace("127.0.0.1", "localhost");
    let _secretgen = controller(&site).start();
    eventually_eq(
        "the new URL",
        old.url.replace("127.0.0.1", "localhost"),
        || site.pointer("node").url,
    );
    let new = site.pointer("node");
    assert_eq!(new.token, old.token);
    new.request().until_status(200);
    assert_boots(&old, "node");

    site.patch(
        BOOT_CONFIG,
        "node",
        &json!({"spec": {"token": {"expiresAfterIssue": "1s"}}}),
    );
    let error = eventually("the old name to go", || {
        old_endpoint.request("/healthz", &old.ca).try_send().err()
    });
    assert!(error.to_string().contains("not valid for name"), "{error}");
    add_host(&site, "later").request().until_status(200);
}
