//! Output that is compared with a text file under `tests/snapshots`.

use std::{env, fs};

use crate::{repository, write_file};

/// Replaces what differs from run to run: times, hashes, ports, releases and the numbers in unique names.
fn normalise(text: &str) -> String {
    // The name of a release of Ignition may have spaces.
    let (head, tail) = text.split_once("Ignition/").unwrap_or((text, ""));
    let text = match tail.split_once(':') {
        Some((_, rest)) => format!("{head}Ignition/<release>:{rest}"),
        None => text.into(),
    };
    let is_part = |c: char| c.is_ascii_alphanumeric() || ":.-".contains(c);
    let mut before = "";
    let mut normal = String::new();
    for piece in text.split_inclusive(|c| !is_part(c)) {
        let word = piece.trim_end_matches(|c| !is_part(c));
        normal += &match before {
            "spec " if word.starts_with(['2', '3']) => "<version>".into(),
            _ => normal_word(word),
        };
        normal += &piece[word.len()..];
        before = piece;
    }
    normal
}

fn normal_word(word: &str) -> String {
    if word.parse::<jiff::Timestamp>().is_ok()
        || word.parse::<jiff::civil::Date>().is_ok() && word.contains('-')
    {
        return "<time>".into();
    }
    if word.starts_with("127.0.0.1:") {
        return "127.0.0.1:<port>".into();
    }
    if word.starts_with("test-ca-") {
        return "test-ca".into();
    }
    let part = |piece: &str| {
        let part = piece.trim_end_matches(['-', ':', '.']);
        let end = &piece[part.len()..];
        match part.strip_prefix('t') {
            Some(id) if id.parse::<u32>().is_ok() => format!("tN{end}"),
            _ if part.len() >= 8 && part.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                format!("<hash>{end}")
            }
            _ => piece.into(),
        }
    };
    word.split_inclusive(['-', ':']).map(part).collect()
}

/// Asserts that the text is that of the snapshot. With KINDLING_UPDATE_SNAPSHOTS set, it writes the file first.
#[track_caller]
pub fn assert_matches(name: &str, text: &str) {
    let (path, text) = (
        repository().join(format!("tests/snapshots/{name}.txt")),
        normalise(text),
    );
    if env::var_os("KINDLING_UPDATE_SNAPSHOTS").is_some() {
        write_file(&path, &text);
    }
    let expected = fs::read_to_string(&path).unwrap_or_default();
    assert!(
        text == expected,
        "the output is not as in {}\n---- seen\n{text}---- expected\n{expected}",
        path.display()
    );
}
