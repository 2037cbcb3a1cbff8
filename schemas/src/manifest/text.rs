//! Bytes to text, in the encodings that editors and shells write.

use std::borrow::Cow;

use super::{Fault, MAX_BYTES, Position};

pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    if bytes.len() > MAX_BYTES {
        return Err(Fault::too_large());
    }
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?.into(),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(
            str::from_utf8(bytes).map_err(|error| not_text(bytes.get(..error.valid_up_to())))?,
        ),
    };
    // A parser may take NUL for the end, and a crash can leave a file padded with them.
    if let Some(at) = text.find('\0') {
        return Err(not_text(text.as_bytes().get(..at)));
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

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Fault> {
    let (pairs, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok()
        .filter(|_| rest.is_empty())
        .ok_or_else(|| not_text(None))
}

fn not_text(before: Option<&[u8]>) -> Fault {
    let position = before.map(|before| {
        let lines = || before.split(|byte| *byte == b'\n');
        Position {
            line: lines().count(),
            column: lines().next_back().map_or(0, <[u8]>::len) + 1,
        }
    });
    Fault::new(
        "InvalidEncoding",
        position,
        "is not UTF-8 or UTF-16 text",
        "save the file as UTF-8",
    )
}

/// A parser stops at or soon after what pasting left behind, and has no word for it.
pub(super) fn with_likely_cause(mut fault: Fault, text: &str) -> Fault {
    let Some(at) = fault
        .position
        .filter(|_| fault.diagnostic.reason == "InvalidSyntax")
    else {
        return fault;
    };
    let mend = text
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
    if let Some(mend) = mend {
        fault.diagnostic.mend = mend.into();
    }
    fault
}
