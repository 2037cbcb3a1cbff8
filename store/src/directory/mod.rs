//! A folder of manifests in place of a cluster.
//!
//! The user's folder is only read. All that the controller and the server write goes to a state folder:
//!
//! ```text
//! manifests ─► scan ─► settle ─► follow ─► LocalStore ─► Cache
//!                                           ▲      │
//!              Store::write, or the socket ─┘      └─► layout ─► disk: the state folder
//! ```
//!
//! The plain files that manifests name go through `plain` and `follow_plain`, and `named` joins the two.
//! `notifications` and `pace` say when to scan.
//!
//! [`ServedFolder`] runs all of this, [`attach`] reaches it from a command, and [`read`] only parses files.

mod attach;
mod collect;
mod disk;
mod entry;
mod error;
mod follow;
mod follow_plain;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod ignore_file;
mod layout;
mod local_store;
mod manifests;
mod named;
mod notifications;
mod pace;
mod plain;
mod protocol;
mod read;
mod restore;
mod saved_settings;
mod scan;
mod secrets;
mod serve;
mod settle;
mod socket;
mod write;

pub use self::attach::{Attached, attach};
pub use self::error::{DiskError, OpenError};
pub use self::layout::{pointer_path, secret_path};
pub use self::plain::local_files;
pub use self::read::{ButaneFile, Folder, IgnitionFile, Location, read};
pub use self::serve::{ServedFolder, open};
