//! The CA that pointers carry, and the certificates of the server and the webhook.

mod authority;
mod certificate;
mod chain;
mod coverage;
mod inputs;
mod outside;
mod own;
mod rotation;
mod state;
mod tls_secret;
mod usage;
mod verify;
mod webhook;

pub(crate) use self::authority::random;
pub use self::certificate::{Bundle, Certificate};
pub(crate) use self::inputs::CertificateInputs;
pub use self::outside::OutsideCa;
pub use self::rotation::{RotateError, RotationRefused, check_rotation, rotate};
pub(crate) use self::state::{Certificates, accepted_cas};
pub use self::usage::{CaUse, authorities};
pub use self::verify::{Flaw, verify};
pub(crate) use self::webhook::{WebhookError, WebhookInputs};
