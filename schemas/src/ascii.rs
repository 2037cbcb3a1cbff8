//! Tests of which characters a text is made of.

/// Returns whether the text has only ASCII letters, digits and the given punctuation.
pub fn is_alphanumeric_or(text: &str, punctuation: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Returns whether the text has only hexadecimal digits.
pub fn is_hex(text: &str) -> bool {
    text.bytes().all(|b| b.is_ascii_hexdigit())
}
