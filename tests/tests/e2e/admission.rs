//! What the API server refuses by the CRDs alone, and that the renderer agrees with it.

use kindling_tests::kind::Kind;
use kindling_tests::manifests::{boot_config, boot_profile, object};
use kindling_tests::{Ca, Run, Site, kindling};
use serde_json::{Value, json};

fn check_passes(object: &Value) -> bool {
    kindling()
        .args(["check", "-"])
        .start_with_input(object.to_string().as_bytes())
        .wait()
        .code
        == Some(0)
}

fn template(spec: &Value) -> Value {
    let kind = Kind("kindling.dev/v1alpha1", "BootConfigTemplate");
    object(kind, "t", json!({"spec": {"template": {"spec": spec}}}))
}

fn profile(spec: &Value) -> Value {
    let mut profile = boot_profile("p", spec.clone());
    profile["spec"]["selector"] = json!({});
    profile
}

#[test]
fn a_mistake_is_refused_at_apply_with_its_field_and_hint() {
    let site = Site::shared();
    let refused = |object: &Value, field: &str, hint: &str| {
        let refusal = site
            .api()
            .try_apply(&site.namespace, object)
            .expect_err(&object.to_string());
        assert!(
            refusal.contains(field) && refusal.contains(hint),
            "{refusal}"
        );
    };
    let key = Ca::generate().pem.key;
    let nic = json!({"interfaces": [{"name": "eno1", "macAddress": "5254.00aa.bbcc"}]});
    for (spec, field, hint) in [
        (
            json!({"hostname": "worker_0"}),
            "spec.hostname",
            "letters, digits",
        ),
        (
            json!({"hostname": format!("{0}.{0}", "a".repeat(32))}),
            "spec.hostname",
            "at most 64",
        ),
        (
            json!({"time": {"servers": ["a", "ntp.example.com:123"]}}),
            "spec.time.servers[1]",
            "no port",
        ),
        (
            json!({"time": {"pools": ["pool.example.com iburst"]}}),
            "spec.time.pools[0]",
            "options",
        ),
        (
            json!({"network": nic}),
            "spec.network.interfaces[0].macAddress",
            "six pairs",
        ),
        (
            json!({"sshAuthorizedKeys": ["~/.ssh/id.pub"]}),
            "spec.sshAuthorizedKeys[0]",
            ".pub file",
        ),
        (
            json!({"proxy": {"httpsProxy": "proxy:3128"}}),
            "spec.proxy.httpsProxy",
            "http://HOST:PORT",
        ),
        (
            json!({"trustBundle": key}),
            "spec.trustBundle",
            "never a key",
        ),
        (
            json!({"kernelArguments": ["quiet\nnosmt"]}),
            "spec.kernelArguments[0]",
            "one list item",
        ),
        (
            json!({"ignitionFrom": [{}]}),
            "spec.ignitionFrom[0]",
            "either",
        ),
        (json!({"os": "RHCOS"}), "spec.os", "CoreOS"),
        (
            json!({"token": {"expiresAfterFetch": "never"}}),
            "spec.token.expiresAfterFetch",
            "Never",
        ),
        (
            json!({"pointer": {"ignitionVersion": "3.2"}}),
            "spec.pointer.ignitionVersion",
            "3.2.0",
        ),
    ] {
        let config = boot_config("c", spec.clone());
        assert!(!check_passes(&config), "{spec}");
        for object in [config, profile(&spec), template(&spec)] {
            refused(&object, field, hint);
        }
    }
    let no_values = json!({"matchExpressions": [{"key": "rack", "operator": "In"}]});
    for (object, field, hint) in [
        (
            boot_config("c", json!({"pool": ""})),
            "spec.pool",
            "name a pool",
        ),
        (
            boot_profile("p", json!({"hostname": "a"})),
            "spec",
            "add a selector",
        ),
        (
            boot_profile("p", json!({"hostSelector": no_values})),
            "matchExpressions[0]",
            "give values",
        ),
    ] {
        assert!(!check_passes(&object), "{object}");
        refused(&object, field, hint);
    }
}

#[test]
fn what_the_renderer_takes_is_not_refused() {
    let site = Site::shared();
    let nic = json!({
        "interfaces": [{"name": "eno1", "macAddress": "52-54-00-AA-bb-cc"}],
        "nmstate": {"interfaces": [{"name": "eno1", "ipv4": {"dhcp": true}}]},
    });
    for spec in [
        json!({"hostname": format!("W{0}.{0}.", "0".repeat(31))}),
        json!({"time": {"servers": ["_ntp.Example.com.", "192.0.2.1", "::1", "2001:DB8::1", "::ffff:192.0.2.1"]}}),
        json!({"network": nic}),
        json!({"sshAuthorizedKeys": ["no-pty ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 me\n"]}),
        json!({"proxy": {"httpProxy": "", "httpsProxy": " http://u:p%40@proxy:3128\n"}}),
        json!({"trustBundle": format!("# Lab\r\n{}", Ca::generate().pem.cert)}),
        json!({"trustBundle": "\n", "kernelArguments": ["quiet a=\"b c\""]}),
    ] {
        let config = boot_config("c", spec.clone());
        assert!(check_passes(&config), "{spec}");
        for object in [config, profile(&spec), template(&spec)] {
            site.apply(&object);
        }
    }
}

#[test]
fn a_checked_field_takes_a_template_only_where_the_object_is_templated() {
    let site = Site::shared();
    let text = "{{ values.a }}";
    for (mut spec, field) in [
        (json!({"hostname": text}), "spec.hostname"),
        (json!({"os": text}), "spec.os"),
        (
            json!({"time": {"servers": ["a", text]}}),
            "spec.time.servers",
        ),
        (
            json!({"time": {"waitForSync": text}}),
            "spec.time.waitForSync",
        ),
        (
            json!({"sshAuthorizedKeys": [text]}),
            "spec.sshAuthorizedKeys",
        ),
        (json!({"trustBundle": text}), "spec.trustBundle"),
        (
            json!({"network": {"interfaces": [{"name": "a", "macAddress": text}]}}),
            "spec.network.interfaces",
        ),
    ] {
        for object in [
            boot_config("c", spec.clone()),
            profile(&spec),
            template(&spec),
        ] {
            let refusal = site.api().try_apply(&site.namespace, &object).unwrap_err();
            assert!(
                refusal.contains(field) && refusal.contains("templated: true"),
                "{refusal}"
            );
        }
        spec["templated"] = true.into();
        spec["values"] = json!({"a": "b", "number": 40, "flag": true});
        for object in [
            boot_config("c", spec.clone()),
            profile(&spec),
            template(&spec),
        ] {
            site.apply(&object);
        }
    }
    // A brace was never a mistake in these.
    let spec =
        json!({"sshAuthorizedKeys": ["ssh-ed25519 AAAA {{ me }}"], "kernelArguments": ["a={b}"]});
    site.apply(&boot_config("plain", spec));
    let spec = json!({"templated": true, "hostname": "worker_0"});
    assert!(
        site.api()
            .try_apply(&site.namespace, &boot_config("c", spec))
            .is_err()
    );
}
