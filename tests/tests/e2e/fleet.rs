//! What holds across machines, and the settings that reach beyond time and network.

use kindling_tests::kind::BOOT_CONFIG;
use kindling_tests::manifests::{boot_config, boot_profile, labelled, static_network};
use kindling_tests::{Ca, Folder, Pointer, Run, Site, ignition_validate, kindling};
use serde_json::{Value, json};

fn with_address(name: &str, address: &str) -> Value {
    boot_config(name, json!({"network": static_network("eno1", address)}))
}

#[test]
fn of_two_machines_with_one_address_the_later_is_held_unless_it_has_booted() {
    let site = Site::shared();
    let _daemons = site.start();
    let [a, b, c] = [
        ("a", "192.0.2.10"),
        ("b", "192.0.2.10"),
        ("c", "192.0.2.12"),
    ]
    .map(|(name, address)| {
        site.apply(&with_address(name, address));
        site.pointer(name)
    });
    let held = b.request().until_status(503).text();
    assert!(
        held.contains(&format!("{}/a", site.namespace)) && held.contains("192.0.2.10"),
        "{held}"
    );
    assert_eq!(
        site.wait_for_condition("b", "ConfigValid", "False")["reason"],
        "DuplicateAddress"
    );
    a.request().until_status(200);

    c.boot();
    site.wait_for_condition("c", "Fetched", "True");
    site.apply(&with_address("a", "192.0.2.12"));
    a.request().until_status(503);
    b.request().until_status(200);
    c.request().expecting(200).unwrap();
    site.wait_for_condition("b", "ConfigValid", "True");

    site.delete(BOOT_CONFIG, "c");
    a.request().until_status(200);
    site.wait_for_condition("a", "ConfigValid", "True");
}

#[test]
fn check_finds_a_repeated_hostname_mac_or_address_within_a_namespace() {
    let nic = |mac| json!({"network": {"interfaces": [{"name": "e", "macAddress": mac}], "nmstate": {"interfaces": [{"name": "e"}]}}});
    let ipv6 = |ip| json!({"network": {"nmstate": {"interfaces": [{"name": "e", "ipv6": {"address": [{"ip": ip, "prefix-length": 64}]}}]}}});
    for (first, second, field) in [
        (
            json!({"hostname": "w.example.com"}),
            json!({"hostname": "W.example.com"}),
            "spec.hostname",
        ),
        (
            nic("52:54:00:aa:bb:cc"),
            nic("52:54:00:AA:BB:CC"),
            "spec.network.interfaces[0].macAddress",
        ),
        (
            ipv6("2001:db8::1"),
            ipv6("2001:DB8:0::1"),
            "ipv6.address[0].ip",
        ),
    ] {
        let folder = Folder::empty();
        let check = || kindling().arg("check").arg(&folder.manifests).run();
        folder.apply(&boot_config("a", first));
        let mut second = boot_config("b", second);
        folder.apply(&second);
        let outcome = check();
        assert_eq!(outcome.code, Some(1));
        assert!(
            outcome.stdout.contains(field) && outcome.stdout.contains("default/b and default/a"),
            "{}",
            outcome.stdout
        );
        second["metadata"]["namespace"] = "other".into();
        folder.apply(&second);
        check().success();
    }
}

#[test]
fn a_machine_waits_until_its_required_profile_exists_and_applies() {
    let folder = Folder::empty();
    let config = boot_config("a", json!({"requiredProfiles": ["site"]}));
    folder.apply(&config);
    let _server = folder.start();
    let request = folder.pointer("default", "a").request();
    assert!(
        request
            .until_status(503)
            .text()
            .contains("there is no BootProfile")
    );
    folder.apply(&boot_profile(
        "site",
        json!({"selector": {"matchLabels": {"site": "x"}}, "hostname": "named"}),
    ));
    kindling_tests::eventually("the other reason", || {
        request
            .send()
            .text()
            .contains("does not select")
            .then_some(())
    });
    folder.apply(&labelled(config, "site", "x"));
    assert!(request.until_status(200).text().contains("named"));
}

#[test]
fn a_token_whose_lifetime_may_be_in_a_missing_profile_gets_503_and_does_not_expire() {
    let folder = Folder::empty();
    let profile = |name, lifetime| {
        let token = json!({"expiresAfterIssue": lifetime});
        boot_profile(name, json!({"selector": {}, "token": token}))
    };
    folder.apply(&profile("all", "1s"));
    folder.apply(&boot_config("a", json!({"requiredProfiles": ["site"]})));
    let _server = folder.start();
    let request = folder.pointer("default", "a").request();
    // The second token is the younger, so its end shows that the short lifetime has passed for the first too.
    folder.apply(&boot_config("b", json!({})));
    folder.pointer("default", "b").request().until_status(511);
    request.until_status(503);

    folder.apply(&profile("site", "1d"));
    request.until_status(200);
}

#[test]
fn proxy_trust_and_kernel_arguments_reach_the_pointer_and_the_host() {
    let (folder, ca) = (Folder::empty(), Ca::generate());
    // Go never sends a request for loopback to a proxy, so nothing is sent to this one.
    let proxy = json!({"httpsProxy": "https://127.0.0.1:9", "noProxy": [".example.com"]});
    folder.apply(&boot_profile(
        "site",
        json!({"selector": {}, "proxy": proxy, "trustBundle": ca.pem.cert}),
    ));
    folder.apply(&boot_config("a", json!({})));
    folder.apply(&boot_config(
        "b",
        json!({"kernelArguments": ["nosmt console=ttyS0", "nosmt"]}),
    ));
    folder.apply(&boot_config(
        "old",
        json!({"pointer": {"ignitionVersion": "3.0.0"}}),
    ));
    let _server = folder.start();
    let print = |name| {
        kindling()
            .args(["pointer", name, "--state"])
            .arg(&folder.state)
            .run()
    };

    let pointer = Pointer::parse(&print("a").success());
    ignition_validate(pointer.text.as_bytes()).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&pointer.text).unwrap()["ignition"]["proxy"],
        proxy
    );
    let root = pointer.boot();
    assert_eq!(
        root.read("/etc/pki/ca-trust/source/anchors/kindling.crt"),
        ca.pem.cert
    );
    assert!(
        root.read("/etc/profile.d/kindling-proxy.sh")
            .contains("export HTTPS_PROXY='https://127.0.0.1:9'")
    );

    let served = folder
        .pointer("default", "b")
        .request()
        .until_status(200)
        .json();
    assert_eq!(
        served["kernelArguments"]["shouldExist"],
        json!(["nosmt", "console=ttyS0"])
    );
    let refused = print("old");
    assert!(
        refused.code == Some(1) && refused.stderr.contains("3.1.0"),
        "{}",
        refused.stderr
    );
}
