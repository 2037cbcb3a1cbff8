//! Spans of time as people write them.

use std::borrow::Cow;
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

#[derive(Debug, thiserror::Error)]
#[error("write a span of time such as 90s, 30m, 1h30m or 7d, of at most 100 years")]
pub struct InvalidDuration;

/// Reads such as `1h30m`.
pub fn duration(text: &str) -> Result<SignedDuration, InvalidDuration> {
    const DAY: i64 = 24 * 3600;
    let part = |part: &str| {
        let (number, unit) = part.split_at_checked(part.len().checked_sub(1)?)?;
        let seconds =
            [("s", 1), ("m", 60), ("h", 3600), ("d", DAY)].into_iter().find(|(name, _)| *name == unit)?.1;
        Some(i64::from(number.parse::<u32>().ok()?) * seconds)
    };
    let mut parts = text.split_inclusive(|c: char| !c.is_ascii_digit());
    let seconds = parts.try_fold(0_i64, |sum, next| sum.checked_add(part(next)?));
    let seconds = seconds.filter(|seconds| !text.is_empty() && *seconds <= 36_525 * DAY);
    seconds.map(SignedDuration::from_secs).ok_or(InvalidDuration)
}

/// Stops at the ends of time, where plain addition would panic.
pub fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(if by.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Never,
    For(SignedDuration),
}

impl Lifetime {
    pub(crate) fn end(self, start: Option<Timestamp>) -> Option<Timestamp> {
        match self {
            Self::Never => None,
            Self::For(span) => Some(later(start?, span)),
        }
    }
}

impl FromStr for Lifetime {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        if text == "Never" { Ok(Self::Never) } else { duration(text).map(Self::For) }
    }
}

impl<'de> Deserialize<'de> for Lifetime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(|error| serde::de::Error::custom(format_args!("{text:?}: {error}, or Never")))
    }
}

impl JsonSchema for Lifetime {
    fn schema_name() -> Cow<'static, str> {
        "Lifetime".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^(Never|([0-9]{1,9}[smhd])+)$"})
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_is_not_a_span_is_refused() {
        for text in ["", "1", "h", "-1h", "+1h", "1.5h", "1 h", "1é", "99999d", "never"] {
            assert!(text.parse::<Lifetime>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parts_add_up(d in 0..999_i64, h in 0..999_i64, m in 0..999_i64, s in 0..999_i64) {
            prop_assert_eq!(duration(&format!("{d}d{h}h{m}m{s}s")).unwrap().as_secs(), ((d * 24 + h) * 60 + m) * 60 + s);
        }
    }
}
