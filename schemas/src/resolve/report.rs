//! The problems that are found while one setting is merged and checked.

use crate::Diagnostic;
use crate::limits::{self, MAX_PROBLEMS};

/// Collects problems in bounded memory.
#[derive(Default)]
pub struct Report {
    problems: Vec<Diagnostic>,
    errors: usize,
}

impl Report {
    /// Adds a problem.
    pub fn add(&mut self, problem: Diagnostic) {
        self.errors += usize::from(problem.is_error());
        self.problems.push(problem);
        if self.problems.len() > 2 * MAX_PROBLEMS {
            limits::truncate(&mut self.problems);
        }
    }

    /// Returns whether any problem is an error.
    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Returns whether there are so many errors that no further one would be listed.
    pub fn is_full(&self) -> bool {
        self.errors > MAX_PROBLEMS
    }

    /// Returns the problems.
    pub fn finish(self) -> Vec<Diagnostic> {
        self.problems
    }
}
