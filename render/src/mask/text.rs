//! Recognises secrets in files and fields. In doubt, it hides too much.

use kindling_schemas::FieldPath;

pub(crate) const MASK: &str = "<masked>";

pub(crate) fn is_secret_path(path: &str) -> bool {
    const WORDS: [&str; 10] = [
        "kubeconfig",
        "token",
        "secret",
        "shadow",
        "passw",
        "credential",
        "keytab",
        ".key",
        "luks",
        "netrc",
    ];
    let path = path.to_ascii_lowercase();
    WORDS.iter().any(|word| path.contains(word))
}

pub(crate) fn is_secret_field(path: &FieldPath) -> bool {
    matches!(path.as_str(), "passwordHash" | "clevis.custom.config")
        || (path.contains("httpHeaders") && path.ends_with("value"))
}

/// Returns whether a file is to be hidden whole, as registry auths, kubeconfigs, Secrets and Ignition configs are.
pub(crate) fn is_secret(bytes: &[u8]) -> bool {
    const SIGNS: [&str; 7] = [
        "\"auths\"",
        "client-key-data",
        "current-context",
        "kind: Config\n",
        "kind: Secret",
        "\"Secret\"",
        "\"ignition\":",
    ];
    let text = String::from_utf8_lossy(bytes);
    SIGNS.iter().any(|sign| text.contains(sign))
}

/// Masks the lines of a file, and returns as many as it was given.
pub(crate) fn lines(lines: &[String]) -> Vec<String> {
    // `block` is the indentation of a secret's name, whose value may go on below it.
    let (mut in_key, mut continued, mut open_list, mut quoted, mut block) =
        (false, false, false, false, None);
    let mask = |text: &String| {
        let indent = text.len() - text.trim_start().len();
        let item = text.trim_start().starts_with(['-', '"']) && open_list;
        block = block.filter(|outer| indent > *outer || item || text.trim().is_empty());
        in_key |= text.contains("-----BEGIN") && text.contains("PRIVATE KEY");
        let hidden = in_key || continued || quoted || block.is_some();
        in_key &= text.rfind("-----END") <= text.rfind("-----BEGIN");
        let named = named_secret(text).is_some();
        // A line such as `- name: DB_PASSWORD` announces a value on the next line.
        let announces = text
            .split_once("name:")
            .is_some_and(|(_, name)| named_secret(&format!("{name}=")).is_some());
        continued = announces || (hidden || named) && text.ends_with('\\');
        quoted ^= (quoted || named) && text.matches('"').count() % 2 == 1;
        open_list = block.is_some() && open_list || named && text.trim_end().ends_with([':', '[']);
        block = block.or(named.then_some(indent));
        if hidden { MASK.into() } else { line(text) }
    };
    lines.iter().map(mask).collect()
}

/// Hides the credentials of URLs, and everything from the start of any other secret.
pub(crate) fn line(text: &str) -> String {
    if text.contains("chpasswd") {
        return MASK.into();
    }
    const STARTS: [&str; 14] = [
        "AGE-SECRET-KEY-",
        "$1$",
        "$2a$",
        "$2b$",
        "$2y$",
        "$5$",
        "$6$",
        "$7$",
        "$y$",
        "$gy$",
        "grub.pbkdf2",
        "eyJ",
        "sha256~",
        "data:",
    ];
    let text = without_url_credentials(text);
    let starts_word = |at: &usize| !text[..*at].ends_with(|c: char| c.is_ascii_alphanumeric());
    let starts = STARTS.iter().filter_map(|start| {
        text.match_indices(start)
            .map(|(at, _)| at)
            .find(starts_word)
    });
    match starts.chain(named_secret(&text)).min() {
        Some(at) => format!("{}{MASK}", &text[..at]),
        None => text,
    }
}

fn without_url_credentials(text: &str) -> String {
    let word = |word: &str| {
        let Some((scheme, rest)) = word.split_once("://") else {
            let login = word
                .rsplit_once('@')
                .filter(|(login, host)| login.contains(':') && !host.starts_with("sha256:"));
            return login.map_or(word.to_owned(), |(_, host)| format!("{MASK}@{host}"));
        };
        let gap = &word[word.trim_end().len()..];
        let rest = match rest.rsplit_once('@') {
            Some((_, host)) if !host.starts_with("sha256:") && !rest.contains('?') => {
                format!("{MASK}@{host}")
            }
            Some(_) if rest.contains('?') => format!("{MASK}{gap}"),
            _ => rest.into(),
        };
        match rest.split_once('?') {
            Some((place, _)) => format!("{scheme}://{place}?{MASK}{gap}"),
            None => format!("{scheme}://{rest}"),
        }
    };
    text.split_inclusive(' ').map(word).collect()
}

/// Returns where the value starts in text such as `psk=x`, `"token": "x"` or `--password x`.
fn named_secret(text: &str) -> Option<usize> {
    const PARTS: [&str; 6] = [
        "passw",
        "passphrase",
        "secret",
        "token",
        "credential",
        "authorization",
    ];
    const ENDS: [&str; 7] = ["psk", "key", "auth", "pass", "pwd", "pin", "cak"];
    let is_gap = |c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c);
    let mut start = 0;
    text.split_inclusive(is_gap).find_map(|piece| {
        let word = piece.trim_end_matches(is_gap).to_ascii_lowercase();
        let rest = text.get(start + word.len()..)?;
        let first = text[..start].trim().is_empty();
        start += piece.len();
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let named = PARTS.iter().any(|part| word.contains(part))
            || ENDS.iter().any(|end| stem.ends_with(end));
        let spaced = (named && (word.starts_with("--") || first))
            || ["bearer", "password", "--user", "-u"].contains(&stem);
        let value = if named {
            rest.trim_start_matches(['"', '\'', ' ', '\t'])
                .strip_prefix(['=', ':'])
        } else {
            None
        };
        let value = value.or(rest.strip_prefix([' ', '\t']).filter(|_| spaced))?;
        Some(text.len() - value.trim_start().len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_in_common_forms_are_hidden_and_the_next_setting_is_not() {
        for text in [
            "password:\n- LEAK",
            "\"tokens\": [\n\"LEAK\"\n]",
            "PASSWORD=\"a\nLEAK\"",
            "- name: DB_PASSWORD\n  value: LEAK",
            "  auth_pass LEAK",
            "run --authkey\tLEAK",
            "HTTP_PROXY=user:LEAK@proxy:3128",
            "curl -u admin:LEAK",
            "echo core:LEAK | chpasswd",
            "AGE-SECRET-KEY-1LEAK",
        ] {
            let masked = lines(
                &text
                    .lines()
                    .chain(["mtu=9000"])
                    .map(String::from)
                    .collect::<Vec<_>>(),
            )
            .join("\n");
            assert!(
                !masked.contains("LEAK") && masked.ends_with("mtu=9000"),
                "{masked}"
            );
        }
    }
}
