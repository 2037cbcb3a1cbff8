//! Finds modes that were written with octal digits, which JSON reads as decimal.

use crate::diagnostic::quoted;
use crate::ignition::at::At;
use crate::{Diagnostic, Reason};

pub(super) fn meant_as_octal(mode: Option<i64>, path: &str, at: &At) -> Option<Diagnostic> {
    let mode = mode.filter(|mode| (0..=0o7777).contains(mode))?;
    let meant = i64::from_str_radix(&mode.to_string(), 8)
        .ok()
        .filter(|meant| is_usual(*meant))?;
    let message = format!(
        "mode {mode} of {} is decimal, and means octal {mode:o}",
        quoted(path)
    );
    Some(Diagnostic::warning(
        Reason::ModeMeantAsOctal,
        &at.key("mode"),
        message,
        format!("write {meant} for octal {mode}"),
    ))
}

/// Whether people commonly use this mode: the owner may read, no class has more rights than the one before it,
/// and a class with any right may read.
fn is_usual(mode: i64) -> bool {
    let [owner, group, others] = [6, 3, 0].map(|shift| mode >> shift & 7);
    let narrows = group & !owner == 0 && others & !group == 0;
    let readable = [group, others].iter().all(|bits| *bits == 0 || *bits >= 4);
    matches!(mode, 0o711 | 0o710 | 0o751) || (owner >= 4 && narrows && readable)
}
