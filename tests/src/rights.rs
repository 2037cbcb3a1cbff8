//! A ServiceAccount for the daemons, whose rights a test gives and takes for each namespace.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::kind::Kind;
use crate::manifests::object;
use crate::{Run, Site};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ACCOUNT: &str = "daemons";

impl Site {
    /// Makes the account, and returns its kubeconfig. It may read pools, and do anything in the system namespace.
    pub fn account(&self) -> PathBuf {
        let namespace = &self.system_namespace;
        let account = object(Kind("v1", "ServiceAccount"), ACCOUNT, json!({}));
        self.api().apply(namespace, &account);
        self.grant(namespace, &["*"]);
        let groups = ["machineconfiguration.openshift.io"];
        let rule = json!({"apiGroups": groups, "resources": ["*"], "verbs": ["list", "watch"]});
        for object in self.role_and_binding("ClusterRole", &self.unique(ACCOUNT), rule) {
            self.apply(&object);
        }
        let mut kubectl = self.cluster.kubectl();
        let token = kubectl
            .args(["create", "token", ACCOUNT, "-n", namespace])
            .run();
        self.cluster.kubeconfig_for(token.success().trim())
    }

    /// Lets the account do anything with these API groups in a namespace, and nothing with others.
    pub fn grant(&self, namespace: &str, api_groups: &[&str]) {
        let rule = json!({"apiGroups": api_groups, "resources": ["*"], "verbs": ["*"]});
        for object in self.role_and_binding("Role", ACCOUNT, rule) {
            self.api().apply(namespace, &object);
        }
    }

    /// Takes all of the account's rights in a namespace, as deleting the namespace does.
    pub fn revoke(&self, namespace: &str) {
        self.api()
            .delete(Kind(RBAC, "RoleBinding"), namespace, ACCOUNT);
    }

    fn role_and_binding(&self, kind: &str, name: &str, rule: Value) -> [Value; 2] {
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": self.system_namespace}],
        });
        [
            object(Kind(RBAC, kind), name, json!({"rules": [rule]})),
            object(Kind(RBAC, &format!("{kind}Binding")), name, binding),
        ]
    }
}
