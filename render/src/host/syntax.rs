//! The forms of text that several settings must have.

pub(crate) use kindling_schemas::ascii::{is_alphanumeric_or, is_hex};

/// Returns whether this is a DNS name. It may end in a dot, and may hold underscores, which are not in the
/// standard but are in real zones.
pub(super) fn is_dns_name(name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && !label.ends_with('-')
            && is_alphanumeric_or(label, "-_")
    };
    // Digits and dots alone are a mistyped address.
    name.len() <= 253
        && name.split('.').all(is_label)
        && !name.bytes().all(|b| b.is_ascii_digit() || b == b'.')
}

/// Returns the first character that is one of the special ones, or is not visible ASCII.
pub(super) fn first_special(text: &str, special: &str) -> Option<char> {
    text.chars()
        .find(|&c| !c.is_ascii_graphic() || special.contains(c))
}
