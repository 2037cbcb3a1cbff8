//! The versions of the Ignition specification.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The setuid, setgid and sticky bits, which take effect only from spec 3.6.
pub(super) const SPECIAL_MODE_BITS: i64 = 0o7000;

/// The longest name of a file, and so of a unit that can have drop-ins.
pub const MAX_UNIT_NAME: usize = 255;

/// A spec that Kindling reads and serves. Older specs order first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{}", self.as_str())]
pub enum Spec {
    /// Spec 2.2.0. Configs of specs 2.0, 2.1 and 2.3 are read as this one.
    V2_2,
    /// Spec 3.0.0.
    V3_0,
    /// Spec 3.1.0.
    V3_1,
    /// Spec 3.2.0.
    V3_2,
    /// Spec 3.3.0.
    V3_3,
    /// Spec 3.4.0.
    V3_4,
    /// Spec 3.5.0.
    V3_5,
    /// Spec 3.6.0.
    V3_6,
}

/// How much of spec 2 is translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// What the Machine Config Operator takes in a MachineConfig.
    OpenShift,
    /// Also spec 2.3, networkd units, any user, partitions and filesystems.
    Whole,
}

impl Spec {
    /// Every spec, oldest first.
    pub const ALL: [Self; 8] = [
        Self::V2_2,
        Self::V3_0,
        Self::V3_1,
        Self::V3_2,
        Self::V3_3,
        Self::V3_4,
        Self::V3_5,
        Self::V3_6,
    ];
    /// The spec that every config is upgraded to.
    pub const LATEST: Self = Self::V3_6;

    /// Returns the version as `ignition.version` has it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2_2 => "2.2.0",
            Self::V3_0 => "3.0.0",
            Self::V3_1 => "3.1.0",
            Self::V3_2 => "3.2.0",
            Self::V3_3 => "3.3.0",
            Self::V3_4 => "3.4.0",
            Self::V3_5 => "3.5.0",
            Self::V3_6 => "3.6.0",
        }
    }

    /// Lists every spec, for a message.
    pub(super) fn known() -> String {
        Self::ALL.map(Self::as_str).join(", ")
    }
}

/// The error for a version that is not a [`Spec`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a known Ignition spec; use one of {known}", known = Spec::known())]
pub struct UnknownSpec(String);

impl FromStr for Spec {
    type Err = UnknownSpec;

    fn from_str(text: &str) -> Result<Self, UnknownSpec> {
        Self::ALL
            .into_iter()
            .find(|spec| spec.as_str() == text)
            .ok_or_else(|| UnknownSpec(text.to_owned()))
    }
}

impl Serialize for Spec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Spec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}
