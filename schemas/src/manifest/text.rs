//! Bytes to text, in the encodings that editors and shells write.

use std::borrow::Cow;

use super::budget::MAX_BYTES;
use super::fault::{Fault, Position};
use crate::Reason;

/// Decodes UTF-8, or UTF-16 that has a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    if bytes.len() > MAX_BYTES {
        return Err(Fault::too_large());
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // A parser may take NUL for the end, and a crash can leave a file padded with them.
    let not_allowed = if is_malformed {
        char::REPLACEMENT_CHARACTER
    } else {
        '\0'
    };
    if let Some((before, _)) = text.split_once(not_allowed) {
        return Err(not_text(before));
    }
    // Files that were joined with `cat` have a byte-order mark each.
    if text.contains('\u{feff}') {
        return Ok(text
            .trim_start_matches('\u{feff}')
            .replace("\n\u{feff}", "\n")
            .into());
    }
    Ok(text)
}

fn not_text(before: &str) -> Fault {
    let mut lines = before.rsplit('\n');
    let column = lines.next().map_or(0, str::len) + 1;
    let position = Position {
        line: lines.count() + 1,
        column,
    };
    Fault::new(
        Reason::InvalidEncoding,
        Some(position),
        "is not UTF-8 or UTF-16 text",
        "save the file as UTF-8",
    )
}

/// Gives a syntax error a better hint where pasting has left something behind, which the parser cannot name.
pub(super) fn with_likely_cause(mut fault: Fault, text: &str) -> Fault {
    let Some(at) = fault
        .position
        .filter(|_| fault.diagnostic.reason == Reason::InvalidSyntax)
    else {
        return fault;
    };
    let hint = text
        .lines()
        .take(at.line)
        .skip(at.line.saturating_sub(2))
        .find_map(|line| match line.trim_start() {
            start if start.starts_with("```") => Some("remove the Markdown fence"),
            start if start.starts_with("//") => Some("remove the // comment"),
            _ => line
                .contains('\u{a0}')
                .then_some("replace the no-break spaces with plain ones"),
        });
    if let Some(hint) = hint {
        fault.diagnostic.mend = hint.into();
    }
    fault
}
