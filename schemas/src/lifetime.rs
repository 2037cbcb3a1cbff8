//! Spans of time as people write them.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;

/// The text is not a span of time. The message says how to write one.
#[derive(Debug, thiserror::Error)]
#[error("write a span of time such as 90s, 30m, 1h30m or 7d, of at most 100 years")]
pub struct InvalidDuration;

const DAY_MILLIS: i64 = 86_400_000;
/// Each unit and its length in milliseconds.
const UNITS: [(&str, i64); 5] = [
    ("ms", 1),
    ("s", 1000),
    ("m", 60_000),
    ("h", 3_600_000),
    ("d", DAY_MILLIS),
];

/// Reads a span such as `1h30m`. It takes no milliseconds, because objects keep their times in whole seconds.
pub fn duration(text: &str) -> Result<SignedDuration, InvalidDuration> {
    read(text, &UNITS[1..]).ok_or(InvalidDuration)
}

/// Reads a span that may also have milliseconds, such as `200ms`, for a daemon's own timers.
pub fn fine_duration(text: &str) -> Result<SignedDuration, InvalidDuration> {
    read(text, &UNITS).ok_or(InvalidDuration)
}

fn read(mut text: &str, units: &[(&str, i64)]) -> Option<SignedDuration> {
    let mut sum = 0_i64;
    loop {
        let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        let (rest, unit) = units
            .iter()
            .find_map(|(name, unit)| Some((rest.strip_prefix(name)?, unit)))?;
        sum = sum.checked_add(i64::from(number.parse::<u32>().ok()?) * unit)?;
        if rest.is_empty() {
            return (sum <= 36_525 * DAY_MILLIS).then(|| SignedDuration::from_millis(sum));
        }
        text = rest;
    }
}

/// Adds a span to a time. It stops at the earliest or latest time, where plain addition would panic.
pub fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    // Only a span with calendar units is refused, and a duration has none.
    time.saturating_add(by).unwrap_or(time)
}

/// How long a token lasts after some event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", extend("pattern" = "^(Never|([0-9]{1,9}[smhd])+)$"))]
pub(crate) enum Lifetime {
    Never,
    For(SignedDuration),
}

impl Lifetime {
    /// Returns when the token ends. It does not end before the event has happened.
    pub(crate) fn end(self, start: Option<Timestamp>) -> Option<Timestamp> {
        match self {
            Self::Never => None,
            Self::For(span) => Some(later(start?, span)),
        }
    }
}

impl TryFrom<String> for Lifetime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text == "Never" {
            return Ok(Self::Never);
        }
        duration(&text)
            .map(Self::For)
            .map_err(|error| format!("{text:?}: {error}, or Never"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_is_not_a_span_is_refused() {
        for text in [
            "", "1", "h", "-1h", "+1h", "1.5h", "1 h", "1é", "99999d", "never", "200ms", "1h5",
        ] {
            assert!(Lifetime::try_from(text.to_owned()).is_err(), "{text}");
        }
    }

    #[test]
    fn a_timer_may_have_milliseconds() {
        assert_eq!(fine_duration("1m2s200ms").unwrap().as_millis(), 62_200);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parts_add_up(d in 0..999_i64, h in 0..999_i64, m in 0..999_i64, s in 0..999_i64) {
            prop_assert_eq!(duration(&format!("{d}d{h}h{m}m{s}s")).unwrap().as_secs(), ((d * 24 + h) * 60 + m) * 60 + s);
        }
    }
}
