//! The commands of the tutorials for OpenShift and Cluster API. The VM test runs the lab's.
//!
//! Each installs the chart under its usual name, with its cluster-scoped roles, and so needs a cluster of its own.

use std::fs;

use kindling_tests::kind::{CRD, Kind, MACHINE};
use kindling_tests::manifests::object;
use kindling_tests::openshift::add_join_credentials;
use kindling_tests::{
    Crds, Run, Site, docs, eventually_eq, repository, scratch, shell, write_file,
};
use serde_json::json;
use tempfile::TempDir;

use crate::cluster_api::{Core, V1BETA2};
use crate::install::Audited;
use crate::mco;

/// A reader's terminal: a checkout's `deploy` folder, and a kubeconfig that the commands may change.
struct Terminal(TempDir);

impl Terminal {
    fn on(site: &Site) -> Self {
        let folder = scratch();
        std::os::unix::fs::symlink(repository().join("deploy"), folder.path().join("deploy"))
            .unwrap();
        fs::copy(&site.cluster.kubeconfig, folder.path().join("kubeconfig")).unwrap();
        Self(folder)
    }

    fn save(&self, name: &str, text: &str) {
        write_file(self.0.path().join(name), text);
    }

    #[track_caller]
    fn run(&self, commands: &str) -> String {
        shell(commands, self.0.path())
            .env("KUBECONFIG", self.0.path().join("kubeconfig"))
            .run()
            .success()
    }
}

/// Returns a cluster on which the tutorial's namespace exists, and Kindling is not installed.
fn cluster_with(namespace: &str, crds: &[Crds]) -> Audited {
    let mut audited = Audited::new(crds);
    let site = &mut audited.site;
    site.apply(&object(Kind("v1", "Namespace"), namespace, json!({})));
    (site.namespace, site.system_namespace) = (namespace.into(), "kindling-system".into());
    audited
}

#[test]
fn the_openshift_tutorial_gives_a_new_machine_of_a_set_its_own_config() {
    const PAGE: &str = "docs/tutorials/openshift.md";
    const SET: Kind = Kind(MACHINE.0, "MachineSet");
    let [install, describe, scale, follow] = &docs::blocks(PAGE, "sh")[..] else {
        panic!("the steps of {PAGE} have changed")
    };
    let audited = cluster_with(
        "openshift-machine-api",
        &[Crds::MachineConfig, Crds::MachineApi],
    );
    let (site, terminal) = (&audited.site, Terminal::on(&audited.site));
    mco::begin_update(site);
    add_join_credentials(site);
    let labels = json!({"set": "edge"});
    let provider =
        json!({"kind": "OpenstackProviderSpec", "userDataSecret": {"name": "worker-user-data"}});
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"providerSpec": {"value": provider}}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    site.apply(&object(SET, "edge", json!({"spec": spec})));

    // There is no router, so machines reach the server on loopback.
    let values = docs::blocks(PAGE, "yaml")
        .concat()
        .replace("https://boot.apps.example.com", &site.endpoint.url)
        .replace("Route", "ClusterIP");
    terminal.save("values.yaml", &values);
    terminal.run(install);
    let _daemons = audited.start();
    terminal.run(describe);
    terminal.run(scale);

    // These are the steps of the set's controller and of the provider.
    let set = site.get(SET, "edge").unwrap();
    assert_eq!(set["spec"]["replicas"], 1);
    let mut machine = object(MACHINE, "", set["spec"]["template"].clone());
    machine["metadata"]["name"] = "edge-x7k2p".into();
    site.apply(&machine);
    let root = site.provider_pointer("edge-x7k2p").boot();
    assert_eq!(root.read("/etc/site.env"), "NODE=edge-x7k2p\n");
    mco::assert_can_join(&root, "rendered-a");

    let node = json!({"nodeRef": {"name": "edge-x7k2p"}});
    site.api()
        .patch_status(MACHINE, &site.namespace, "edge-x7k2p", &node);
    site.wait_for_phase("edge-x7k2p", "Joined");
    let output = terminal.run(follow);
    for shown in ["Joined", "Healthy", "/etc/site.env", "BootProfile"] {
        assert!(output.contains(shown), "{shown}: {output}");
    }
}

#[test]
fn the_cluster_api_tutorial_gives_a_worker_a_join_token_until_it_has_joined() {
    const PAGE: &str = "docs/tutorials/cluster-api.md";
    const DEPLOYMENT: Kind = Kind(V1BETA2, "MachineDeployment");
    let [install, describe, roll_out, follow] = &docs::blocks(PAGE, "sh")[..] else {
        panic!("the steps of {PAGE} have changed")
    };
    let audited = cluster_with("lab", &[Crds::ClusterApi]);
    let (site, terminal) = (&audited.site, Terminal::on(&audited.site));
    let core = Core(site, V1BETA2);
    add_machine_deployment_kind(site);
    let kubeadm = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfigTemplate", "name": "old"});
    let spec = json!({"template": {"spec": {"bootstrap": {"configRef": kubeadm}}}});
    site.apply(&object(DEPLOYMENT, "workers", json!({"spec": spec})));
    core.add_kubeconfig();
    core.pause(false);

    terminal.run(&install.replace("https://boot.example.com", &site.endpoint.url));
    let _daemons = audited.start();
    terminal.save("workers.yaml", &docs::blocks(PAGE, "yaml").concat());
    terminal.run(describe);
    terminal.run(roll_out);
    let deployment = site.get(DEPLOYMENT, "workers").unwrap();
    assert_eq!(
        deployment["spec"]["template"]["spec"]["bootstrap"]["configRef"],
        json!({"apiGroup": "kindling.dev", "kind": "BootConfigTemplate", "name": "workers"})
    );

    let root = core.launch("a").boot();
    let join = root.read("/etc/kubernetes/join.yaml");
    assert!(join.contains("lab.example.com:6443"), "{join}");
    assert_eq!(root.read("/etc/motd"), "This is a-m.\n");
    let join_tokens = || site.cluster.bootstrap_tokens("lab", "a").len();
    assert_eq!(join_tokens(), 1);
    core.join("a");
    eventually_eq("the join token to be deleted", 0, join_tokens);
    site.wait_for_phase("a", "Joined");
    let output = terminal.run(follow);
    for shown in ["Joined", "Healthy"] {
        assert!(output.contains(shown), "{shown}: {output}");
    }
}

/// Kindling does not read this kind, so the harness has no CRD for it.
fn add_machine_deployment_kind(site: &Site) {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec = json!({
        "group": "cluster.x-k8s.io", "scope": "Namespaced",
        "names": {"kind": "MachineDeployment", "plural": "machinedeployments"},
        "versions": [{"name": "v1beta2", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    });
    let name = "machinedeployments.cluster.x-k8s.io";
    site.apply(&object(CRD, name, json!({"spec": spec})));
    site.api()
        .request(&format!("/apis/{V1BETA2}/machinedeployments"))
        .until_status(200);
}
