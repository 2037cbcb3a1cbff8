//! A join token for each machine.
//!
//! ```text
//! write the Secret ─► make the token in its cluster ─► note that in the Secret ─► renew, and note that
//!                                                                                       │
//! delete the Secret ◄─ delete the token in its cluster ◄─ mark the Secret as revoked ◄──┘
//! ```
//!
//! Every token is made with an expiry, and only after its Secret, so a crash leaves none that lives on. Requests
//! to a cluster that machines join are [`Call`]s, which run beside the loop and take none of its places.

mod call;
mod calls;
mod context;
mod planner;
mod workload;

pub(crate) use self::call::Call;
#[cfg(test)]
pub(crate) use self::call::{Answer, Request};
pub(crate) use self::calls::Calls;
pub(crate) use self::context::JoinContext;
pub(crate) use self::planner::plan;
