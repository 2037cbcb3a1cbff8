//! What OpenShift keeps for its nodes to join with. The names are fixed, so these need a private cluster.

use serde_json::json;

use crate::Site;
use crate::kind::{CONFIG_MAP, Kind, POOL, SECRET};
use crate::manifests::{data_url, object};

const NAMESPACE: &str = "openshift-machine-config-operator";
pub const API_URL: &str = "https://api-int.example.com:6443";

pub fn base64(text: &str) -> String {
    data_url(text).replace("data:;base64,", "")
}

pub fn add_controller_config(site: &Site) {
    site.apply(&object(Kind("v1", "Namespace"), NAMESPACE, json!({})));
    let infra = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "Infrastructure", "spec": {},
        "status": {"apiServerInternalURI": API_URL},
    });
    let spec = json!({
        "kubeAPIServerServingCAData": base64("kubelet CA"), "cloudProviderCAData": base64("cloud CA"), "infra": infra,
        "additionalTrustBundle": base64("bundle"), "baseOSContainerImage": "os", "cloudProviderConfig": "", "clusterDNSIP": "",
        "dns": {"apiVersion": "config.openshift.io/v1", "kind": "DNS", "spec": {}}, "images": {}, "ipFamilies": "IPv4",
        "network": {"mtuMigration": {}}, "proxy": {}, "releaseImage": "release", "rootCAData": base64("root CA"),
    });
    site.apply(&object(
        Kind(POOL.0, "ControllerConfig"),
        "machine-config-controller",
        json!({"spec": spec}),
    ));
}

pub fn add_join_credentials(site: &Site) {
    let bundle = json!({"binaryData": {"ca-bundle.crt": base64("API CA")}});
    site.api()
        .apply(NAMESPACE, &object(CONFIG_MAP, "kubeconfig-data", bundle));
    let token = json!({"stringData": {"token": "join"}});
    site.api()
        .apply(NAMESPACE, &object(SECRET, "node-bootstrapper-token", token));
}
