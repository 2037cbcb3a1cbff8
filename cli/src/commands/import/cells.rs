//! Reads the text of one cell. An error names neither row nor column.

use std::net::IpAddr;

use kindling_schemas::ascii::is_hex;
use kindling_schemas::diagnostic::{is_control, quoted};
use kindling_schemas::resolve::network::{MAC_HINT, is_plain_name};
use kindling_schemas::{Diagnostic, Reason, names};

const LONGEST_HOSTNAME: usize = 64;
const LONGEST_INTERFACE: usize = 15;
const LABEL_HINT: &str =
    "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

pub(super) type Parsed<T> = Result<T, Diagnostic>;

fn invalid(text: &str, what: &str, hint: &str) -> Diagnostic {
    let message = format!("{} is not {what}", quoted(text));
    Diagnostic::error(Reason::InvalidValue, "", message, hint)
}

fn checked(text: &str, is_valid: bool, what: &str, hint: &str) -> Parsed<String> {
    if is_valid {
        Ok(text.into())
    } else {
        Err(invalid(text, what, hint))
    }
}

pub(super) fn name(text: &str) -> Parsed<String> {
    let hint = "use lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
    checked(text, names::is_object_name(text), "an object's name", hint)
}

pub(super) fn hostname(text: &str) -> Parsed<String> {
    let bare = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_valid = bare.len() <= LONGEST_HOSTNAME && names::is_object_name(&bare);
    let hint = "use at most 64 letters, digits, hyphens and dots";
    checked(text, is_valid, "a hostname", hint)
}

pub(super) fn interface(text: &str) -> Parsed<String> {
    let hint = "give one name of up to 15 characters, such as eno1";
    checked(
        text,
        is_plain_name(text, LONGEST_INTERFACE),
        "an interface's name",
        hint,
    )
}

pub(super) fn label_key(text: &str) -> Parsed<String> {
    checked(text, names::is_label_key(text), "a label's key", LABEL_HINT)
}

pub(super) fn label_value(text: &str) -> Parsed<String> {
    checked(
        text,
        names::is_label_word(text),
        "a label's value",
        LABEL_HINT,
    )
}

/// The error does not quote the text, which may be a credential.
pub(super) fn value(text: &str) -> Parsed<String> {
    if text.contains(is_control) {
        let message = "has a line break or another control character";
        let hint = "keep a value to one line, and close each quote";
        return Err(Diagnostic::error(Reason::InvalidValue, "", message, hint));
    }
    Ok(text.into())
}

/// Takes pairs with colons or dashes, fours with dots or dashes as switches print them, or twelve bare digits.
pub(super) fn mac(text: &str) -> Parsed<String> {
    let groups = Vec::from_iter(text.split([':', '-', '.', ' ']));
    let digits = groups.concat().to_ascii_lowercase();
    let is_even = [2, 4, 6, 12].map(|size| groups.iter().all(|group| group.len() == size));
    if digits.len() != 12 || !is_hex(&digits) || !is_even.contains(&true) {
        return Err(invalid(text, "a MAC address", MAC_HINT));
    }
    let pairs = (0..12).step_by(2).filter_map(|at| digits.get(at..at + 2));
    Ok(Vec::from_iter(pairs).join(":"))
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';'))
        .filter(|item| !item.is_empty())
}

pub(super) fn ips(text: &str) -> Parsed<Vec<IpAddr>> {
    let hint = "write it as 192.0.2.1, with a space between several";
    let parse = |item: &str| {
        item.parse()
            .map_err(|_| invalid(item, "an IP address", hint))
    };
    items(text).map(parse).collect()
}

/// Returns each address with the length of its prefix.
pub(super) fn addresses(text: &str) -> Parsed<Vec<(IpAddr, u8)>> {
    let parse = |item: &str| {
        let (ip, prefix) = item.split_once('/')?;
        let (ip, prefix): (IpAddr, u8) = (ip.parse().ok()?, prefix.parse().ok()?);
        let longest = if ip.is_ipv4() { 32 } else { 128 };
        (1..=longest).contains(&prefix).then_some((ip, prefix))
    };
    let hint = "write it as 192.0.2.10/24, or leave the cell empty for DHCP";
    let what = "an IP address with its prefix";
    items(text)
        .map(|item| parse(item).ok_or_else(|| invalid(item, what, hint)))
        .collect()
}
