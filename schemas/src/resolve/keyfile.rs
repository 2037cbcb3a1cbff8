//! The syntax of a NetworkManager keyfile.

use std::net::IpAddr;

/// One line of a keyfile.
#[derive(Clone, Copy)]
pub enum KeyfileLine<'a> {
    /// A comment, or nothing.
    Blank,
    /// The start of the section of this name.
    Section(&'a str),
    /// A key and its value.
    Setting(KeyfileSetting<'a>),
    /// Something that NetworkManager cannot read.
    Malformed,
}

/// A `key=value` line.
#[derive(Clone, Copy)]
pub struct KeyfileSetting<'a> {
    /// The name of the section that it is in.
    pub section: &'a str,
    /// The key, without white space around it.
    pub key: &'a str,
    /// All that follows the equals sign, with any white space and escapes.
    pub value: &'a str,
}

/// Reads each line of the text.
pub fn lines(text: &str) -> impl Iterator<Item = KeyfileLine<'_>> {
    let mut current = None;
    text.lines().map(str::trim_ascii_start).map(move |line| {
        if line.is_empty() || line.starts_with('#') {
            return KeyfileLine::Blank;
        }
        if let Some(rest) = line.strip_prefix('[') {
            let name = rest.trim_ascii_end().strip_suffix(']');
            let name = name.filter(|name| !name.is_empty() && !name.contains(['[', ']']));
            current = name.or(current);
            return name.map_or(KeyfileLine::Malformed, KeyfileLine::Section);
        }
        match current.zip(line.split_once('=')) {
            Some((section, (key, value))) if !key.is_empty() => {
                KeyfileLine::Setting(KeyfileSetting {
                    section,
                    key: key.trim_ascii_end(),
                    value,
                })
            }
            _ => KeyfileLine::Malformed,
        }
    })
}

/// Returns the settings of the text, in their order.
pub fn settings(text: &str) -> impl Iterator<Item = KeyfileSetting<'_>> {
    lines(text).filter_map(|line| match line {
        KeyfileLine::Setting(setting) => Some(setting),
        _ => None,
    })
}

/// Returns the address that a value starts with, before any prefix length or gateway.
pub fn address(value: &str) -> Option<IpAddr> {
    value.split(['/', ',', ';']).next()?.trim().parse().ok()
}

/// Returns the value of one of these keys in the `[connection]` section. The last one counts.
pub(super) fn connection<'a>(text: &'a str, keys: &[&str]) -> Option<&'a str> {
    let found = settings(text).filter(|it| it.section == "connection" && keys.contains(&it.key));
    Some(found.last()?.value.trim())
}
