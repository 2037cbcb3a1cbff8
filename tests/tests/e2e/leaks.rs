//! No token, private key or content of a Secret reaches logs, metrics, Events or status.

use base64::prelude::{BASE64_STANDARD, Engine};
use kindling_tests::kind::{BOOT_CONFIG, Kind, MACHINE, SECRET};
use kindling_tests::manifests::{boot_config, ignition_file, machine, object};
use kindling_tests::{
    Ca, Endpoint, Request, Run, Site, Workload, eventually, eventually_eq, kindling, secret_text,
};
use serde_json::json;

use crate::cluster::add_pool;
use crate::joining::{joining, kubeconfig_secret, token_on};
use crate::sources::{PRIVATE, broken_contents, from_secret, source};

/// Returns the secret as it is, percent-encoded, as Rust prints bytes, and at each offset in base64.
fn forms(secret: &str) -> Vec<String> {
    let percent = |keep: fn(&u8) -> bool| -> String {
        secret
            .bytes()
            .map(|byte| {
                if keep(&byte) {
                    char::from(byte).into()
                } else {
                    format!("%{byte:02X}")
                }
            })
            .collect()
    };
    let bytes = format!("{:?}", secret.as_bytes())
        .trim_matches(['[', ']'])
        .to_owned();
    let base64 = (0..3)
        .map(|skip| BASE64_STANDARD.encode(&secret[skip..skip + (secret.len() - skip) / 3 * 3]));
    [
        secret.into(),
        percent(u8::is_ascii_alphanumeric),
        percent(|_| false),
        bytes,
    ]
    .into_iter()
    .chain(base64)
    .collect()
}

#[test]
fn the_search_finds_a_secret_inside_longer_base64() {
    for prefix in ["", "a", "ab"] {
        let text = BASE64_STANDARD.encode(format!("{prefix}{PRIVATE}!"));
        assert!(forms(PRIVATE).iter().any(|form| text.contains(form)));
    }
}

/// The daemons log at trace level through issue, fetch, refusals, a broken source, a join, rotation, a new token and adoption.
#[test]
fn nothing_secret_is_logged_or_reported_through_a_whole_life() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    site.apply(&machine("m", &pool));
    site.apply(&source(
        SECRET,
        "private",
        ignition_file("3.2.0", "/etc/private", PRIVATE),
    ));
    site.apply(&boot_config(
        "a",
        json!({"ignitionFrom": [from_secret("private")]}),
    ));
    let metrics = [Endpoint::reserve(), Endpoint::reserve()];
    let daemons =
        [(site.secretgen(), &metrics[0]), (site.mcs(), &metrics[1])].map(|(mut command, at)| {
            command
                .args(["--log-level", "trace", "--metrics-listen", &at.address])
                .start()
        });
    let (mut secrets, mut seen) = (vec![PRIVATE.to_owned()], Vec::new());
    // Status and keys are written over, so each step looks for itself.
    let mut look = |tokens: &[&str], output: String| {
        secrets.extend(tokens.iter().map(|token| token.to_string()));
        for name in ["kindling-ca", "kindling-serving"] {
            let key = secret_text(
                &site.api().wait_for(SECRET, &site.system_namespace, name),
                "tls.key",
            );
            secrets.extend(
                key.lines()
                    .filter(|line| line.len() >= 60)
                    .map(String::from),
            );
        }
        for kind in [BOOT_CONFIG, MACHINE, Kind("v1", "Event")] {
            seen.extend(
                [&site.namespace, &site.system_namespace]
                    .map(|it| json!(site.api().list(kind, it)).to_string()),
            );
        }
        seen.push(output);
    };
    let run = |words: &[&str]| {
        let outcome = kindling()
            .args(words)
            .arg("--kubeconfig")
            .arg(&site.cluster.kubeconfig)
            .run();
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        outcome.stdout + &outcome.stderr
    };
    let named = |name: &str| format!("{}/{name}", site.namespace);

    let (a, m) = (site.pointer("a"), site.provider_pointer("m"));
    assert_eq!(a.boot().read("/etc/private"), PRIVATE);
    m.boot();
    site.wait_for_condition("m", "Fetched", "True");
    site.endpoint
        .request(&format!("/boot/{}?token={}", named("a"), a.token), &a.ca)
        .until_status(200);
    for request in [
        a.request().bearer(&m.token),
        a.request().header(
            "Accept",
            &format!(
                "application/vnd.coreos.ignition+json;version=9.0.0, text/{}",
                a.token
            ),
        ),
        site.endpoint
            .request(&format!("/boot/{}?token={}", named("none"), a.token), &a.ca),
        site.endpoint
            .request(&format!("/other?token={}", a.token), &a.ca),
    ] {
        assert_ne!(
            request
                .header("User-Agent", "Ignition/2.14.0")
                .send()
                .status,
            200
        );
    }
    look(&[&a.token, &m.token], String::new());

    for (index, text) in broken_contents().iter().enumerate() {
        let name = format!("broken-{index}");
        site.apply(&source(SECRET, &name, text));
        site.patch(
            BOOT_CONFIG,
            "a",
            &json!({"spec": {"ignitionFrom": [from_secret(&name)]}}),
        );
        let is_about_it = |text: &str| text.contains(&format!("{name}: data.config"));
        let request = a.request().header("User-Agent", "Ignition/2.14.0");
        let body = eventually("a refusal", || {
            Some(request.send().text()).filter(|body| is_about_it(body))
        });
        eventually_eq("its status", true, || {
            is_about_it(
                &site
                    .wait_for_condition("a", "ConfigValid", "False")
                    .to_string(),
            )
        });
        look(&[], body);
    }
    site.patch(
        BOOT_CONFIG,
        "a",
        &json!({"spec": {"ignitionFrom": [from_secret("private")]}}),
    );

    let mut kubeconfig = Workload::shared().cluster.inline_kubeconfig();
    site.apply(&kubeconfig_secret("workload", &kubeconfig));
    site.apply(&joining("j", "workload"));
    let join_token = token_on(&site.pointer("j").boot());
    // A token's first six characters are its public name.
    let (join_secret, admin) = (
        &join_token[7..],
        kubeconfig["users"][0]["user"]["token"].clone(),
    );
    let shown = run(&["render", "--machine", &named("j")]);
    assert!(shown.contains("/etc/kubernetes/join.yaml"));
    look(&[join_secret, admin.as_str().unwrap()], shown);
    look(&[], run(&["explain", "--machine", &named("j")]));
    kubeconfig["users"][0]["user"]["token"] = PRIVATE.into();
    site.apply(&kubeconfig_secret("wrong", &kubeconfig));
    site.apply(&joining("j", "wrong"));
    let refusal = eventually("the cluster to refuse the kubeconfig", || {
        Some(site.pointer("j").request().send().text()).filter(|body| body.contains("401"))
    });
    look(&[], refusal);

    for flags in [&[][..], &["--compromised"]] {
        let output = run(&[
            &["rotate-ca", "--system-namespace", &site.system_namespace],
            flags,
        ]
        .concat());
        look(
            &[&site.pointer("a").token, &site.pointer("m").token],
            output,
        );
    }
    let old = site.pointer("a");
    let output = run(&["replace-token", &named("a")]);
    let new = eventually("a new token", || {
        Some(site.pointer("a")).filter(|new| new.token != old.token)
    });
    new.request().until_status(200);
    new.request().bearer(&old.token).until_status(511);
    look(&[&old.token, &new.token], output);

    let merge = json!({"source": format!("https://127.0.0.1:22623/config/{pool}"), "httpHeaders": [{"name": "X-Key", "value": PRIVATE}]});
    let installers = json!({"ignition": {"version": "3.2.0", "config": {"merge": [merge]}}});
    site.apply(&object(
        SECRET,
        "old-user-data",
        json!({"stringData": {"userData": installers.to_string()}}),
    ));
    site.apply(&boot_config("old", json!({"pool": pool, "shared": true})));
    let output = run(&["adopt", &named("old-user-data")]);
    let adopted = site.pointer("old");
    adopted.request().until_status(200);
    look(&[&adopted.token], output);
    look(&[], run(&["release", &named("old-user-data")]));

    assert!(
        adopted
            .request()
            .trusting(&Ca::generate().pem.cert)
            .try_send()
            .is_err()
    );
    let scrape = |at: &Endpoint| {
        Request::get(format!("http://{}/metrics", at.address))
            .until_status(200)
            .text()
    };
    eventually_eq("the server to count the failed handshake", true, || {
        scrape(&metrics[1]).lines().any(|line| {
            line.starts_with("kindling_tls_handshake_failures_total{") && !line.ends_with(" 0")
        })
    });
    seen.extend(metrics.iter().map(scrape));
    seen.extend(daemons.map(|mut daemon| daemon.terminate().stderr));
    assert!(seen.iter().any(|text| text.contains("PointerIssued")) && secrets.len() > 12);
    let seen = seen.join("\n");
    for form in secrets.iter().flat_map(|secret| forms(secret)) {
        assert_eq!(
            seen.lines().find(|line| line.contains(&form)),
            None,
            "{form}"
        );
    }
}
