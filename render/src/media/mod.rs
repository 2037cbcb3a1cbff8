//! What puts a pointer and its early network onto a blank machine.
//!
//! One [`archive`] serves every medium. A network boot loads it after the image's own initramfs, and an
//! [ISO](iso) carries it in its embed area. A [`hypervisor`] has its own way to pass the pointer.

mod archive;
mod arguments;
pub mod hypervisor;
mod install;
pub mod iso;
#[cfg(test)]
mod tests;

pub use self::archive::archive;
pub(crate) use self::arguments::flatcar_errors;
pub use self::arguments::{Medium, kernel_arguments};
