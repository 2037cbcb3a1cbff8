//! The steps of Cluster API's core and of `clusterctl move`, replayed.

use std::collections::HashMap;

use kindling_tests::kind::{BOOT_CONFIG, BOOT_PROFILE, CRD, Kind, SECRET};
use kindling_tests::manifests::{boot_config, object};
use kindling_tests::{
    Cluster, Crds, Pointer, Run, Site, condition, docs, eventually, eventually_eq, kindling,
    repository, scratch, secret_text, write_file,
};
use serde_json::{Value, json};

use crate::inspect::{inspect, json_of};

const PAGE: &str = "docs/tutorials/cluster-api.md";
const V1BETA1: &str = "cluster.x-k8s.io/v1beta1";
pub const V1BETA2: &str = "cluster.x-k8s.io/v1beta2";
const TEMPLATE: Kind = Kind("kindling.dev/v1alpha1", "BootConfigTemplate");
const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

/// Plays Cluster API's core at one version.
pub struct Core<'a>(pub &'a Site, pub &'static str);

impl Core<'_> {
    fn set_up(&self) {
        self.0
            .apply_yaml(&read("deploy/examples/cluster-api/join.yaml"));
        self.add_kubeconfig();
        for manifest in docs::manifests(PAGE) {
            self.0.apply(&manifest);
        }
    }

    /// The cluster that Kindling runs on stands in for the one that the machines join.
    pub fn add_kubeconfig(&self) {
        let kubeconfig = json!({"value": self.0.cluster.inline_kubeconfig().to_string()});
        self.0.apply(&object(
            SECRET,
            "lab-kubeconfig",
            json!({"stringData": kubeconfig}),
        ));
    }

    pub fn pause(&self, paused: bool) {
        let (kind, endpoint) = (
            Kind(self.1, "Cluster"),
            json!({"host": "lab.example.com", "port": 6443}),
        );
        let spec = json!({"paused": paused, "controlPlaneEndpoint": endpoint});
        self.0.apply(&object(kind, "lab", json!({"spec": spec})));
        let status = match self.1 {
            V1BETA1 => json!({"controlPlaneReady": true}),
            _ => json!({"initialization": {"controlPlaneInitialized": true}}),
        };
        self.0
            .api()
            .patch_status(kind, &self.0.namespace, "lab", &status);
    }

    fn copy_template(&self, name: &str) {
        let template = &self.0.get(TEMPLATE, "workers").unwrap()["spec"]["template"];
        let mut config = boot_config(name, template["spec"].clone());
        config["metadata"]["labels"] = template["metadata"]["labels"].clone();
        config["metadata"]["annotations"] = json!({"cluster.x-k8s.io/cloned-from-name": "workers"});
        self.0.apply(&config);
    }

    /// Makes the Machine `<name>-m`, and lets it own the BootConfig.
    fn own(&self, name: &str, infrastructure: &str) -> Value {
        let reference = |group: &str, version: &str, kind: &str| match self.1 {
            V1BETA1 => {
                json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "name": name})
            }
            _ => json!({"apiGroup": group, "kind": kind, "name": name}),
        };
        let spec = json!({
            "clusterName": "lab",
            "bootstrap": {"configRef": reference("kindling.dev", "v1alpha1", "BootConfig")},
            "infrastructureRef": reference("infrastructure.cluster.x-k8s.io", "v1beta1", infrastructure),
        });
        let machine = self.0.apply(&object(
            Kind(self.1, "Machine"),
            &format!("{name}-m"),
            json!({"spec": spec}),
        ));
        let meta = &machine["metadata"];
        let owner = json!({"apiVersion": self.1, "kind": "Machine", "name": meta["name"], "uid": meta["uid"], "controller": true});
        let patch =
            json!({"metadata": {"ownerReferences": [owner], "labels": {CLUSTER_NAME: "lab"}}});
        self.0.patch(BOOT_CONFIG, name, &patch)
    }

    /// Waits for this version's done flag, and reads the Secret at once.
    fn secret(&self, name: &str) -> Value {
        let flag = if self.1 == V1BETA1 {
            "/status/ready"
        } else {
            "/status/initialization/dataSecretCreated"
        };
        let config = eventually("the done flag", || {
            self.0
                .get(BOOT_CONFIG, name)
                .filter(|config| config.pointer(flag) == Some(&json!(true)))
        });
        self.0
            .get(SECRET, config["status"]["dataSecretName"].as_str().unwrap())
            .unwrap()
    }

    pub fn launch(&self, name: &str) -> Pointer {
        self.copy_template(name);
        self.own(name, "AWSMachine");
        Pointer::from_secret(&self.secret(name))
    }

    pub fn join(&self, name: &str) {
        let (kind, node) = (Kind(self.1, "Machine"), json!({"nodeRef": {"name": name}}));
        self.0
            .api()
            .patch_status(kind, &self.0.namespace, &format!("{name}-m"), &node);
        eventually("the Secret to note the end", || {
            let secret = self.0.get(SECRET, &format!("{name}-user-data"))?;
            secret["metadata"]["annotations"]
                .get("kindling.dev/token-ended")
                .cloned()
        });
    }
}

fn read(file: &str) -> String {
    std::fs::read_to_string(repository().join(file)).unwrap()
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

/// Returns once the controller has worked on a BootConfig that is newer than all before it.
fn let_the_controller_reconcile(site: &Site, marker: &str) {
    site.apply(&boot_config(marker, json!({})));
    site.wait_for_condition(marker, "Ready", "True");
}

/// Every version of the BootConfig since `from`.
fn history(site: &Site, from: &Value) -> Vec<Value> {
    let (path, name) = (
        site.api().path(BOOT_CONFIG, &site.namespace),
        from["metadata"]["name"].as_str().unwrap(),
    );
    let query = format!(
        "watch=1&timeoutSeconds=2&fieldSelector=metadata.name={name}&resourceVersion={}",
        version(from)
    );
    let text = site.api().request(&format!("{path}?{query}")).send().text();
    text.lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["object"].take())
        .collect()
}

fn join_a_worker(core: &Core) {
    let site = core.0;
    let _daemons = site.start();
    core.set_up();
    core.copy_template("a");
    let_the_controller_reconcile(site, "no-owner");
    let owned = core.own("a", "AWSMachine");
    let_the_controller_reconcile(site, "no-cluster");
    assert!(site.get(SECRET, "a-user-data").is_none());

    core.pause(false);
    let secret = core.secret("a");
    assert_eq!(secret["type"], "cluster.x-k8s.io/secret");
    assert_eq!(secret["metadata"]["labels"][CLUSTER_NAME], "lab");
    assert_eq!(secret_text(&secret, "format"), "ignition");
    let owner = &secret["metadata"]["ownerReferences"][0];
    assert_eq!(
        (&owner["uid"], &owner["controller"]),
        (&owned["metadata"]["uid"], &json!(true))
    );
    let history = history(site, &owned);
    let first = |field: &str| {
        version(
            history
                .iter()
                .find(|it| it.pointer(field).is_some())
                .expect(field),
        )
    };
    let order = [
        first("/metadata/annotations/kindling.dev~1machine-env"),
        version(&secret),
        first("/metadata/annotations/kindling.dev~1token-state"),
        first("/status/ready").min(first("/status/initialization")),
    ];
    assert!(order.is_sorted_by(|a, b| a < b), "{order:?}");

    let pointer = Pointer::parse(&secret_text(&secret, "value"));
    site.wait_for_condition("a", "ConfigValid", "True");
    let report = |name| json_of(&mut inspect(site, &[name]));
    for name in ["machine/a-m", "secret/a-user-data"] {
        let report = report(name);
        assert_eq!(
            [&report["verdict"], &report["server"]["trust"]],
            ["Waiting", "Verified"],
            "{report:#}"
        );
        assert_eq!(report["machine"]["name"], format!("{}/a-m", site.namespace));
        assert!(!report.to_string().contains(&pointer.token));
    }
    let root = pointer.boot();
    assert!(
        root.read("/etc/kubernetes/join.yaml")
            .contains("apiServerEndpoint: lab.example.com:6443")
    );
    assert_eq!(root.mode("/etc/kubernetes/join.yaml"), 0o600);
    assert!(
        root.read("/etc/systemd/system/kubeadm-join.service")
            .contains("kubeadm join")
    );
    assert!(root.read("/etc/kindling/machine.env").contains("a-m"));
    core.join("a");
    eventually("the token to be refused", || {
        (pointer.request().send().status != 200).then_some(())
    });
    assert_eq!(report("a-m")["machine"]["node"], "a");

    site.delete(SECRET, "a-user-data");
    assert_stays_ready(site, "a", "SecretMissing");
    let status = &site.get(BOOT_CONFIG, "a").unwrap()["status"];
    assert!(
        status["ready"] == true && status["initialization"]["dataSecretCreated"] == true,
        "{status}"
    );
}

/// Waits until the Ready condition tells of this trouble, and checks that it is true all the same.
#[track_caller]
fn assert_stays_ready(site: &Site, name: &str, trouble: &str) {
    let ready = eventually(trouble, || {
        let ready = condition(&site.get(BOOT_CONFIG, name)?, "Ready").clone();
        ready.to_string().contains(trouble).then_some(ready)
    });
    assert_eq!(
        [&ready["status"], &ready["reason"]],
        ["True", "Joined"],
        "{ready}"
    );
}

/// A joined machine's Secret is emptied, offered for adoption, deleted and replaced, and its config is broken.
#[test]
fn nothing_about_its_secret_or_config_makes_a_joined_machine_unready() {
    let site = Site::shared();
    let core = Core(&site, V1BETA2);
    let _secretgen = site.secretgen().start();
    core.set_up();
    core.pause(false);
    core.launch("a");
    core.launch("waiting");
    core.join("a");
    let joined = site.get(BOOT_CONFIG, "a").unwrap();

    site.patch(SECRET, "a-user-data", &json!({"data": null}));
    assert_stays_ready(&site, "a", "TokenLost");
    site.delete(SECRET, "a-user-data");
    assert_stays_ready(&site, "a", "SecretMissing");
    site.apply(&object(
        SECRET,
        "a-user-data",
        json!({"stringData": {"userData": "{}"}}),
    ));
    assert_stays_ready(&site, "a", "SecretConflict");
    site.patch(
        BOOT_CONFIG,
        "a",
        &json!({"spec": {"requiredProfiles": ["absent"]}}),
    );
    site.wait_for_condition("a", "ConfigValid", "False");
    site.patch(
        SECRET,
        "a-user-data",
        &json!({"metadata": {"labels": {"kindling.dev/adopt": "true"}}}),
    );
    assert_stays_ready(&site, "a", "AdoptedSecret");
    let versions = history(&site, &joined);
    assert!(!versions.is_empty());
    for version in &versions {
        assert_eq!(condition(version, "Ready")["status"], "True", "{version}");
    }

    site.delete(SECRET, "waiting-user-data");
    assert_eq!(
        site.wait_for_condition("waiting", "Ready", "False")["reason"],
        "SecretMissing"
    );
}

#[test]
fn a_v1beta2_machine_boots_as_a_kubeadm_worker() {
    join_a_worker(&Core(&Site::shared(), V1BETA2));
}

#[test]
fn a_cluster_that_serves_only_v1beta1_works_too() {
    let cluster = Cluster::private(&[Crds::Kindling, Crds::ClusterApi]);
    for plural in ["machines", "clusters"] {
        let name = format!("{plural}.cluster.x-k8s.io");
        let crd = cluster.api.get(CRD, "", &name).unwrap();
        let versions = crd["spec"]["versions"].as_array().unwrap();
        // A stand-in has one version, which then serves as both.
        let (mut old, mut new) = (versions[0].clone(), versions.last().unwrap().clone());
        (old["name"], old["served"], old["storage"]) = ("v1beta1".into(), true.into(), true.into());
        (new["served"], new["storage"]) = (false.into(), false.into());
        cluster
            .api
            .patch(CRD, "", &name, &json!({"spec": {"versions": [old, new]}}));
        cluster
            .api
            .request(&format!("/apis/{V1BETA2}/{plural}"))
            .until_status(404);
    }
    join_a_worker(&Core(&Site::on(cluster), V1BETA1));
}

#[test]
fn core_can_find_and_manage_the_kinds() {
    let site = Site::shared();
    let role = site.apply(
        &kindling_tests::chart::part(
            "kindling",
            &site.namespace,
            "clusterAPI",
            "cluster-api-role.yaml",
        )[0],
    );
    assert_eq!(
        role["metadata"]["labels"]["cluster.x-k8s.io/aggregate-to-manager"],
        "true"
    );
    for plural in ["bootconfigs", "bootconfigtemplates"] {
        let labels = &site
            .api()
            .get(CRD, "", &format!("{plural}.kindling.dev"))
            .unwrap()["metadata"]["labels"];
        assert_eq!(
            *labels,
            json!({V1BETA1: "v1alpha1", V1BETA2: "v1alpha1", "clusterctl.cluster.x-k8s.io": ""})
        );
        assert!(
            role["rules"][0]["resources"]
                .as_array()
                .unwrap()
                .contains(&json!(plural))
        );
    }
    for field in ["approved", "shared"] {
        let template = object(
            TEMPLATE,
            "t",
            json!({"spec": {"template": {"spec": {field: true}}}}),
        );
        assert!(
            site.api()
                .try_apply(&site.namespace, &template)
                .unwrap_err()
                .contains(field)
        );
    }
    let folder = scratch();
    write_file(
        folder.path().join("template.yaml"),
        docs::blocks(PAGE, "yaml").concat(),
    );
    write_file(
        folder.path().join("profile.yaml"),
        read("deploy/examples/cluster-api/join.yaml"),
    );
    write_file(
        folder.path().join("node.json"),
        boot_config("node", json!({"hostname": "node"})).to_string(),
    );
    kindling()
        .args(["check", "--strict"])
        .arg(folder.path())
        .run()
        .success();
}

#[test]
fn a_hand_made_boot_config_keeps_its_token_and_a_machine_pool_is_refused() {
    let site = Site::shared();
    let (core, _daemons) = (Core(&site, V1BETA2), site.start());
    let_the_controller_reconcile(&site, "early");
    let before = site.pointer("early");
    core.pause(false);
    core.own("early", "Metal3Machine");
    let secret = core.secret("early");
    assert_eq!(
        (secret_text(&secret, "value"), &secret["type"]),
        (before.text, &json!("Opaque"))
    );
    let annotations = &site.get(BOOT_CONFIG, "early").unwrap()["metadata"]["annotations"];
    assert_eq!(annotations["kindling.dev/host-for"], "Metal3Machine/early");

    let annotate = |annotations| {
        site.patch(
            BOOT_CONFIG,
            "early",
            &json!({"metadata": {"annotations": annotations}}),
        )
    };
    annotate(json!({"cluster.x-k8s.io/paused": "", "kindling.dev/replace-token": "0s"}));
    site.wait_for_condition("early", "Paused", "True");
    assert_eq!(site.get(SECRET, "early-user-data").unwrap(), secret);
    annotate(json!({"cluster.x-k8s.io/paused": null}));
    eventually("the request to be met", || {
        (site.pointer("early").token != before.token).then_some(())
    });

    let mut config = boot_config("many", json!({}));
    config["metadata"]["ownerReferences"] =
        json!([{"apiVersion": V1BETA2, "kind": "MachinePool", "name": "many", "uid": "1"}]);
    site.apply(&config);
    assert_eq!(
        site.wait_for_condition("many", "Ready", "False")["reason"],
        "MachinePoolUnsupported"
    );
    assert!(site.get(SECRET, "many-user-data").is_none());
}

#[test]
fn a_move_keeps_live_tokens_live_and_ended_ones_ended() {
    let (source, mut target) = (
        Site::shared(),
        Site::on(Cluster::private(&[Crds::Kindling, Crds::ClusterApi])),
    );
    target.namespace = source.namespace.clone();
    target.api().apply(
        "",
        &object(Kind("v1", "Namespace"), &target.namespace, json!({})),
    );
    let (from, to, _daemons) = (
        Core(&source, V1BETA2),
        Core(&target, V1BETA2),
        [source.start(), target.start()],
    );
    from.set_up();
    from.pause(false);
    let (live, ended) = (from.launch("live"), from.launch("ended"));
    from.join("ended");
    source.wait_for_condition("ended", "TokenEnded", "True");

    from.pause(true);
    for name in ["live", "ended"] {
        source.wait_for_condition(name, "Paused", "True");
    }
    let machine = Kind(V1BETA2, "Machine");
    let owners_first = [
        (Kind(V1BETA2, "Cluster"), "lab"),
        (BOOT_PROFILE, "kubeadm-worker"),
        (SECRET, "lab-kubeconfig"),
        (TEMPLATE, "workers"),
        (machine, "live-m"),
        (machine, "ended-m"),
        (BOOT_CONFIG, "live"),
        (BOOT_CONFIG, "ended"),
        (SECRET, "live-user-data"),
        (SECRET, "ended-user-data"),
    ];
    let (mut uids, mut copies) = (HashMap::<Value, Value>::new(), Vec::new());
    for (step, (kind, name)) in owners_first.into_iter().enumerate() {
        let original = source.get(kind, name).unwrap();
        let (mut copy, meta) = (original.clone(), &original["metadata"]);
        copy.as_object_mut().unwrap().remove("status");
        copy["metadata"] =
            json!({"name": name, "labels": meta["labels"], "annotations": meta["annotations"]});
        if let Some(mut owners) = meta["ownerReferences"].as_array().cloned() {
            owners
                .iter_mut()
                .for_each(|owner| owner["uid"] = uids[&owner["uid"]].clone());
            copy["metadata"]["ownerReferences"] = owners.into();
        }
        let request = target
            .api()
            .request(&target.api().path(kind, &target.namespace))
            .method("POST");
        let copy = request
            .body("application/json", copy.to_string())
            .expecting(201)
            .unwrap()
            .json();
        uids.insert(meta["uid"].clone(), copy["metadata"]["uid"].clone());
        copies.push((kind, name, version(&original), version(&copy)));
        let_the_controller_reconcile(&target, &format!("step-{step}"));
    }
    // A profile belongs to no Cluster, so its status is kept while one is paused.
    copies.retain(|(kind, ..)| kind.1 != BOOT_PROFILE.1);
    for &(kind, name, original, _) in copies.iter().rev() {
        assert_eq!(
            version(&source.get(kind, name).unwrap()),
            original,
            "{name} changed in the source"
        );
        source.delete(kind, name);
    }
    let_the_controller_reconcile(&source, "gone");
    assert!(source.get(SECRET, "live-user-data").is_none());
    for &(kind, name, _, copy) in &copies {
        assert_eq!(
            version(&target.get(kind, name).unwrap()),
            copy,
            "{name} changed in the target"
        );
    }
    let events = target.api().list(Kind("v1", "Event"), &target.namespace);
    assert!(events.iter().all(|event| {
        event["involvedObject"]["name"]
            .as_str()
            .unwrap()
            .starts_with("step-")
    }));

    to.pause(false);
    let [new_live, new_ended] = ["live", "ended"].map(|name| {
        let secret = to.secret(name);
        assert!(
            uids.values().any(|uid| *uid == secret["metadata"]["uid"]),
            "{name} has another Secret"
        );
        Pointer::from_secret(&secret)
    });
    assert_eq!(
        (&new_live.token, &new_ended.token),
        (&live.token, &ended.token)
    );
    assert!(new_live.url.starts_with(&target.endpoint.url) && !new_live.trusts(&live.ca));
    assert!(
        new_live
            .boot()
            .read("/etc/kubernetes/join.yaml")
            .contains("JoinConfiguration")
    );
    let retry = Pointer {
        url: new_live.url.replace("/live", "/ended"),
        ca: new_live.ca,
        ..ended
    };
    assert_ne!(retry.request().send().status, 200);
    eventually_eq("the reason for the refusal", "TokenEnded", || {
        condition(&target.get(BOOT_CONFIG, "ended").unwrap(), "Refused")["reason"].clone()
    });
}

#[test]
fn a_machine_boots_from_a_gzip_pointer() {
    let site = Site::shared();
    site.apply(&crate::gzip::gzip_profile());
    let (_daemons, core) = (site.start(), Core(&site, V1BETA2));
    core.set_up();
    core.pause(false);
    core.launch("a");
    let root = crate::gzip::pointer_that(true, || Pointer::from_secret(&core.secret("a"))).boot();
    assert!(root.read("/etc/kindling/machine.env").contains("a-m"));
}
