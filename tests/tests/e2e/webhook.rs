//! The admission webhook, as a real API server calls it.

use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use kindling_tests::kind::{BOOT_CONFIG, Kind, MACHINE, SECRET};
use kindling_tests::manifests::labelled;
use kindling_tests::{Endpoint, Request, Run, Site, chart, eventually, eventually_eq, secret_text};
use serde_json::{Value, json};

use crate::cluster::add_pool;
use crate::machine_api::{
    PLACEHOLDER, create, in_control_plane_set, machine_of_set, on_aws, provider_spec,
};

const CONFIG: Kind = Kind(
    "admissionregistration.k8s.io/v1",
    "MutatingWebhookConfiguration",
);
const DRY_RUN: &str = "?dryRun=All";
const SHARED: &str = "worker-user-data";

struct Hooked {
    site: Site,
    /// Where the API server calls.
    endpoint: Endpoint,
    kubeconfig: PathBuf,
}

impl Hooked {
    /// Applies the chart, with names of this site's own and loopback in place of the Service.
    fn new() -> Self {
        let (site, endpoint) = (Site::shared(), Endpoint::reserve());
        let values = json!({"webhook": true, "poolNamespaces": [site.namespace]});
        for mut object in chart::render(
            &site.unique("kindling"),
            &site.system_namespace,
            &values,
            &[],
        )
        .unwrap()
        {
            if object["kind"] == CONFIG.1 {
                let hook = &mut object["webhooks"][0];
                let path = hook["clientConfig"]["service"]["path"].as_str().unwrap();
                hook["clientConfig"] = json!({"url": format!("{}{path}", endpoint.url)});
                let own = [&site.namespace, &site.system_namespace];
                hook["namespaceSelector"] = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": own}]});
            }
            site.apply(&object);
        }
        let arguments = [
            "create",
            "token",
            "kindling-secretgen",
            "-n",
            &site.system_namespace,
        ];
        let kubeconfig = site.cluster.kubeconfig_for(
            site.cluster
                .kubectl()
                .args(arguments)
                .run()
                .success()
                .trim(),
        );
        Self {
            site,
            endpoint,
            kubeconfig,
        }
    }

    fn replica(&self, endpoint: &Endpoint) -> Command {
        let mut command = self.site.secretgen();
        command.args([
            "--webhook-listen",
            &endpoint.address,
            "--webhook-host",
            "127.0.0.1",
        ]);
        command.env("KINDLING_WEBHOOK_CONFIG", self.site.unique("kindling"));
        command.env("KINDLING_KUBECONFIG", &self.kubeconfig);
        command
    }

    fn ca_bundle(&self) -> String {
        eventually("a caBundle", || {
            let config = self.site.get(CONFIG, &self.site.unique("kindling"))?;
            let bundle =
                BASE64_STANDARD.decode(config["webhooks"][0]["clientConfig"]["caBundle"].as_str()?);
            String::from_utf8(bundle.ok()?).ok()
        })
    }

    /// The Secret that the Machine names once it is admitted, or the refusal.
    fn admitted(&self, namespace: &str, machine: &Value, query: &str) -> String {
        let response = create(&self.site, namespace, machine, query);
        let secret = provider_spec(&response.json())["userDataSecret"]["name"]
            .as_str()
            .map(String::from);
        secret.unwrap_or_else(|| response.text())
    }

    fn wait_until_called(&self) {
        eventually_eq("the API server to call the webhook", PLACEHOLDER, || {
            self.admitted(&self.site.namespace, &asking("trial"), DRY_RUN)
        });
    }
}

fn asking(name: &str) -> Value {
    labelled(
        on_aws(name, "worker", SHARED),
        "kindling.dev/per-machine",
        "true",
    )
}

fn call(endpoint: &Endpoint, ca: &str, body: &str) -> Request {
    endpoint
        .request("/machines", ca)
        .method("POST")
        .body("application/json", body)
}

#[test]
fn a_labelled_machine_boots_from_its_own_secret_and_never_from_the_shared_one() {
    let hooked = Hooked::new();
    let (site, here) = (&hooked.site, &hooked.site.namespace);
    let machine = machine_of_set(site, "cloud", &add_pool(site, "worker"));
    eventually("a refusal while Kindling is away", || {
        hooked
            .admitted(here, &machine, DRY_RUN)
            .contains("failed calling webhook")
            .then_some(())
    });
    assert_eq!(
        hooked.admitted(here, &on_aws("plain", "worker", SHARED), ""),
        SHARED
    );

    // The replica that is called does not lead.
    let _leader = hooked.replica(&Endpoint::reserve()).start();
    hooked.ca_bundle();
    let _others = [hooked.replica(&hooked.endpoint).start(), site.mcs().start()];
    hooked.wait_until_called();

    let created = create(site, here, &machine, "").json();
    let name = created["metadata"]["name"].as_str().unwrap();
    let pointer = site.provider_pointer(name);
    assert!(
        pointer.url.ends_with(&format!("/{name}")),
        "{}",
        pointer.url
    );
    assert_eq!(pointer.boot().read("/etc/motd"), "hello\n");

    assert_eq!(
        hooked.admitted(here, &in_control_plane_set(asking("master-0")), ""),
        SHARED
    );
    let mut template = asking("");
    template["metadata"]["generateName"] = "tmp-machine-dry-run".into();
    assert_eq!(hooked.admitted(here, &template, DRY_RUN), SHARED);
    let unwatched = create(site, &site.system_namespace, &asking("far"), "");
    assert_eq!(
        provider_spec(&unwatched.json()),
        provider_spec(&asking("far"))
    );
    assert!(
        unwatched
            .header("Warning")
            .unwrap()
            .contains("does not watch")
    );
    let mut overridden = asking("gcp");
    overridden["spec"]["providerSpec"]["value"]["gcpMetadata"] = json!([{"key": "user-data"}]);
    assert!(
        hooked
            .admitted(here, &overridden, "")
            .contains("gcpMetadata takes the Secret's place")
    );

    site.let_controller_catch_up();
    for (kind, name) in [
        (MACHINE, "trial"),
        (BOOT_CONFIG, "trial"),
        (SECRET, "trial-user-data"),
        (BOOT_CONFIG, "master-0"),
    ] {
        assert_eq!(site.get(kind, name), None);
    }
}

#[test]
fn a_renewed_certificate_and_the_last_one_verify_with_either_bundle() {
    let hooked = Hooked::new();
    let (site, endpoint) = (&hooked.site, &hooked.endpoint);
    let secret = || {
        site.api()
            .wait_for(SECRET, &site.system_namespace, "kindling-webhook")
    };
    let start = |host| {
        // A change of name brings about a renewal at a time of the test's choosing.
        let mut command = site.secretgen();
        command.args([
            "--leader-elect=false",
            "--webhook-listen",
            &endpoint.address,
            "--webhook-host",
            host,
        ]);
        command
            .args(["--webhook-config", &site.unique("kindling")])
            .start()
    };
    let first = start("localhost");
    let old = hooked.ca_bundle();
    drop(first);
    let _second = start("127.0.0.1");
    hooked.wait_until_called();
    eventually_eq("the new bundle", secret_text(&secret(), "ca.crt"), || {
        hooked.ca_bundle()
    });
    let new = hooked.ca_bundle();
    assert!(new != old && new.contains(&old));
    for bundle in [&old, &new] {
        call(endpoint, bundle, r#"{"request": {"uid": "a"}}"#)
            .expecting(200)
            .unwrap();
    }

    call(endpoint, &new, "{}").expecting(400).unwrap();
    call(endpoint, &new, "")
        .header("Content-Length", "1048577")
        .expecting(413)
        .unwrap();
    endpoint.request("/machines", &new).expecting(404).unwrap();

    let config = site.unique("kindling");
    let mut webhooks = site.get(CONFIG, &config).unwrap()["webhooks"].take();
    webhooks[0]["clientConfig"]["caBundle"].take();
    site.patch(CONFIG, &config, &json!({"webhooks": webhooks}));
    assert_eq!(hooked.ca_bundle(), new);
}

#[test]
fn the_certificate_is_renewed_in_time_and_served_without_a_restart() {
    let hooked = Hooked::new();
    let _replica = hooked
        .replica(&hooked.endpoint)
        .arg("--cert-lifetime=3s")
        .start();
    let first = hooked.ca_bundle();
    eventually("a certificate that only a later CA verifies", || {
        let bundle = Some(hooked.ca_bundle()).filter(|bundle| !bundle.contains(&first))?;
        call(&hooked.endpoint, &bundle, "{}").expecting(400).ok()
    });
    hooked.wait_until_called();
}
