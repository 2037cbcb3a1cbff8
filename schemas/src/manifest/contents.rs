//! What reading a file yields.

use serde_json::Value;

use super::fault::Fault;
use crate::butane::MANIFEST_KEY;
use crate::kinds::Kind;
use crate::{FieldPath, Key, Reason};

/// The namespace of an object that names none.
pub const DEFAULT_NAMESPACE: &str = "default";

/// Where in its file an object is: which document, and which item of the lists in that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub(super) document: usize,
    pub(super) path: FieldPath,
}

/// An object of a kind that Kindling reads. It has no `Debug`, because it may be a Secret.
pub struct Manifest {
    /// The object's kind.
    pub kind: Kind,
    /// The object's namespace and name.
    pub key: Key,
    /// The object. It has its `apiVersion`, `kind` and namespace, even where the file only implies them.
    pub value: Value,
    /// Where the object is in its file.
    pub place: Place,
}

/// All that one file holds for Kindling.
#[derive(Default)]
pub struct Contents {
    /// The objects, in the order of the file.
    pub manifests: Vec<Manifest>,
    /// The plain Ignition configs.
    pub ignition: Vec<(Place, Value)>,
    /// The config of a plain Butane file. Only [`read_butane`](super::read_butane) gives one.
    pub butane: Option<(Place, Value)>,
    /// What could not be read.
    pub faults: Vec<Fault>,
    /// What is meant for the machines, and is left out or misread. These stop nothing from being served.
    pub warnings: Vec<Fault>,
    /// Whether the file has nothing but white space.
    pub blank: bool,
}

impl Contents {
    /// Returns whether the file has an object or an Ignition config that is not written as Butane.
    pub fn has_other_than_butane(&self) -> bool {
        let is_other = |manifest: &Manifest| manifest.value.get(MANIFEST_KEY).is_none();
        !self.ignition.is_empty() || self.manifests.iter().any(is_other)
    }

    /// Returns whether the file has Butane, of any variant.
    pub fn has_butane(&self) -> bool {
        let is_butane = |manifest: &Manifest| manifest.value.get(MANIFEST_KEY).is_some();
        let is_for_butane = |fault: &Fault| fault.diagnostic.reason == Reason::ButaneConfig;
        self.manifests.iter().any(is_butane) || self.faults.iter().any(is_for_butane)
    }
}

impl From<Fault> for Contents {
    fn from(fault: Fault) -> Self {
        Self {
            faults: vec![fault],
            ..Self::default()
        }
    }
}
