//! What an unquoted word means to kubectl: YAML 1.1 without base 60 and dates, and with `0o`.

use serde_json::Value;

/// Returns the value of an unquoted scalar.
pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

/// Returns whether the text is an octal number that looks like another, decimal one, as 010 does and 07 does not.
pub(super) fn is_hidden_octal(text: &str) -> bool {
    text.starts_with('0') && u64::from_str_radix(text, 8).is_ok_and(|number| number > 7)
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    integer(&text).or_else(|| {
        let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
        // kubectl converts YAML to JSON, which turns 1.0 into 1.
        let whole = float.fract() == 0.0 && float.abs() < 2f64.powi(53);
        Some(if whole {
            (float as i64).into()
        } else {
            float.into()
        })
    })
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, radix) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))
        .unwrap_or((unsigned, 10));
    let size = u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') {
        0i64.checked_sub_unsigned(size).map(Value::from)
    } else {
        Some(size.into())
    }
}
