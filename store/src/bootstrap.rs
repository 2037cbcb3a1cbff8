//! Reads the folder that OpenShift's bootstrap node serves its control plane from.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kindling_schemas::kinds::Kind;
use kindling_schemas::world::{Change, Join, PoolAccess, PoolInputs};
use kindling_schemas::{World, manifest, names};
use serde_json::Value;

/// Why a pool cannot be served from the folder.
#[derive(Debug, thiserror::Error)]
pub enum BootstrapError {
    /// The file of the pool or of its rendered config does not exist.
    #[error("{} does not exist", .0.display())]
    NotFound(PathBuf),
    /// The pool may be served later. The text says what is in the way.
    #[error("{0}")]
    Unavailable(String),
}

/// The files that the installer leaves on the bootstrap node.
#[derive(Clone, Debug)]
pub struct BootstrapFolder {
    /// The folder with `machine-pools` and `machine-configs`.
    pub base: PathBuf,
    /// The kubeconfig that the nodes join with.
    pub kubeconfig: PathBuf,
    /// Each registry, and the file under `base` with its CA.
    pub registry_cas: Vec<(String, PathBuf)>,
}

impl BootstrapFolder {
    /// Returns a pool's inputs. It reads the files anew, since the installer may still be writing them.
    pub fn pool(&self, name: &str) -> Result<Arc<PoolInputs>, BootstrapError> {
        // Early workers must keep retrying until the cluster's own server takes over.
        if !matches!(name, "master" | "arbiter") {
            return Err(BootstrapError::Unavailable(
                "the bootstrap node serves only master and arbiter".into(),
            ));
        }
        let pool = self.object(&format!("machine-pools/{name}.yaml"))?;
        let rendered = pool["status"]["configuration"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        if !names::is_object_name(&rendered) {
            return Err(BootstrapError::NotFound(self.base.join("machine-configs")));
        }
        let config = self.object(&format!("machine-configs/{rendered}.yaml"))?;
        let controller = self
            .object("controller-config/machine-config-controller.yaml")
            .map_err(required)?;
        let kubeconfig = read(&self.kubeconfig).map_err(required)?;
        let mut registry_cas = Vec::new();
        for (registry, file) in &self.registry_cas {
            let ca = read(&self.base.join(file)).map_err(required)?;
            registry_cas.push((registry.clone(), ca));
        }
        let mut changes = Vec::new();
        // The files' names decide, whatever the objects call themselves.
        for (kind, mut object, name) in [
            (Kind::Pool, pool, name),
            (Kind::MachineConfig, config, &rendered),
            (
                Kind::ControllerConfig,
                controller,
                "machine-config-controller",
            ),
        ] {
            if !object["metadata"].is_object() {
                object["metadata"] = Value::Null;
            }
            object["metadata"]["name"] = name.into();
            changes.push(Change::Put(kind.decode(&object)));
        }
        changes.push(Change::Join(Join::Bootstrap {
            kubeconfig,
            registry_cas,
        }));
        let mut world = World::new(PoolAccess::default());
        world.apply(changes);
        world.pool(name).map_err(required)
    }

    /// Returns `spec.tlsSecurityProfile` of the cluster's APIServer object, or null.
    pub fn tls_profile(&self) -> Result<Value, BootstrapError> {
        match self.object("api-server/api-server.yaml") {
            Err(BootstrapError::NotFound(_)) => Ok(Value::Null),
            object => Ok(object?["spec"]["tlsSecurityProfile"].clone()),
        }
    }

    /// Returns the first object of a file under `base`.
    fn object(&self, file: &str) -> Result<Value, BootstrapError> {
        let path = self.base.join(file);
        let object = manifest::documents(&read(&path)?)
            .ok()
            .and_then(|all| all.into_iter().find(Value::is_object));
        let path = path.display();
        object.ok_or_else(|| {
            BootstrapError::Unavailable(format!(
                "{path} holds no object; run `kindling check` on it"
            ))
        })
    }
}

fn read(path: &Path) -> Result<Vec<u8>, BootstrapError> {
    match std::fs::read(path) {
        Ok(bytes) if bytes.is_empty() => Err(BootstrapError::Unavailable(format!(
            "{} is empty",
            path.display()
        ))),
        Ok(bytes) => Ok(bytes),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(BootstrapError::NotFound(path.into()))
        }
        Err(error) => Err(BootstrapError::Unavailable(format!(
            "{}: {error}",
            path.display()
        ))),
    }
}

/// Makes a missing file a reason to retry, and not a 404, which would end the boot.
fn required(error: impl ToString) -> BootstrapError {
    BootstrapError::Unavailable(error.to_string())
}
