//! Kindling as it is shipped: the chart's own arguments and accounts, checked against the API server's audit log.

use std::fs;
use std::path::PathBuf;

use kindling_tests::chart::{CHART, helm};
use kindling_tests::ipam::{Ipam, from_pool};
use kindling_tests::kind::{CONFIG_MAP, CRD, Kind, MACHINE, POOL, SECRET};
use kindling_tests::manifests::{self, boot_config, boot_profile, machine, object, tls_secret};
use kindling_tests::{
    Api, Ca, Cluster, Crds, Endpoint, Process, Request, Run, Site, condition, docs, eventually,
    kindling, repository, scratch, write_file,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::chart::{admit_pod, enforce};
use crate::mco;
use crate::rotation::rotate;
use crate::scenario::{self, HOSTS};

const DEPLOYMENT: Kind = Kind("apps/v1", "Deployment");

/// A cluster of its own, without Kindling's CRDs, that notes every request of a ServiceAccount.
pub struct Audited {
    pub site: Site,
    folder: TempDir,
    /// The address that stands for the netboot listener's.
    netboot: String,
}

impl Audited {
    pub fn new(crds: &[Crds]) -> Self {
        let folder = scratch();
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
        });
        let policy = write_file(folder.path().join("policy.json"), policy.to_string());
        let arguments = [
            &format!("--audit-policy-file={}", policy.display()),
            &format!(
                "--audit-log-path={}",
                folder.path().join("audit.log").display()
            ),
            // OpenShift has this on, and it asks more of whoever sets an owner.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        ];
        let site = Site::on(Cluster::private_with(crds, &arguments));
        enforce(&site, &site.system_namespace, "restricted");
        Self {
            site,
            folder,
            netboot: Endpoint::reserve().address,
        }
    }

    /// Installs or upgrades, and returns the notes.
    fn install(&self, mut values: Value) -> String {
        values["url"] = self.site.endpoint.url.clone().into();
        let mut command = helm();
        command
            .env("KUBECONFIG", &self.site.cluster.kubeconfig)
            .env("KUBECACHEDIR", self.folder.path());
        command.args([
            "upgrade",
            "--install",
            "kindling",
            CHART,
            "--values",
            "-",
            "-n",
            &self.site.system_namespace,
        ]);
        command
            .start_with_input(values.to_string().as_bytes())
            .wait()
            .success()
    }

    fn token(&self, account: &str) -> String {
        let arguments = [
            "create",
            "token",
            account,
            "-n",
            &self.site.system_namespace,
        ];
        self.site
            .cluster
            .kubectl()
            .args(arguments)
            .run()
            .success()
            .trim()
            .into()
    }

    /// Does as the kubelet would with each Deployment, on loopback, and waits for its probes.
    pub fn start(&self) -> [Process; 2] {
        let site = &self.site;
        ["kindling-secretgen", "kindling-mcs"].map(|name| {
            let deployment = site
                .api()
                .get(DEPLOYMENT, &site.system_namespace, name)
                .unwrap();
            admit_pod(site, &deployment).unwrap();
            let pod = &deployment["spec"]["template"]["spec"];
            let (container, probes) = (&pod["containers"][0], Endpoint::reserve().address);
            let mut command = kindling();
            for argument in container["args"].as_array().unwrap().iter().map(text) {
                command.arg(match argument.split_once('=') {
                    Some((flag @ "--listen", _)) => format!("{flag}={}", site.endpoint.address),
                    Some((flag @ "--metrics-listen", _)) => format!("{flag}={probes}"),
                    Some((flag @ "--netboot-listen", _)) => format!("{flag}={}", self.netboot),
                    Some((flag @ "--assets", _)) => {
                        format!("{flag}={}", self.folder.path().display())
                    }
                    Some((flag @ "--webhook-listen", _)) => {
                        format!("{flag}={}", Endpoint::reserve().address)
                    }
                    _ => argument.into(),
                });
            }
            command.envs(container["env"].as_array().unwrap().iter().map(|it| {
                match it["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                    Some("metadata.namespace") => (text(&it["name"]), &*site.system_namespace),
                    _ => (text(&it["name"]), text(&it["value"])),
                }
            }));
            let kubeconfig = site
                .cluster
                .kubeconfig_for(&self.token(text(&pod["serviceAccountName"])));
            let mut daemon = command.env("KINDLING_KUBECONFIG", kubeconfig).start();
            for probe in ["livenessProbe", "readinessProbe"] {
                let url = format!(
                    "http://{probes}{}",
                    text(&container[probe]["httpGet"]["path"])
                );
                daemon.wait_until(probe, || Request::get(&url).expecting(200));
            }
            daemon
        })
    }

    /// Each request that was forbidden so far, as account, verb and path.
    fn forbidden(&self) -> Vec<String> {
        let log = fs::read_to_string(self.folder.path().join("audit.log")).unwrap();
        // The last line may be half written.
        let whole = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        let events: Vec<Value> = whole
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let account = |event: &Value| {
            text(&event["user"]["username"])
                .rsplit(':')
                .next()
                .unwrap()
                .to_owned()
        };
        for daemon in ["kindling-secretgen", "kindling-mcs"] {
            assert!(
                events.iter().any(|event| account(event) == daemon),
                "the log has nothing of {daemon}"
            );
        }
        let refused = events
            .iter()
            .filter(|event| event["responseStatus"]["code"] == 403);
        refused
            .map(|event| {
                format!(
                    "{} {} {}",
                    account(event),
                    event["verb"],
                    event["requestURI"]
                )
            })
            .collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn the_charts_netboot_option_gives_the_server_the_rights_that_it_needs() {
    let audited = Audited::new(&[]);
    let site = &audited.site;
    let netboot = json!({"url": "http://boot.example.com", "allow": ["127.0.0.0/8"], "assets": {"persistentVolumeClaim": {"claimName": "images"}}});
    audited.install(json!({"watchNamespaces": [site.namespace], "netboot": netboot}));
    let _daemons = audited.start();
    let settings = json!({"macAddress": "52:54:00:00:00:01", "kernel": "policy.json", "initrd": ["policy.json"], "rootfs": "policy.json"});
    site.apply(&boot_config("a", json!({"netboot": settings})));
    let get = |path| Request::get(format!("http://{}{path}", audited.netboot));
    let archive = get("/initrd/52-54-00-00-00-01").until_status(200).body;
    assert!(crate::netboot::config_in(&archive).contains(&site.pointer("a").token));
    kindling_tests::eventually("the unknown host in `inspect`", || {
        get("/ipxe/52-54-00-00-00-02").send();
        let mut inspect = kindling();
        inspect.args([
            "inspect",
            "--no-probe",
            "--system-namespace",
            &site.system_namespace,
            "--kubeconfig",
        ]);
        let summary = inspect.arg(&site.cluster.kubeconfig).run().success();
        summary.contains("52:54:00:00:00:02").then_some(())
    });
    assert_eq!(audited.forbidden(), [""; 0]);
}

#[test]
fn the_chart_runs_the_main_job_with_no_request_forbidden() {
    let audited = Audited::new(&[Crds::MachineApi]);
    let site = &audited.site;
    let notes = audited.install(json!({"poolNamespaces": [site.namespace]}));
    assert!(
        notes.contains("kubectl create -f deploy/machine-config-crds.yaml"),
        "{notes}"
    );
    let create_crds = || {
        site.cluster
            .kubectl()
            .args(["create", "-f"])
            .arg(repository().join("deploy/machine-config-crds.yaml"))
            .run()
    };
    create_crds().success();
    assert!(create_crds().stderr.contains("AlreadyExists"));
    for object in scenario::objects("worker") {
        site.apply(&object);
    }
    // Its name is taken, which is reported by an Event outside the namespaces that are served.
    site.apply(&boot_config("taken", json!({})));
    site.apply(&manifests::pool("taken"));
    let [mut controller, _server] = audited.start();

    let [first, second] = HOSTS.map(|host| site.provider_pointer(host.name));
    HOSTS[0].assert_booted(&first.boot());
    site.wait_for_phase(HOSTS[0].name, "Fetched");
    let ca = rotate(site, &[]);
    let renewed = eventually("the new CA", || {
        Some(site.pointer("worker")).filter(|it| it.trusts(&ca))
    });
    assert_eq!(renewed.boot().read("/etc/motd"), "hello\n");
    HOSTS[1].assert_booted(&second.boot());
    site.mark_joined(HOSTS[0].name);
    site.wait_for_phase(HOSTS[0].name, "Joined");
    site.delete(MACHINE, HOSTS[1].name);
    eventually("the Secret to go", || {
        site.get(SECRET, "node-1-user-data").is_none().then_some(())
    });
    eventually("the pool's Event", || {
        let events = site.api().list(Kind("v1", "Event"), "default");
        events
            .into_iter()
            .find(|event| event["involvedObject"]["kind"] == POOL.1)
    });
    controller.terminate().success();
    assert_eq!(audited.forbidden(), [""; 0]);

    let server = Api::new(
        &site.api().url,
        &site.api().ca,
        &audited.token("kindling-mcs"),
    );
    let [own, machines] =
        [&site.system_namespace, &site.namespace].map(|it| site.api().path(SECRET, it));
    server
        .request(&format!(
            "{own}?fieldSelector=metadata.name%3Dkindling-serving"
        ))
        .expecting(200)
        .unwrap();
    let others = [
        format!("{own}/kindling-ca"),
        format!("{own}?fieldSelector=metadata.name%3Dkindling-ca"),
        format!("{machines}/worker-user-data"),
        own,
        machines,
    ];
    for path in &others {
        assert_eq!(server.request(path).send().status, 403, "{path}");
    }
    eventually("the audit log to show those", || {
        (audited.forbidden().len() == others.len()).then_some(())
    });
}

#[test]
fn each_option_brings_the_rights_that_it_needs() {
    let audited = Audited::new(&[Crds::MachineConfig, Crds::MachineApi]);
    let site = &audited.site;
    mco::begin_update(site);
    kindling_tests::openshift::add_join_credentials(site);
    let (ca, pki) = (Ca::generate(), site.create_namespace("pki"));
    site.api().apply(
        &pki,
        &object(
            CONFIG_MAP,
            "roots",
            json!({"data": {"ca.crt": ca.pem.cert}}),
        ),
    );
    site.api()
        .apply(&pki, &tls_secret("boot", &ca.issue(&["127.0.0.1"])));
    audited.install(json!({
        "poolNamespaces": [site.namespace], "watchNamespaces": [site.create_namespace("tenant")],
        "outsideCA": {"bundle": format!("configmap/{pki}/roots/ca.crt"), "tlsSecret": format!("{pki}/boot")},
        "openshiftJoin": true, "secretSources": true, "webhook": true, "approvalPolicy": true, "clusterAPI": true,
        "log": {"level": "debug", "format": "json"},
    }));
    let config = manifests::ignition_file("3.2.0", "/etc/private", "kept").to_string();
    let source = object(SECRET, "source", json!({"stringData": {"config": config}}));
    site.apply(&manifests::labelled(source, "kindling.dev/source", "true"));
    let from = json!([{"secretKeyRef": {"name": "source", "key": "config"}}]);
    site.apply(&boot_profile(
        "all",
        json!({"selector": {}, "requireApproval": true, "ignitionFrom": from}),
    ));
    site.apply(&machine("node", "worker"));
    let daemons = audited.start();

    let pointer = site.provider_pointer("node");
    assert!(pointer.trusts(&ca.pem.cert));
    site.patch(
        kindling_tests::kind::BOOT_CONFIG,
        "node",
        &json!({"spec": {"approved": true}}),
    );
    let root = pointer.boot();
    mco::assert_can_join(&root, "rendered-a");
    assert_eq!(root.read("/etc/private"), "kept");
    site.wait_for_phase("node", "Fetched");
    eventually("the webhook's caBundle", || {
        let config = site.get(
            Kind(
                "admissionregistration.k8s.io/v1",
                "MutatingWebhookConfiguration",
            ),
            "kindling",
        )?;
        config["webhooks"][0]["clientConfig"]
            .get("caBundle")
            .cloned()
    });
    assert!(
        daemons
            .iter()
            .all(|daemon| daemon.stderr().starts_with('{'))
    );
    assert_eq!(audited.forbidden(), [""; 0]);
}

/// Does as `clusterctl init --target-namespace` does with the provider's repository.
fn init_provider(site: &Site) {
    let folder = scratch();
    let mut script = std::process::Command::new(repository().join("scripts/clusterctl-repository"));
    let path = PathBuf::from(script.arg(folder.path()).run().success().trim());
    let metadata = fs::read_to_string(path.with_file_name("metadata.yaml")).unwrap();
    let series = &manifests::parse(&metadata)[0]["releaseSeries"];
    let version = path
        .parent()
        .unwrap()
        .file_name()
        .unwrap()
        .to_string_lossy();
    let mut prefixes = series.as_array().unwrap().iter();
    assert!(prefixes.any(|it| version.starts_with(&format!("v{}.{}.", it["major"], it["minor"]))));

    let components = fs::read_to_string(path)
        .unwrap()
        .replace("${KINDLING_URL}", &site.endpoint.url)
        .replace("${KINDLING_IMAGE}", "registry.example.com/kindling:1")
        .replace("${KINDLING_PORT:=443}", "443");
    assert!(!components.contains("${") && !components.contains("$$"));
    for mut object in manifests::parse(&components) {
        let target = json!(site.system_namespace);
        if object["kind"] == "Namespace" {
            object["metadata"]["name"] = target.clone();
        }
        for field in ["/metadata/namespace", "/subjects/0/namespace"] {
            if let Some(namespace) = object.pointer_mut(field) {
                assert_eq!(*namespace, "kindling-system");
                *namespace = target.clone();
            }
        }
        site.apply(&object);
    }
}

#[test]
fn the_clusterctl_provider_serves_every_namespace_and_a_fault_in_one_holds_no_other() {
    let audited = Audited::new(&[Crds::ClusterApi, Crds::Ipam]);
    let site = &audited.site;
    init_provider(site);
    // The API server refuses every new object in a namespace that is being deleted.
    let (api, broken) = (site.api(), site.create_namespace("broken"));
    api.apply(&broken, &boot_config("node", json!({})));
    api.delete(Kind("v1", "Namespace"), "", &broken);
    let _daemons = audited.start();
    eventually("the refusal of its Secret", || {
        let config = api.get(kindling_tests::kind::BOOT_CONFIG, &broken, "node")?;
        (condition(&config, "Ready")["reason"] == "WriteRefused").then_some(())
    });

    // The controller watches a ConfigMap of this name in its own namespace too.
    let config = manifests::ignition_file("3.2.0", "/etc/motd", "hello").to_string();
    let source = object(
        CONFIG_MAP,
        "kindling-ca",
        json!({"data": {"config": config}}),
    );
    site.apply(&manifests::labelled(source, "kindling.dev/source", "true"));
    let spec = json!({
        "ignitionFrom": [{"configMapKeyRef": {"name": "kindling-ca", "key": "config"}}],
        "network": {"addressesFromPools": [from_pool("ens192", "lab")]},
    });
    site.apply(&boot_config("node", spec));
    Ipam::new(api, &site.namespace).serve(1);
    site.wait_for_condition("node", "ConfigValid", "True");
    let root = site.pointer("node").boot();
    assert_eq!(root.read("/etc/motd"), "hello");
    let keyfile = root.read("/etc/NetworkManager/system-connections/ens192.nmconnection");
    assert!(keyfile.contains("192.0.2.100/24"), "{keyfile}");
    site.wait_for_phase("node", "Fetched");
    let mut forbidden = audited.forbidden();
    forbidden.retain(|request| !request.contains(&broken));
    assert_eq!(forbidden, [""; 0]);
}

#[test]
fn url_is_enough_on_a_bare_cluster_and_an_upgrade_can_make_it_a_tenant() {
    let audited = Audited::new(&[]);
    let site = &audited.site;
    let notes = audited.install(json!({}));
    assert!(
        notes.contains(&format!("BootConfigs of: {}", site.system_namespace)),
        "{notes}"
    );
    audited.install(json!({"watchNamespaces": [site.namespace, site.system_namespace]}));
    let upgrade = docs::blocks("docs/how-to/install.md", "sh").concat();
    let upgrade = upgrade
        .lines()
        .find(|line| line.ends_with("deploy/chart/crds"))
        .unwrap();
    site.cluster
        .kubectl()
        .current_dir(repository())
        .args(upgrade.split(' ').skip(1))
        .run()
        .success();

    site.apply(&boot_config("node", json!({"hostname": "node"})));
    let _daemons = audited.start();
    assert_eq!(site.pointer("node").boot().read("/etc/hostname"), "node\n");
    site.wait_for_phase("node", "Fetched");
    assert_eq!(audited.forbidden(), [""; 0]);
}

#[test]
fn kustomize_applies_with_the_url_set_in_one_place() {
    let site = Site::on(Cluster::private(&[]));
    for name in ["openshift-machine-api", "openshift-machine-config-operator"] {
        site.apply(&object(Kind("v1", "Namespace"), name, json!({})));
    }
    let copy = scratch();
    std::process::Command::new("cp")
        .arg("-r")
        .arg(repository().join("deploy"))
        .arg(copy.path())
        .run()
        .success();
    let folder = copy.path().join("deploy/kustomize");
    let shipped = fs::read_to_string(folder.join("kustomization.yaml")).unwrap();
    let edited = shipped
        .replace("boot.example.com", "mine.example.org")
        .replace("components: []", "components: [openshift]");
    for (kustomization, url, join) in [
        (shipped, "https://boot.example.com", "false"),
        (edited, "https://mine.example.org", "true"),
    ] {
        write_file(folder.join("kustomization.yaml"), kustomization);
        site.cluster
            .kubectl()
            .args(["apply", "--server-side", "-k"])
            .arg(&folder)
            .run()
            .success();
        for (name, value) in [("kindling-secretgen", url), ("kindling-mcs", join)] {
            let deployment = site.api().get(DEPLOYMENT, "kindling-system", name).unwrap();
            admit_pod(&site, &deployment).unwrap();
            let env = deployment["spec"]["template"]["spec"]["containers"][0]["env"]
                .as_array()
                .unwrap();
            assert_eq!(
                env.iter().map(|it| text(&it["value"])).collect::<Vec<_>>(),
                [value]
            );
        }
        let roles = site.api().list(
            Kind("rbac.authorization.k8s.io/v1", "Role"),
            "openshift-machine-config-operator",
        );
        assert_eq!(roles.len(), usize::from(join == "true"));
    }
    assert!(site.get(CRD, "bootconfigs.kindling.dev").is_some());
}
