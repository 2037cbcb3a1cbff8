//! A BootConfig's user-data Secret, as both the providers and the BootConfig's planner see it.

pub(crate) mod adoption;
pub(crate) mod layout;
pub(crate) mod size;
