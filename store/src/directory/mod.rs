//! A folder of manifests in place of a cluster.

mod attach;
mod collect;
mod disk;
mod entry;
mod folder;
mod follow;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod layout;
mod ledger;
mod remembered;
mod scan;
mod serve;
mod settle;
mod socket;
mod source;

use kindling_schemas::Key;
use kindling_schemas::kinds::Kind;
use kindling_schemas::manifest::DEFAULT_NAMESPACE;
use kindling_schemas::world::PoolAccess;

pub use self::attach::{Attached, attach};
pub use self::disk::DiskError;
pub use self::folder::{Folder, IgnitionFile, Location, read};
pub use self::layout::{pointer_path, secret_path};
pub use self::serve::{OpenError, ServedFolder, open};

type Id = (Kind, Key);

fn pool_access() -> PoolAccess {
    PoolAccess {
        namespaces: [DEFAULT_NAMESPACE.into()].into(),
        everywhere: true,
    }
}
