//! What a spreadsheet's columns stand for.

use kindling_schemas::diagnostic::nearest;

/// The meaning of a column. The order is that of the fields in a BootConfig.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Column {
    Name,
    Label(String),
    Pool,
    Hostname,
    Interface,
    Mac,
    Address,
    Gateway,
    Dns,
    Value(String),
}

const KNOWN: [(&str, Column); 10] = [
    ("name", Column::Name),
    ("pool", Column::Pool),
    ("hostname", Column::Hostname),
    ("interface", Column::Interface),
    ("mac", Column::Mac),
    ("macaddress", Column::Mac),
    ("address", Column::Address),
    ("ipaddress", Column::Address),
    ("gateway", Column::Gateway),
    ("dns", Column::Dns),
];

impl Column {
    /// Reads a header's cell, whatever its case and spacing. It returns `None` if that has no letter or digit.
    pub(super) fn named(header: &str) -> Option<Self> {
        let header = header.to_lowercase();
        if let Some((start, key)) = header.split_once(':')
            && start.trim() == "label"
        {
            return Some(Self::Label(key.trim().into()));
        }
        let words = header.split(|c: char| !c.is_alphanumeric());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let joined = words.concat();
        let known = KNOWN.into_iter().find(|(name, _)| *name == joined);
        known
            .map(|(_, column)| column)
            .or_else(|| (!words.is_empty()).then(|| Self::Value(words.join("_"))))
    }
}

/// Returns the known column that a value's name may be a slip for.
pub(super) fn meant_by(value: &str) -> Option<&'static str> {
    nearest(value, KNOWN.map(|(name, _)| name))
}

/// Returns a column's letters, as a spreadsheet shows them.
pub(super) fn letters(index: usize) -> String {
    let last = char::from(b'A' + (index % 26) as u8);
    match index / 26 {
        0 => last.into(),
        before => format!("{}{last}", letters(before - 1)),
    }
}
