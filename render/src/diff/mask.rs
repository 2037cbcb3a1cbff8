//! Recognising secrets. In doubt, it hides too much.

pub(super) const MASK: &str = "<masked>";

pub(super) fn is_secret_path(path: &str) -> bool {
    const WORDS: [&str; 10] =
        ["kubeconfig", "token", "secret", "shadow", "passw", "credential", "keytab", ".key", "luks", "netrc"];
    let path = path.to_ascii_lowercase();
    WORDS.iter().any(|word| path.contains(word))
}

pub(super) fn is_secret_field(path: &str) -> bool {
    path == "passwordHash"
        || path == "clevis.custom.config"
        || (path.contains("httpHeaders") && path.ends_with("value"))
}

/// Registry auths, kubeconfigs, Secrets and nested Ignition configs are hidden whole.
pub(super) fn is_secret(bytes: &[u8]) -> bool {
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

/// One line for each line given.
pub(super) fn lines(lines: &[String]) -> Vec<String> {
    // `block` is the indentation of a secret's name, whose value may go on below it.
    let (mut in_key, mut continued, mut block) = (false, false, None);
    let mask = |text: &String| {
        let indent = text.len() - text.trim_start().len();
        block = block.filter(|outer| indent > *outer || text.trim().is_empty());
        in_key |= text.contains("-----BEGIN") && text.contains("PRIVATE KEY");
        let hidden = in_key || continued || block.is_some();
        in_key &= text.rfind("-----END") <= text.rfind("-----BEGIN");
        let named = named_secret(text).is_some();
        continued = (hidden || named) && text.ends_with('\\');
        block = block.or(named.then_some(indent));
        if hidden { MASK.into() } else { line(text) }
    };
    lines.iter().map(mask).collect()
}

/// Hides the credentials of URLs, and everything from the start of any other secret.
pub(super) fn line(text: &str) -> String {
    const STARTS: [&str; 13] = [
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
    let starts =
        STARTS.iter().filter_map(|start| text.match_indices(start).map(|(at, _)| at).find(starts_word));
    match starts.chain(named_secret(&text)).min() {
        Some(at) => format!("{}{MASK}", &text[..at]),
        None => text,
    }
}

fn without_url_credentials(text: &str) -> String {
    let word = |word: &str| {
        let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
        let rest = match rest.rsplit_once('@') {
            Some((_, host)) if !host.starts_with("sha256:") && !rest.contains('?') => {
                format!("{MASK}@{host}")
            }
            Some(_) if rest.contains('?') => format!("{MASK}{}", &word[word.trim_end().len()..]),
            _ => rest.into(),
        };
        match rest.split_once('?') {
            Some((place, _)) => format!("{scheme}://{place}?{MASK}{}", &word[word.trim_end().len()..]),
            None => format!("{scheme}://{rest}"),
        }
    };
    text.split_inclusive(' ').map(word).collect()
}

/// Where the value starts, in such as `psk=x`, `"token": "x"` or `--password x`.
fn named_secret(text: &str) -> Option<usize> {
    const PARTS: [&str; 6] = ["passw", "passphrase", "secret", "token", "credential", "authorization"];
    const ENDS: [&str; 7] = ["psk", "key", "auth", "pass", "pwd", "pin", "cak"];
    let is_gap = |c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c);
    let mut start = 0;
    text.split_inclusive(is_gap).find_map(|piece| {
        let word = piece.trim_end_matches(is_gap).to_ascii_lowercase();
        let rest = text.get(start + word.len()..)?;
        start += piece.len();
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let named =
            PARTS.iter().any(|part| word.contains(part)) || ENDS.iter().any(|end| stem.ends_with(end));
        let spaced = (named && word.starts_with("--")) || ["bearer", "password", "--user"].contains(&stem);
        let value = if named {
            rest.trim_start_matches(['"', '\'', ' ', '\t']).strip_prefix(['=', ':'])
        } else {
            None
        };
        let value = value.or(rest.strip_prefix(' ').filter(|_| spaced))?;
        Some(text.len() - value.trim_start().len())
    })
}
