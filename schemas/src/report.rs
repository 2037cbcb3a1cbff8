//! What a machine tells the server about itself, and the credential with which it does so.

use crate::ascii::is_alphanumeric_or;
use crate::{Key, Token, sha256_hex};

/// The most bytes that a report may have.
pub const MAX_BYTES: usize = 8 << 10;
/// The most failed units that a report may name.
const MAX_UNITS: usize = 32;

/// What a machine reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The installer has written the disk.
    Installed,
    /// The machine has started up.
    Booted,
}

impl Stage {
    /// Returns what follows the URL of a machine's config in the URL of this report.
    pub fn path(self) -> &'static str {
        match self {
            Self::Installed => "/installed",
            Self::Booted => "/report",
        }
    }

    /// Reads `<namespace>/<name>` and a stage's path.
    pub fn route(path: &str) -> Option<(Key, Self)> {
        [Self::Installed, Self::Booted]
            .into_iter()
            .find_map(|stage| {
                let (namespace, name) = path.strip_suffix(stage.path())?.split_once('/')?;
                Some((Key::new(namespace, name), stage))
            })
    }
}

/// All that a machine needs to send a report.
#[derive(Clone, Debug)]
pub struct ReportTarget {
    /// The URL of the machine's config.
    pub url: String,
    /// The CAs that verify the server, as PEM.
    pub ca_bundle: String,
    /// The credential, which is good for this machine's reports and nothing else.
    pub credential: Token,
}

/// Derives the credential for reports from a boot token, which it does not reveal.
///
/// It depends on the round, so what an earlier installation left on a disk is no good after a rearm.
pub fn credential(token: &Token, round: u32) -> Token {
    let text = format!("kindling report {round} {}", token.expose());
    Token::new(&sha256_hex(text.as_bytes()))
}

/// Why a report's body is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("send at most {MAX_UNITS} names of systemd units, one on each line")]
pub struct InvalidReport;

/// Reads the names of failed units. Nothing else gets through, since they go into conditions, Events and the log.
pub fn failed_units(body: &[u8]) -> Result<Vec<String>, InvalidReport> {
    let is_unit = |name: &&str| name.len() <= 255 && is_alphanumeric_or(name, r":_.-@\");
    let text = str::from_utf8(body).map_err(|_| InvalidReport)?;
    let names = Vec::from_iter(text.split_ascii_whitespace());
    if names.len() > MAX_UNITS || !names.iter().all(is_unit) {
        return Err(InvalidReport);
    }
    Ok(names.into_iter().map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_holds_a_few_unit_names_and_nothing_else() {
        assert_eq!(failed_units(b""), Ok(Vec::new()));
        assert_eq!(
            failed_units(b"a.service\r\nvar-x\\x2dy.mount\n").unwrap(),
            ["a.service", r"var-x\x2dy.mount"]
        );
        let longest = format!("{}\n", "a".repeat(255)).repeat(MAX_UNITS);
        assert!(longest.len() <= MAX_BYTES && failed_units(longest.as_bytes()).is_ok());
        let (many, long) = ("a ".repeat(MAX_UNITS + 1), "a".repeat(256));
        for body in [
            &b"\x1b[2J"[..],
            b"\xff",
            b"$(id)",
            many.as_bytes(),
            long.as_bytes(),
        ] {
            assert_eq!(failed_units(body), Err(InvalidReport));
        }
    }

    #[test]
    fn a_credential_is_of_one_token_and_one_round() {
        let [a, b] = ["a", "b"].map(Token::new);
        let of = |token, round| credential(token, round).sha256();
        assert_eq!(of(&a, 0), of(&a, 0));
        assert!(of(&a, 0) != of(&a, 1) && of(&a, 0) != of(&b, 0));
        // Whoever may read a BootConfig knows the token's hash.
        assert_ne!(credential(&a, 0).expose(), a.sha256());
    }

    #[test]
    fn a_path_names_a_machine_and_a_stage() {
        let key = Key::new("lab", "report");
        assert_eq!(Stage::route("lab/report"), None);
        assert_eq!(
            Stage::route("lab/report/report"),
            Some((key.clone(), Stage::Booted))
        );
        assert_eq!(
            Stage::route("lab/report/installed"),
            Some((key, Stage::Installed))
        );
    }
}
