//! Finds what passes Ignition's validation, and then ends or spoils a boot on the machine's image.
//!
//! A pool is judged once. A machine judges only the entries that its own layers touch, and the few that were found
//! at fault in the pool, since its layers and its `os` may clear those. It looks the others up in the pool's index.

mod accounts;
mod child;
mod image;
mod index;
mod judge;
mod live;
mod paths;
mod scene;
mod table;
mod tang;
#[cfg(test)]
mod tests;
mod units;

pub(crate) use self::child::check_children;
pub(crate) use self::index::{Index, MAX_DEPTH};
pub(crate) use self::judge::{PoolIndex, judge_alone, judge_machine};
pub(crate) use self::scene::Target;
