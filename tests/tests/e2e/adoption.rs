//! Taking over the installer's Secret, giving it back, and living beside the Machine Config Operator.

use base64::prelude::{BASE64_STANDARD, Engine};
use kindling_tests::kind::{BOOT_CONFIG, CRD, SECRET};
use kindling_tests::manifests::{data_url, ignition_file, labelled, machine, object};
use kindling_tests::{
    Ca, Cluster, Crds, Pointer, Run, Site, condition, eventually, eventually_eq, secret_text,
};
use serde_json::{Value, json};

use crate::cluster::add_pool;
use crate::gzip::{gzip_profile, pointer_that};
use crate::rotation::{add_host, controller, on_cluster, pointer_with, rotate};

const ADOPT: &str = "kindling.dev/adopt";
const MCO_LABEL: &str =
    "machineconfiguration.openshift.io/managed-ca-bundle-derived-from-configmap";

/// The pointer that OpenShift's installer writes.
fn installers_pointer(spec: &str, ca: &Ca) -> Value {
    let verb = if spec.starts_with('2') {
        "append"
    } else {
        "merge"
    };
    json!({"ignition": {
        "version": spec,
        "config": {verb: [{"source": "https://127.0.0.1:22623/config/worker"}]},
        "security": {"tls": {"certificateAuthorities": [{"source": data_url(&ca.pem.cert)}]}},
    }})
}

/// The pointer is indented, so that one that was parsed and written again does not pass for the original.
fn user_data(name: &str, pointer: &Value) -> Value {
    let [text, flag] =
        [format!("{pointer:#}\n"), "true\n".into()].map(|text| BASE64_STANDARD.encode(text));
    object(
        SECRET,
        name,
        json!({"data": {"userData": text, "disableTemplating": flag}}),
    )
}

/// A pool whose Secret the installer wrote.
struct Installed<'a> {
    site: &'a Site,
    pool: String,
    name: String,
    original: Value,
}

impl<'a> Installed<'a> {
    fn new(site: &'a Site, pool: &str, pointer: &Value) -> Self {
        let name = format!("{}-user-data", site.unique(pool));
        let original = site.apply(&labelled(user_data(&name, pointer), "team", "infra"));
        Self {
            site,
            pool: add_pool(site, pool),
            name,
            original,
        }
    }

    fn secret(&self) -> Value {
        self.site.get(SECRET, &self.name).expect("the Secret stays")
    }

    fn run(&self, command: &str) {
        on_cluster(
            self.site,
            &[command, &format!("{}/{}", self.site.namespace, self.name)],
        )
        .run()
        .success();
    }

    fn adopt(&self) -> Pointer {
        self.run("adopt");
        self.site.wait_for_condition(&self.pool, "Ready", "True");
        self.site.pointer(&self.pool)
    }

    fn wait_for_original(&self) {
        let content = |secret: &Value| {
            [
                "/data",
                "/metadata/labels",
                "/metadata/annotations",
                "/metadata/ownerReferences",
                "/metadata/uid",
            ]
            .map(|path| secret.pointer(path).cloned())
        };
        eventually_eq("the original Secret", content(&self.original), || {
            content(&self.secret())
        });
    }
}

#[test]
fn the_installers_secret_is_adopted_on_request_at_its_own_spec_and_released() {
    let site = Site::shared();
    let _daemons = site.start();
    for (pool, spec) in [("old", "2.2.0"), ("new", "3.2.0")] {
        let installers_ca = Ca::generate();
        let installed = Installed::new(&site, pool, &installers_pointer(spec, &installers_ca));
        let conflict = site.wait_for_condition(&installed.pool, "Ready", "False");
        assert_eq!(conflict["reason"], "SecretConflict");
        let advice = format!("kindling adopt {}/{}", site.namespace, installed.name);
        assert!(
            conflict["message"].as_str().unwrap().contains(&advice),
            "{conflict}"
        );
        assert_eq!(installed.secret(), installed.original);

        let pointer = installed.adopt();
        assert_eq!(
            pointer.url,
            format!(
                "{}/boot/{}/{}",
                site.endpoint.url, site.namespace, installed.pool
            )
        );
        assert!(pointer.trusts(&site.ca().unwrap()) && !pointer.trusts(&installers_ca.pem.cert));
        let config: Value = serde_json::from_str(&pointer.text).unwrap();
        assert_eq!(config["ignition"]["version"], spec);
        if spec == "2.2.0" {
            // Ignition 2 does not read this spec, so the request is that of Ignition 0.x: no header of ours.
            let source = config["ignition"]["config"]["append"][0]["source"]
                .as_str()
                .unwrap();
            let request = kindling_tests::Request::get(source).trusting(&pointer.ca);
            let accept = "application/vnd.coreos.ignition+json; version=2.2.0, */*; q=0.1";
            assert_eq!(
                request.header("Accept", accept).until_status(200).json()["ignition"]["version"],
                spec
            );
            site.patch(
                SECRET,
                &installed.name,
                &json!({"metadata": {"labels": {ADOPT: null}}}),
            );
        } else {
            assert_eq!(pointer.boot().read("/etc/motd"), "hello\n");
            installed.run("release");
        }
        installed.wait_for_original();
        assert_eq!(
            site.wait_for_condition(&installed.pool, "Ready", "False")["reason"],
            "SecretConflict"
        );
        // A machine that was launched just before the release still boots.
        assert_eq!(pointer.request().send().status, 200);
    }
}

/// A pointer with an extra file, a proxy and a second CA is adopted, and the CA rotates twice.
#[test]
fn the_owners_edits_survive_adoption_and_rotation() {
    let site = Site::shared();
    let corporate = Ca::generate();
    let mut edited = installers_pointer("3.2.0", &Ca::generate());
    edited["storage"] = ignition_file("3.2.0", "/etc/extra", "mine\n")["storage"].take();
    edited["ignition"]["proxy"] =
        json!({"httpsProxy": site.endpoint.url, "noProxy": ["127.0.0.1"]});
    let authorities = edited["ignition"]["security"]["tls"]["certificateAuthorities"]
        .as_array_mut()
        .unwrap();
    authorities.push(json!({"source": data_url(&corporate.pem.cert)}));
    let installed = Installed::new(&site, "worker", &edited);
    let _daemons = site.start();

    let mut pointers = vec![installed.adopt()];
    for _ in 0..2 {
        pointers.push(pointer_with(&rotate(&site, &[]), || {
            site.pointer(&installed.pool)
        }));
    }
    for pointer in &pointers {
        assert!(pointer.trusts(&corporate.pem.cert));
        assert_eq!(pointer.ca.matches("BEGIN CERTIFICATE").count(), 2);
        assert_eq!(pointer.token, pointers[0].token);
        let root = pointer.boot();
        assert_eq!(
            [root.read("/etc/extra"), root.read("/etc/motd")],
            ["mine\n", "hello\n"]
        );
        let config: Value = serde_json::from_str(&pointer.text).unwrap();
        assert_eq!(config["ignition"]["proxy"], edited["ignition"]["proxy"]);
    }
    installed.run("release");
    installed.wait_for_original();
}

#[test]
fn a_secret_that_is_no_pointer_is_not_adopted() {
    let site = Site::shared();
    let installed = Installed::new(
        &site,
        "worker",
        &ignition_file("3.2.0", "/etc/whole", "config\n"),
    );
    let offered = site.patch(
        SECRET,
        &installed.name,
        &json!({"metadata": {"labels": {ADOPT: "true"}}}),
    );
    let _daemons = site.start();
    assert_eq!(
        site.wait_for_condition(&installed.pool, "Ready", "False")["reason"],
        "AdoptionFailed"
    );
    assert_eq!(installed.secret(), offered);
}

/// With the garbage collector running, an adopted Secret's BootConfig is deleted, and then the CRDs.
#[test]
fn an_adopted_secret_outlives_kindling_and_can_still_be_released() {
    let site = Site::on(Cluster::private(&[Crds::Kindling, Crds::MachineConfig]));
    site.cluster.collect_garbage();
    let installed = Installed::new(
        &site,
        "worker",
        &installers_pointer("3.2.0", &Ca::generate()),
    );
    let daemons = [controller(&site).start(), site.mcs().start()];
    let pointer = installed.adopt();
    add_host(&site, "owned");

    let uid = site.get(BOOT_CONFIG, &installed.pool).unwrap()["metadata"]["uid"].take();
    site.delete(BOOT_CONFIG, &installed.pool);
    eventually("the pool's BootConfig to be made again", || {
        let config = site.get(BOOT_CONFIG, &installed.pool)?;
        (config["metadata"]["uid"] != uid && condition(&config, "Ready")["status"] == "True")
            .then_some(())
    });
    assert_eq!(site.pointer(&installed.pool), pointer);
    pointer.request().until_status(200);

    drop(daemons);
    // The end of an owned Secret shows that the collector has been at work.
    site.delete(BOOT_CONFIG, &installed.pool);
    site.delete(BOOT_CONFIG, "owned");
    eventually_eq("the owned Secret to go", None, || {
        site.get(SECRET, "owned-user-data")
    });
    let own = || {
        site.api()
            .list(CRD, "")
            .into_iter()
            .filter(|crd| crd["spec"]["group"] == "kindling.dev")
    };
    for crd in own() {
        site.api()
            .delete(CRD, "", crd["metadata"]["name"].as_str().unwrap());
    }
    eventually_eq("the CRDs to go", 0, || own().count());
    assert_eq!(Pointer::from_secret(&installed.secret()), pointer);
    installed.run("release");
    installed.wait_for_original();
}

/// The Secrets whose CA the Machine Config Operator's rotation would consider rewriting.
fn chosen_by_mco(site: &Site) -> Vec<String> {
    let is_pointer = |secret: &Value| {
        secret["data"]["userData"].is_string()
            && serde_json::from_str::<Value>(&secret_text(secret, "userData"))
                .is_ok_and(|config| config["ignition"].is_object())
    };
    let secrets = site.api().list(SECRET, &site.namespace).into_iter();
    secrets
        .filter(|secret| {
            secret["metadata"]["labels"].get(MCO_LABEL).is_none() && is_pointer(secret)
        })
        .map(|secret| secret["metadata"]["name"].as_str().unwrap().into())
        .collect()
}

/// One namespace holds the operator's Secrets, the installer's and Kindling's, through a rotation and a release.
#[test]
fn neither_kindling_nor_the_operator_rewrites_the_others_secrets() {
    let site = Site::shared();
    let stock = installers_pointer("3.2.0", &Ca::generate());
    let [master, worker] = ["master", "worker"].map(|pool| Installed::new(&site, pool, &stock));
    let managed = [&master, &worker].map(|installed| {
        let name = format!("{}-managed", installed.name);
        (
            site.apply(&labelled(user_data(&name, &stock), MCO_LABEL, "")),
            name,
        )
    });
    let infra = add_pool(&site, "infra");
    let _daemons = site.start();
    worker.adopt();
    site.apply(&machine("node", &worker.pool));
    site.provider_pointer("node");
    site.pointer(&infra);
    assert_eq!(chosen_by_mco(&site), [&*master.name]);

    for flags in [&[][..], &["--compromised"]] {
        let ca = rotate(&site, flags);
        for name in ["node", &infra, &worker.pool] {
            pointer_with(&ca, || site.pointer(name));
        }
        assert_eq!(chosen_by_mco(&site), [&*master.name]);
    }

    worker.run("release");
    worker.wait_for_original();
    assert_eq!(chosen_by_mco(&site), [&*master.name, &worker.name]);
    assert_eq!(master.secret(), master.original);
    for (secret, name) in managed {
        assert_eq!(site.get(SECRET, &name), Some(secret));
    }
}

#[test]
fn an_adopted_pointer_asks_for_gzip_if_its_own_spec_can() {
    let site = Site::shared();
    let _daemons = site.start();
    let [old, new] = [("old", "2.2.0"), ("new", "3.2.0")].map(|(pool, spec)| {
        Installed::new(&site, pool, &installers_pointer(spec, &Ca::generate()))
    });
    let [before, _] = [&old, &new].map(Installed::adopt);
    site.apply(&gzip_profile());
    assert_eq!(
        pointer_that(true, || site.pointer(&new.pool))
            .boot()
            .read("/etc/motd"),
        "hello\n"
    );
    assert_eq!(
        site.wait_for_condition(&old.pool, "Ready", "False")["reason"],
        "CompressionUnsupported"
    );
    assert_eq!(site.pointer(&old.pool), before);
    site.patch(
        BOOT_CONFIG,
        &old.pool,
        &json!({"spec": {"pointer": {"compression": "none"}}}),
    );
    site.wait_for_condition(&old.pool, "Ready", "True");
    new.run("release");
    new.wait_for_original();
}
