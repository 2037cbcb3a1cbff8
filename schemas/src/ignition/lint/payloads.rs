//! Decodes `data:` sources as Ignition will, streaming what is compressed.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::bufread::MultiGzDecoder;
use ignition_config::v3_6::Resource;
use sha2::digest::DynDigest;
use sha2::{Sha256, Sha512};
use x509_parser::asn1_rs::{FromDer, Sequence};

use crate::ascii::is_hex;
use crate::ignition::data::{self, MAX_DECOMPRESSED_MIB};
use crate::{Diagnostic, Reason};

/// The limit on all the payloads of one config together.
const MAX_TOTAL_MIB: u64 = 256;

/// These reasons mark a placeholder value, as examples and templates have.
pub(in crate::ignition) const PLACEHOLDERS: [Reason; 2] = [Reason::HashNotHex, Reason::CaNotPem];

/// What Ignition uses a payload as.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Bytes,
    Authority,
}

/// How much the gzip payloads of one or more configs may decompress to together.
pub struct GzipBudget {
    /// What the limit applies to, for the error.
    subject: &'static str,
    limit_mib: u64,
    decompressed: u64,
}

/// The default is the budget of one config by itself.
impl Default for GzipBudget {
    fn default() -> Self {
        Self::new("the config's payloads", MAX_TOTAL_MIB)
    }
}

/// Whether the resource is a `data:` URL whose bytes have this hash.
pub fn matches_hash(resource: &Resource, hash: &str) -> bool {
    let Ok(Some(bytes)) = data::undecompressed(resource) else {
        return false;
    };
    let mut hasher = hasher_for(hash);
    GzipBudget::default()
        .stream(resource, &bytes, &mut |chunk| hasher.update(chunk))
        .is_ok()
        && has_sum(hasher, hash)
}

impl GzipBudget {
    /// Makes a budget for `subject`, which the error names as in "the config's payloads".
    pub fn new(subject: &'static str, limit_mib: u64) -> Self {
        Self {
            subject,
            limit_mib,
            decompressed: 0,
        }
    }

    /// Adds what another budget has spent.
    pub fn spend_as(&mut self, other: &Self) {
        self.decompressed += other.decompressed;
    }

    /// Returns the error, once a payload has passed the limit. Later payloads are then not linted.
    pub fn exceeded(&self) -> Option<Diagnostic> {
        (self.decompressed > self.limit_mib << 20)
            .then(|| data::too_large(self.subject, self.limit_mib))
    }

    /// The field of the diagnostic is relative to the resource.
    pub(super) fn check(&mut self, resource: &Resource, role: Role) -> Result<(), Diagnostic> {
        let hash = resource
            .verification
            .as_ref()
            .and_then(|verification| verification.hash.as_deref());
        // Validation has checked that the URL decodes. Past the total, the config is refused already.
        let plain = hash.is_none() && !is_gzip(resource) && role == Role::Bytes;
        if plain || self.exceeded().is_some() {
            return Ok(());
        }
        let Some(bytes) = data::undecompressed(resource)? else {
            return hash.map_or(Ok(()), check_digits);
        };
        let mut hasher = hash.map(hasher_for);
        let mut kept = Vec::new();
        self.stream(resource, &bytes, &mut |chunk| {
            hasher.iter_mut().for_each(|hasher| hasher.update(chunk));
            if role == Role::Authority {
                kept.extend_from_slice(chunk);
            }
        })?;
        // The message leaves out the right hash, because that of a short secret would reveal the secret.
        if hash
            .zip(hasher)
            .is_some_and(|(hash, hasher)| !has_sum(hasher, hash))
        {
            let hint = "give the hash of the decoded and decompressed bytes, or remove it";
            let message = "the contents do not match the hash";
            return Err(Diagnostic::error(
                Reason::HashMismatch,
                "verification.hash",
                message,
                hint,
            ));
        }
        check_authorities(&String::from_utf8_lossy(&kept))
    }

    fn stream(
        &mut self,
        resource: &Resource,
        bytes: &[u8],
        sink: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Diagnostic> {
        if !is_gzip(resource) {
            sink(bytes);
            return Ok(());
        }
        let mut decoder = MultiGzDecoder::new(bytes);
        let mut buffer = [0; 32 << 10];
        let start = self.decompressed;
        loop {
            let length = decoder.read(&mut buffer).map_err(|_| data::not_gzip())?;
            if length == 0 {
                return Ok(());
            }
            self.decompressed += length as u64;
            if let Some(error) = self.exceeded() {
                return Err(error);
            }
            if self.decompressed - start > MAX_DECOMPRESSED_MIB << 20 {
                return Err(data::too_large("the contents", MAX_DECOMPRESSED_MIB));
            }
            sink(&buffer[..length]);
        }
    }
}

fn is_gzip(resource: &Resource) -> bool {
    resource.compression.as_deref() == Some("gzip")
}

fn check_digits(hash: &str) -> Result<(), Diagnostic> {
    if hash
        .split_once('-')
        .is_none_or(|(_, digits)| is_hex(digits))
    {
        return Ok(());
    }
    let message = "the hash is not hexadecimal, so nothing can match it";
    Err(Diagnostic::error(
        Reason::HashNotHex,
        "verification.hash",
        message,
        "copy it from sha512sum or sha256sum",
    ))
}

/// Ignition skips text before a PEM block, and stops the boot at anything after the last.
fn check_authorities(mut text: &str) -> Result<(), Diagnostic> {
    let fault = |message, hint| {
        Err(Diagnostic::error(
            Reason::InvalidCertificate,
            "source",
            message,
            hint,
        ))
    };
    let mut any = false;
    while !text.is_empty() {
        let Some((_, block)) = text.split_once("-----BEGIN ") else {
            return if any {
                fault(
                    "Ignition stops at what follows the last certificate",
                    "remove it, even a blank line",
                )
            } else {
                Err(Diagnostic::error(
                    Reason::CaNotPem,
                    "source",
                    "the CA is not PEM, so Ignition stops",
                    "give a -----BEGIN CERTIFICATE----- block",
                ))
            };
        };
        let Some(rest) = after_certificate(block) else {
            return fault(
                "a PEM block of the CA is not a whole certificate",
                "copy it again, without any key",
            );
        };
        (text, any) = (rest, true);
    }
    Ok(())
}

/// Returns the text after a PEM block, if the block is a whole certificate.
fn after_certificate(block: &str) -> Option<&str> {
    let (label, rest) = block.split_once("-----")?;
    let (body, rest) = rest.split_once(&format!("\n-----END {label}-----"))?;
    let (line, rest) = rest.split_once('\n').unwrap_or((rest, ""));
    let der = STANDARD
        .decode(body.replace(char::is_whitespace, ""))
        .ok()?;
    (is_whole_der(&der) && label.ends_with("CERTIFICATE") && line.trim().is_empty()).then_some(rest)
}

/// Whether the bytes are exactly one DER sequence, and long enough for a certificate. A line that was lost in
/// pasting leaves valid base64, and shows only here.
pub fn is_whole_der(der: &[u8]) -> bool {
    Sequence::from_der(der)
        .is_ok_and(|(rest, sequence)| rest.is_empty() && sequence.content.len() >= 128)
}

fn hasher_for(hash: &str) -> Box<dyn DynDigest> {
    if hash.starts_with("sha256-") {
        Box::new(Sha256::default())
    } else {
        Box::new(Sha512::default())
    }
}

fn has_sum(hasher: Box<dyn DynDigest>, hash: &str) -> bool {
    let bits = hasher.output_size() * 8;
    let digits = hex::encode(hasher.finalize());
    format!("sha{bits}-{digits}").eq_ignore_ascii_case(hash)
}
