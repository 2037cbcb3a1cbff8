//! Writes block YAML that means the same under YAML 1.1, which kubectl reads, and 1.2.

use serde_json::Value;

use super::scalar;

/// Parsers look no further than 1024 characters for the colon after a key.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document, with no `---`, that ends in a newline.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write(value, 0, &mut out);
    out
}

/// Continues the current line, whose column is `indent` if `value` is a list or a map.
fn write(value: &Value, indent: usize, out: &mut String) {
    let margin = " ".repeat(indent);
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                out.push_str(if index > 0 { &margin } else { "" });
                let key = word(key);
                out.push_str(&if key.len() > LONGEST_SIMPLE_KEY {
                    format!("? {key}\n{margin}")
                } else {
                    key
                });
                let (gap, indent) = match value {
                    Value::Object(map) if !map.is_empty() => (format!(":\n{margin}  "), indent + 2),
                    Value::Array(items) if !items.is_empty() => (format!(":\n{margin}"), indent),
                    _ => (": ".into(), indent + 2),
                };
                out.push_str(&gap);
                write(value, indent, out);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { &margin } else { "" });
                out.push_str("- ");
                write(item, indent + 2, out);
            }
        }
        Value::String(text) if indent > 0 && fits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                out.extend([if line.is_empty() { "" } else { &margin }, line, "\n"]);
            }
        }
        Value::String(text) => out.extend([&word(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text
            .split('\n')
            .all(|line| !line.ends_with(' ') && !line.contains(needs_escape))
}

fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn word(text: &str) -> String {
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && text
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b" -_./:=+,()@;'".contains(&b))
        && scalar::resolve(text).is_string();
    if plain {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\t' => quoted.extend(c.escape_default()),
            _ if needs_escape(c) => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
