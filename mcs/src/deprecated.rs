//! The names of earlier releases. Each is re-exported at its old path.

/// The earlier home of [`ConnectionLimiter`](crate::ConnectionLimiter).
pub mod door {
    pub use crate::connection::one_request;
    pub use crate::limiter::listen;
    use crate::limiter::{ConnectionBudget, ConnectionLimiter, ConnectionPermit};

    /// The earlier name of [`ConnectionLimiter`].
    #[deprecated(note = "use `ConnectionLimiter`")]
    pub type Door = ConnectionLimiter;

    /// The earlier name of [`ConnectionBudget`].
    #[deprecated(note = "use `ConnectionBudget`")]
    pub type Doors = ConnectionBudget;

    /// The earlier name of [`ConnectionPermit`].
    #[deprecated(note = "use `ConnectionPermit`")]
    pub type Visit = ConnectionPermit;
}
