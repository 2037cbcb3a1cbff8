//! What puts a pointer and its early network onto a blank machine.
//!
//! One [`archive`] serves every medium. A network boot loads it after the image's own initramfs, and an
//! [ISO](iso) carries it in its embed area.

mod archive;
mod arguments;
mod install;
pub mod iso;
#[cfg(test)]
mod tests;

pub use self::archive::archive;
pub use self::arguments::{Medium, kernel_arguments};
