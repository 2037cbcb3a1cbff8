//! Why a file cannot be read, and where.

use super::budget::MAX_BYTES;
use crate::{Diagnostic, Reason};

/// A place in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted from 1.
    pub column: usize,
}

impl Position {
    /// The first character of a text.
    pub const START: Self = Self { line: 1, column: 1 };
}

/// Something in a file that cannot be read as objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Where it is, unless it concerns the whole file.
    pub position: Option<Position>,
    /// The error. It names no object, because only the caller knows the file's name.
    pub diagnostic: Box<Diagnostic>,
}

impl Fault {
    /// Makes a fault whose message starts with its position.
    pub fn new(
        reason: impl Into<&'static str>,
        position: Option<Position>,
        message: &str,
        hint: &str,
    ) -> Self {
        let message = match position {
            Some(Position { line, column }) => format!("line {line}, column {column}: {message}"),
            None => message.into(),
        };
        Self {
            position,
            diagnostic: Diagnostic::error(reason, "", message, hint).into(),
        }
    }

    /// Makes the fault of a file that is larger than [`MAX_BYTES`].
    pub fn too_large() -> Self {
        let message = format!("is larger than the limit of {} MiB", MAX_BYTES >> 20);
        Self::new(
            Reason::LimitExceeded,
            None,
            &message,
            "split it, or move it out of the folder",
        )
    }
}
