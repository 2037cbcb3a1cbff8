//! The stable versions of Butane, and what each of them has.

use std::ops::Range;

use serde_json::Value;

use self::Variant::{Fcos, Flatcar, OpenShift};
use crate::diagnostic::quoted;
use crate::ignition::Spec;
use crate::{Diagnostic, Reason};

#[derive(Clone, Copy, PartialEq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
enum Variant {
    Fcos,
    Flatcar,
    OpenShift,
}

/// The minor versions of each variant, oldest first, and the Ignition spec that they are translated to.
const VERSIONS: [(Variant, Range<u8>, Spec); 12] = [
    (Fcos, 0..1, Spec::V3_0),
    (Fcos, 1..2, Spec::V3_1),
    (Fcos, 2..4, Spec::V3_2),
    (Fcos, 4..5, Spec::V3_3),
    (Fcos, 5..6, Spec::V3_4),
    (Fcos, 6..7, Spec::V3_5),
    (Fcos, 7..8, Spec::V3_6),
    (Flatcar, 0..1, Spec::V3_3),
    (Flatcar, 1..2, Spec::V3_4),
    (OpenShift, 8..14, Spec::V3_2),
    (OpenShift, 14..19, Spec::V3_4),
    (OpenShift, 19..23, Spec::V3_5),
];

/// Sugar, or a rule, that only some versions have.
#[derive(Clone, Copy)]
pub(super) enum Feature {
    /// All that comes with an Ignition spec or a later one, whatever the variant.
    Since(Spec),
    AutoCompression,
    BootDevice,
    /// `boot_device.luks.discard`, and a Tang server's `advertisement` there.
    BootDeviceDiscard,
    /// The layouts of s390x, with `luks.device` and `luks.cex`.
    S390x,
    /// A mirror needs a layout, and `luks.device` a way to unlock it.
    StrictBootDevice,
    Grub,
    MountsOnlyInEtcAndVar,
    ReservedLabelWarning,
    RootSizeWarning,
    UnnumberedPartitionWarning,
    NoClevis,
    MachineConfig,
    NoCompression,
    NoPassword,
    NoSpecialModes,
    FipsCipher,
}

/// One version of one variant. It displays as in `fcos 1.6.0`.
#[derive(Clone, Copy, derive_more::Display)]
#[display("{} {}", variant.as_ref(), self.number())]
pub(super) struct Version {
    variant: Variant,
    minor: u8,
    pub(super) spec: Spec,
}

impl Version {
    /// Returns the version that a config declares.
    pub(super) fn of(config: &Value) -> Result<Self, Diagnostic> {
        let error = |field: &str, known: &str, hint: String| {
            let message = match &config[field] {
                Value::Null => format!("the Butane config has no {field}"),
                Value::String(text) => format!("{} is not a {known}", quoted(text)),
                _ => format!("this is not a {known}"),
            };
            Diagnostic::error(Reason::UnknownSpec, field, message, hint)
        };
        let mut of_variant =
            Self::all().filter(|version| config["variant"] == version.variant.as_ref());
        let Some(first) = of_variant.clone().next() else {
            let hint = "write fcos, flatcar or openshift".into();
            return Err(error("variant", "variant that Kindling translates", hint));
        };
        let last = of_variant.clone().last().unwrap_or(first);
        let declared = of_variant.find(|version| config["version"] == version.number());
        declared.ok_or_else(|| {
            let hint = format!("write one from {} to {}", first.number(), last.number());
            let known = format!("stable version of {}", first.variant.as_ref());
            error("version", &known, hint)
        })
    }

    fn all() -> impl Iterator<Item = Self> + Clone {
        VERSIONS.into_iter().flat_map(|(variant, minors, spec)| {
            minors.map(move |minor| Self {
                variant,
                minor,
                spec,
            })
        })
    }

    pub(super) fn has(self, feature: Feature) -> bool {
        const END: u8 = u8::MAX;
        const ALL: Range<u8> = 0..END;
        const NONE: Range<u8> = 0..0;
        let [fcos, flatcar, openshift] = match feature {
            Feature::Since(spec) => return self.spec >= spec,
            Feature::AutoCompression => [1..END, ALL, 10..END],
            Feature::BootDevice => [3..END, NONE, ALL],
            Feature::BootDeviceDiscard => [5..END, NONE, 14..END],
            Feature::S390x => [6..END, NONE, 19..END],
            Feature::StrictBootDevice => [7..END, NONE, NONE],
            Feature::Grub => [5..END, NONE, 14..END],
            Feature::MountsOnlyInEtcAndVar => [6..END, NONE, NONE],
            Feature::ReservedLabelWarning => [ALL, NONE, ALL],
            Feature::RootSizeWarning => [3..END, NONE, ALL],
            Feature::UnnumberedPartitionWarning => [6..END, NONE, NONE],
            Feature::NoClevis => [NONE, ALL, NONE],
            Feature::MachineConfig => [NONE, NONE, ALL],
            Feature::NoCompression => [NONE, NONE, 8..10],
            Feature::NoPassword => [NONE, NONE, 8..13],
            Feature::NoSpecialModes => [NONE, NONE, 10..END],
            Feature::FipsCipher => [NONE, NONE, 8..20],
        };
        let minors = match self.variant {
            Fcos => fcos,
            Flatcar => flatcar,
            OpenShift => openshift,
        };
        minors.contains(&self.minor)
    }

    /// Returns the oldest version of this variant that has the feature.
    pub(super) fn first_with(self, feature: Feature) -> Option<Self> {
        Self::all().find(|version| version.variant == self.variant && version.has(feature))
    }

    pub(super) fn number(self) -> String {
        let major = if self.variant == OpenShift { 4 } else { 1 };
        format!("{major}.{}.0", self.minor)
    }
}
