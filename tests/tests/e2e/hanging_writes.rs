//! A namespace whose writes hang holds up no other.

use std::net::TcpListener;

use kindling_tests::kind::{Kind, SECRET};
use kindling_tests::manifests::{boot_config, object};
use kindling_tests::{Run, Site, eventually};
use serde_json::json;

use crate::rotation::add_host;

#[test]
fn a_tenant_whose_admission_webhook_never_answers_leaves_writers_for_the_others() {
    let site = Site::shared();
    let tenant = site.create_namespace("tenant");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let webhook = json!({
        "name": "silent.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": format!("https://{}/", silent.local_addr().unwrap())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
    });
    let kind = Kind(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
    );
    site.apply(&object(kind, &tenant, json!({"webhooks": [webhook]})));
    let _secretgen = site
        .secretgen()
        .args(["--watch-namespace", &tenant])
        .start();
    add_host(&site, "before");

    let mut count = 0;
    let mut add = || {
        count += 1;
        site.api()
            .apply(&tenant, &boot_config(&format!("host-{count}"), json!({})));
        count
    };
    let _connection = eventually("the API server to call the webhook", || {
        add();
        silent.accept().ok()
    });
    // If these writes shared 16 writers with all others, the next Secret would wait for minutes.
    let last = (0..200).map(|_| add()).max().unwrap();

    add_host(&site, "after");
    assert_eq!(
        site.api()
            .get(SECRET, &tenant, &format!("host-{last}-user-data")),
        None
    );
}
