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

const KNOWN: [(&str, Column); 16] = [
    ("name", Column::Name),
    ("pool", Column::Pool),
    ("hostname", Column::Hostname),
    ("interface", Column::Interface),
    ("mac", Column::Mac),
    ("macaddress", Column::Mac),
    ("address", Column::Address),
    ("ipaddress", Column::Address),
    ("gateway", Column::Gateway),
    ("defaultgateway", Column::Gateway),
    ("gw", Column::Gateway),
    ("dns", Column::Dns),
    ("dnsserver", Column::Dns),
    ("dnsservers", Column::Dns),
    ("nameserver", Column::Dns),
    ("nameservers", Column::Dns),
];

/// The words of a header that says no more than that the column holds the host's address.
const ADDRESS_WORDS: [&str; 7] = ["ip", "ipv4", "ipv6", "addr", "address", "static", "cidr"];

impl Column {
    /// Reads a header's cell, whatever its case and spacing. It returns `None` if that has no letter or digit.
    pub(super) fn named(header: &str) -> Option<Self> {
        let header = header.to_lowercase();
        if let Some((start, key)) = header.split_once(':')
            && start.trim() == "label"
        {
            return Some(Self::Label(key.trim().into()));
        }
        let words: Vec<_> = header
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let joined = words.concat();
        KNOWN
            .into_iter()
            .find(|(name, _)| *name == joined)
            .map(|(_, column)| column)
            .or_else(|| (!words.is_empty()).then(|| Self::Value(words.join("_"))))
    }
}

/// Returns the known column that a value's name may be a slip for, or another name of, among these columns.
pub(super) fn meant_by(value: &str, columns: &[Option<Column>]) -> Option<&'static str> {
    let has = |column| columns.contains(&Some(column));
    let mentions = |word| value.split('_').any(|it| it == word);
    // With no interface, the row says nothing of the network, which a profile then makes of the values.
    if has(Column::Interface) || has(Column::Mac) {
        if !has(Column::Address) && value.split('_').all(|it| ADDRESS_WORDS.contains(&it)) {
            return Some("address");
        }
        for (name, column) in [("gateway", Column::Gateway), ("dns", Column::Dns)] {
            if mentions(name) && !has(column) {
                return Some(name);
            }
        }
    }
    // Every short name is near to `gw`.
    let names = KNOWN.into_iter().map(|(name, _)| name);
    nearest(value, names.filter(|name| name.len() > 2))
}

/// Returns a column's letters, as a spreadsheet shows them.
pub(super) fn letters(index: usize) -> String {
    let last = char::from(b'A' + (index % 26) as u8);
    match index / 26 {
        0 => last.into(),
        before => format!("{}{last}", letters(before - 1)),
    }
}
