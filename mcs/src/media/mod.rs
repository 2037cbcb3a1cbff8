//! Boot media: the netboot listener, and each machine's ISO.
//!
//! ```text
//! iPXE ─► /ipxe ─► /ipxe/<mac> ─► /assets/..., /initrd/<mac>      plain HTTP, by MAC address
//! BMC  ─► /boot/<namespace>/<name>/live.iso                       TLS, by token
//! ```
//!
//! Both hand out a machine's archive, which holds its pointer, so both go through the checks of a fetch in `offer`.

pub(crate) mod assets;
mod index;
pub(crate) mod iso;
pub(crate) mod netboot;
mod offer;
pub(crate) mod options;
mod script;
mod unknown;
