//! One test's installation of Kindling on a cluster that other tests may be using.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::kind::{BOOT_CONFIG, CONFIG_MAP, Kind, MACHINE, SECRET};
use crate::{
    Api, Cluster, Endpoint, Pointer, Process, Run, condition, eventually_ok, kindling, manifests,
};

/// Two namespaces and an address. Objects are in [`Site::namespace`] unless they say otherwise.
///
/// Pools and MachineConfigs have no namespace, so name them with [`Site::unique`].
pub struct Site {
    pub cluster: Arc<Cluster>,
    /// The pool namespace.
    pub namespace: String,
    pub system_namespace: String,
    pub endpoint: Endpoint,
    id: u32,
    /// Paths to delete at the end, so that later tests' daemons do not work through them.
    cluster_scoped: Mutex<BTreeSet<String>>,
}

impl Site {
    /// A site on the shared cluster.
    pub fn shared() -> Self {
        Self::on(Cluster::shared())
    }

    pub fn on(cluster: Arc<Cluster>) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let id = COUNT.fetch_add(1, Ordering::Relaxed);
        let mut site = Self {
            cluster,
            namespace: String::new(),
            system_namespace: String::new(),
            endpoint: Endpoint::reserve(),
            id,
            cluster_scoped: Mutex::default(),
        };
        site.namespace = site.create_namespace("machines");
        site.system_namespace = site.create_namespace("system");
        site
    }

    /// A name that no other site has.
    pub fn unique(&self, name: &str) -> String {
        format!("{name}-t{}", self.id)
    }

    /// Creates a namespace and returns its unique name.
    pub fn create_namespace(&self, name: &str) -> String {
        let name = self.unique(name);
        self.api().apply(
            "",
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        );
        name
    }

    pub fn api(&self) -> &Api {
        &self.cluster.api
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let stored = self.api().apply(&self.namespace, object);
        if let (None, Some(name)) = (
            stored["metadata"].get("namespace"),
            stored["metadata"]["name"].as_str(),
        ) {
            let path = format!("{}/{name}", self.api().path(Kind::of(object), ""));
            self.cluster_scoped.lock().unwrap().insert(path);
        }
        stored
    }

    /// Applies every document of a YAML text.
    #[track_caller]
    pub fn apply_yaml(&self, text: &str) {
        for object in manifests::parse(text) {
            self.apply(&object);
        }
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Option<Value> {
        self.api().get(kind, &self.namespace, name)
    }

    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: &Value) -> Value {
        self.api().patch(kind, &self.namespace, name, patch)
    }

    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        self.api().delete(kind, &self.namespace, name);
    }

    /// Waits until a BootConfig's condition has this status, and returns the condition.
    #[track_caller]
    pub fn wait_for_condition(&self, boot_config: &str, name: &str, status: &str) -> Value {
        eventually_ok(
            &format!("{name}={status} on BootConfig {boot_config}"),
            || {
                let object = self
                    .get(BOOT_CONFIG, boot_config)
                    .ok_or("it does not exist")?;
                match condition(&object, name) {
                    found if found["status"] == status => Ok(found.clone()),
                    _ => Err(format!("its status is {}", object["status"])),
                }
            },
        )
    }

    /// Waits for the Secret of a BootConfig, and decodes it.
    #[track_caller]
    pub fn pointer(&self, boot_config: &str) -> Pointer {
        self.pointer_in(&self.namespace, boot_config)
    }

    /// The same in another namespace.
    #[track_caller]
    pub fn pointer_in(&self, namespace: &str, boot_config: &str) -> Pointer {
        Pointer::from_secret(&self.api().wait_for(
            SECRET,
            namespace,
            &format!("{boot_config}-user-data"),
        ))
    }

    /// Does as a Machine API provider does: follows the Machine's reference until it leads to a Secret.
    #[track_caller]
    pub fn provider_pointer(&self, machine: &str) -> Pointer {
        Pointer::from_secret(&eventually_ok(
            &format!("the user data of Machine {machine}"),
            || {
                let machine = self
                    .get(MACHINE, machine)
                    .ok_or("the Machine does not exist")?;
                let name = &machine["spec"]["providerSpec"]["value"]["userDataSecret"]["name"];
                let name = name.as_str().ok_or("the Machine names no Secret")?;
                self.get(SECRET, name)
                    .ok_or_else(|| format!("it names {name}, which does not exist"))
            },
        ))
    }

    /// The bundle that the controller publishes for its own CA.
    pub fn ca(&self) -> Option<String> {
        let config_map = self
            .api()
            .get(CONFIG_MAP, &self.system_namespace, "kindling-ca")?;
        config_map["data"]["ca-bundle.crt"]
            .as_str()
            .map(String::from)
    }

    fn daemon(&self, arguments: &[&str]) -> Command {
        let mut command = kindling();
        // What is set in the environment, a test can override with a flag.
        command
            .args(arguments)
            .env("KINDLING_KUBECONFIG", &self.cluster.kubeconfig);
        command.env("KINDLING_LEASE_DURATION", "5s");
        command.args([
            "--system-namespace",
            &self.system_namespace,
            "--pool-namespace",
            &self.namespace,
        ]);
        command
    }

    /// The controller's command line, to add to and [`Run::start`].
    pub fn secretgen(&self) -> Command {
        self.daemon(&["secretgen", "--url", &self.endpoint.url])
    }

    /// The server's command line, to add to and [`Run::start`].
    pub fn mcs(&self) -> Command {
        self.mcs_at(&self.endpoint)
    }

    /// The command line of a further server.
    pub fn mcs_at(&self, endpoint: &Endpoint) -> Command {
        self.daemon(&["mcs", "start", "--listen", &endpoint.address])
    }

    /// Starts the controller and the server, in that order, and waits until the server is ready.
    #[track_caller]
    pub fn start(&self) -> [Process; 2] {
        let (mut secretgen, mut mcs) = (self.secretgen().start(), self.mcs().start());
        secretgen.wait_until("the controller to publish its CA", || {
            self.ca().ok_or("there is none")
        });
        self.endpoint.wait_ready(&mut mcs, || self.ca());
        [secretgen, mcs]
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        for path in self.cluster_scoped.lock().unwrap().iter() {
            // The test may have deleted the object, or stopped the API server.
            let _ = self.api().request(path).method("DELETE").try_send();
        }
    }
}
