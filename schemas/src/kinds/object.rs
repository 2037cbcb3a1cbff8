//! A decoded object: its metadata, its body, and what is wrong with it.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use derive_more::Display;
use serde_json::Value;

use crate::kind::Kind;
use crate::{Diagnostic, Digest, Meta, ObjectRef, Owner, Reason, limits};

/// Ties the type of a body to its kind.
pub trait HasKind {
    /// The kind whose objects have this body.
    const KIND: Kind;

    /// Hashes all that was decoded. Each of Kindling's kinds does so by its `Hash`.
    fn decoded_digest(&self) -> Option<Digest> {
        None
    }
}

/// What Kindling keeps of one kind, apart from its metadata.
pub trait Body: HasKind + Send + Sync + Sized + 'static {
    /// Keeps what can be read of the object, and adds to `problems` for the rest.
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self;

    /// Hashes the whole object. It is used only for a body that has no [`HasKind::decoded_digest`].
    fn digest(object: &Value, _meta: &Meta) -> Digest {
        Digest::of(object)
    }
}

/// A part of a body that no config is rendered from, and that therefore stays out of the object's digest.
#[derive(Clone, Debug, Default)]
pub(super) struct Unhashed<T>(pub(super) T);

impl<T> Hash for Unhashed<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// An object of one kind. It displays as diagnostics name it, such as `BootProfile lab/ntp`.
#[derive(Display)]
#[display("{kind} {}", meta.key)]
pub struct Object<T> {
    /// The object's kind.
    pub kind: Kind,
    /// The object's metadata.
    pub meta: Meta,
    /// The rest of the object. Where there are errors, it holds only the fields that could be read.
    pub body: T,
    /// What decoding found wrong.
    pub problems: Vec<Diagnostic>,
    /// Changes whenever something changes that a config could be rendered from.
    pub digest: Digest,
}

/// The digest stands for all that was decoded.
impl<T> Hash for Object<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl<T: Body> Object<T> {
    /// Decodes an object. This never fails: what cannot be read is among the `problems`.
    pub fn decode(object: &Value) -> Self {
        let mut problems = Vec::new();
        let meta = Meta::decode(&object["metadata"], T::KIND.is_namespaced(), &mut problems);
        let body = T::decode(object, &meta, &mut problems);
        limits::truncate(&mut problems);
        let name = ObjectRef::new(T::KIND, meta.key.clone());
        let problems: Vec<_> = problems
            .into_iter()
            .map(|problem| problem.of(&name))
            .collect();
        let content = body
            .decoded_digest()
            .unwrap_or_else(|| T::digest(object, &meta));
        Self {
            kind: T::KIND,
            digest: Digest::of_fields(&(meta.digest(), content, &problems)),
            meta,
            body,
            problems,
        }
    }
}

impl<T> Object<T> {
    pub(super) fn with_problem(mut self, problem: Diagnostic) -> Self {
        let problem = problem.of(&self);
        self.digest = Digest::of(&(self.digest, &problem));
        self.problems.insert(0, problem);
        self
    }

    /// Returns the object's kind and key.
    pub fn object_ref(&self) -> ObjectRef {
        ObjectRef::new(self.kind, self.meta.key.clone())
    }

    /// Returns a reference that makes this object the controlling owner of another.
    pub fn as_owner(&self) -> Owner {
        Owner {
            api_version: self.kind.api_version().into(),
            kind: self.kind.name().into(),
            name: self.meta.key.name.to_string(),
            uid: self.meta.uid.clone(),
            controller: Some(true),
            block_owner_deletion: None,
        }
    }
}

/// An [`Object`] of any kind.
pub type AnyObject = Arc<dyn Stored>;

/// What can be read of an [`Object`] without knowing its kind.
pub trait Stored: Any + Send + Sync {
    /// Returns [`Object::kind`].
    fn kind(&self) -> Kind;
    /// Returns [`Object::meta`].
    fn meta(&self) -> &Meta;
    /// Returns [`Object::problems`].
    fn problems(&self) -> &[Diagnostic];
    /// Returns [`Object::digest`].
    fn digest(&self) -> Digest;

    /// Returns the error that [`Kind::decode_missing`] gave it, if any.
    fn missing(&self) -> Option<&Diagnostic> {
        self.problems()
            .first()
            .filter(|problem| problem.reason == Reason::ManifestMissing)
    }

    /// Returns the object's kind and key.
    fn object_ref(&self) -> ObjectRef {
        ObjectRef::new(self.kind(), self.meta().key.clone())
    }
}

impl<T: Body> Stored for Object<T> {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn problems(&self) -> &[Diagnostic] {
        &self.problems
    }

    fn digest(&self) -> Digest {
        self.digest
    }
}

/// Returns the object with its body, if it is of that kind.
pub fn downcast<T: Body>(object: &AnyObject) -> Option<Arc<Object<T>>> {
    let any: Arc<dyn Any + Send + Sync> = object.clone();
    any.downcast().ok()
}
