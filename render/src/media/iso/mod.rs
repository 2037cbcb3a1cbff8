//! Puts a machine's archive and kernel arguments into a CoreOS live ISO, without a copy of it.
//!
//! The ISO reserves an area for each, so its length never changes. A [`Layout`] says where those areas are, and an
//! [`Overlay`] replaces them in each chunk of the file as it is sent or written.

mod error;
mod layout;
mod overlay;
#[cfg(test)]
mod tests;
mod volume;

pub use self::error::IsoError;
pub use self::layout::Layout;
pub use self::overlay::Overlay;
