//! Installs CRDs: Kindling's own, and other projects' real ones or else stand-ins.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::kind::{CRD, Kind};
use crate::programs::shared_data;
use crate::scratch::read_lossy;
use crate::{Api, Run, kindling, manifests};

/// A set of CRDs that come together.
#[derive(Clone, Copy, PartialEq)]
pub enum Crds {
    Kindling,
    MachineConfig,
    MachineApi,
    ClusterApi,
    Ipam,
    Metal3,
    Tinkerbell,
    Assisted,
}

use Crds::*;

const MCO: &str = "machineconfiguration.openshift.io/v1";

/// Each row has the set, the file (`<folder>/<plural>`) and the kind.
const UPSTREAM: &[(Crds, &str, Kind)] = &[
    (
        MachineConfig,
        "openshift/machineconfigs",
        Kind(MCO, "MachineConfig"),
    ),
    (
        MachineConfig,
        "openshift/machineconfigpools",
        Kind(MCO, "MachineConfigPool"),
    ),
    (
        MachineConfig,
        "openshift/controllerconfigs",
        Kind(MCO, "ControllerConfig"),
    ),
    (
        MachineConfig,
        "openshift/machineosconfigs",
        Kind(MCO, "MachineOSConfig"),
    ),
    (
        MachineConfig,
        "openshift/machineosbuilds",
        Kind(MCO, "MachineOSBuild"),
    ),
    (
        MachineApi,
        "openshift/machines",
        Kind("machine.openshift.io/v1beta1", "Machine"),
    ),
    (
        MachineApi,
        "openshift/machinesets",
        Kind("machine.openshift.io/v1beta1", "MachineSet"),
    ),
    (
        ClusterApi,
        "cluster-api/clusters",
        Kind("cluster.x-k8s.io/v1beta2", "Cluster"),
    ),
    (
        ClusterApi,
        "cluster-api/machines",
        Kind("cluster.x-k8s.io/v1beta2", "Machine"),
    ),
    (
        Ipam,
        "cluster-api/ipaddressclaims",
        Kind("ipam.cluster.x-k8s.io/v1beta2", "IPAddressClaim"),
    ),
    (
        Ipam,
        "cluster-api/ipaddresses",
        Kind("ipam.cluster.x-k8s.io/v1beta2", "IPAddress"),
    ),
    (
        Metal3,
        "metal3/baremetalhosts",
        Kind("metal3.io/v1alpha1", "BareMetalHost"),
    ),
    (
        Metal3,
        "metal3/metal3machines",
        Kind("infrastructure.cluster.x-k8s.io/v1beta2", "Metal3Machine"),
    ),
    (
        Tinkerbell,
        "tinkerbell/hardware",
        Kind("tinkerbell.org/v1alpha1", "Hardware"),
    ),
    (
        Tinkerbell,
        "tinkerbell/tinkerbellmachines",
        Kind(
            "infrastructure.cluster.x-k8s.io/v1beta1",
            "TinkerbellMachine",
        ),
    ),
    (
        Assisted,
        "assisted/nmstateconfigs",
        Kind("agent-install.openshift.io/v1beta1", "NMStateConfig"),
    ),
];

static UPSTREAM_FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    shared_data(
        "upstream-crds",
        "other projects' real CRDs are left out, for stand-ins that accept any field",
    )
});

impl Crds {
    pub const ALL: &[Self] = &[
        Kindling,
        MachineConfig,
        MachineApi,
        ClusterApi,
        Ipam,
        Metal3,
        Tinkerbell,
        Assisted,
    ];
}

/// Returns once the API server serves all of them.
pub(crate) fn install(api: &Api, sets: &[Crds]) {
    let own = match sets.contains(&Kindling) {
        true => manifests::parse(&kindling().arg("crds").run().success()),
        false => Vec::new(),
    };
    for crd in &own {
        api.apply("", crd);
    }
    let upstream = || UPSTREAM.iter().filter(|(set, ..)| sets.contains(set));
    for &(_, file, kind) in upstream() {
        let text = match &*UPSTREAM_FOLDER {
            Some(folder) => read_lossy(&folder.join(format!("{file}.yaml"))),
            None => stand_in(file, kind).to_string(),
        };
        api.request(&api.path(CRD, ""))
            .method("POST")
            .body("application/yaml", text)
            .expecting(201)
            .unwrap();
    }

    let wait_for = |kind: Kind| api.request(&api.path(kind, "")).until_status(200);
    for spec in own.iter().map(|crd| &crd["spec"]) {
        let [group, version, kind] = [
            &spec["group"],
            &spec["versions"][0]["name"],
            &spec["names"]["kind"],
        ]
        .map(|field| field.as_str().expect("a complete CRD"));
        wait_for(Kind(&format!("{group}/{version}"), kind));
    }
    for &(.., kind) in upstream() {
        wait_for(kind);
    }
}

fn stand_in(file: &str, Kind(api_version, kind): Kind) -> Value {
    let (_, plural) = file.split_once('/').expect("folder/plural");
    let (group, version) = api_version.split_once('/').expect("group/version");
    json!({
        "apiVersion": CRD.0, "kind": CRD.1,
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": if api_version == MCO { "Cluster" } else { "Namespaced" },
            "versions": [{
                "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
