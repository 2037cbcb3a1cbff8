//! Reads JSON of any spec into the internal form.

use std::collections::HashSet;

use ignition_config::v3_6::Config;
use serde_json::Value;

use super::downgrade::downgrade_with;
use super::lint::{GzipBudget, PLACEHOLDERS, lint};
use super::spec::{Dialect, SPECIAL_MODE_BITS, Spec};
use super::{schema, shape, spec2, validate};
use crate::Reason;
use crate::diagnostic::{Diagnostic, Severity, has_errors, quoted};

/// A config that has been read, and what is wrong with it.
#[derive(Clone, Debug)]
pub struct Parsed {
    /// The config, upgraded to spec 3.6. It is `None` exactly when a diagnostic is an error.
    pub config: Option<Config>,
    /// The spec that the config declares, if it is a known one. Specs 2.0, 2.1 and 2.3 count as 2.2.
    pub spec: Option<Spec>,
    /// The errors and warnings. Their fields are relative to the config.
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads a config and checks it by the rules of the spec that it declares, with the verdict of OpenShift.
pub fn parse(value: &Value) -> Parsed {
    parse_in(value, Dialect::OpenShift, None)
}

/// Reads a config, and this much of spec 2. With a budget, it is linted as by [`parse_and_lint`].
pub fn parse_in(value: &Value, dialect: Dialect, budget: Option<&mut GzipBudget>) -> Parsed {
    as_declared(value, dialect, budget).upgraded(Spec::V3_6)
}

/// Goes further than Ignition's validation: it decodes payloads, and looks at modes and keyfiles.
pub fn parse_and_lint(value: &Value) -> Parsed {
    parse_and_lint_within(value, &mut GzipBudget::default())
}

/// Does as [`parse_and_lint`], with a budget that several configs may share.
pub fn parse_and_lint_within(value: &Value, budget: &mut GzipBudget) -> Parsed {
    parse_in(value, Dialect::Whole, Some(budget))
}

/// Lints one config and writes it for `spec`. There is no result if a diagnostic is an error.
pub fn translate(value: &Value, spec: Spec) -> (Option<Value>, Vec<Diagnostic>) {
    let mut parsed = as_declared(value, Dialect::Whole, Some(&mut GzipBudget::default()));
    // A plain file is not served, so a placeholder is only a warning, and the verdict is that of ignition-validate.
    for problem in parsed
        .diagnostics
        .iter_mut()
        .filter(|problem| PLACEHOLDERS.iter().any(|reason| problem.reason == *reason))
    {
        problem.severity = Severity::Warning;
    }
    // Specs 3.4 and 3.5 treat special mode bits alike, so between them the bits stay, as OpenShift has it.
    let keep = matches!(parsed.spec, Some(Spec::V3_4 | Spec::V3_5)) && spec < Spec::V3_6;
    let special_modes = if keep { Spec::V3_4 } else { Spec::V3_6 };
    let mut parsed = parsed.upgraded(special_modes);
    let downgraded = parsed.config.and_then(|config| {
        downgrade_with(&config, spec, special_modes)
            .map_err(|errors| parsed.diagnostics.extend(errors))
            .ok()
    });
    (downgraded, parsed.diagnostics)
}

impl Parsed {
    /// `special_modes` is the oldest spec whose setuid, setgid and sticky bits are kept.
    fn upgraded(mut self, special_modes: Spec) -> Self {
        let valid = self.config.filter(|_| !has_errors(&self.diagnostics));
        self.config = valid
            .zip(self.spec)
            .map(|(config, spec)| upgrade(config, spec, special_modes));
        self
    }
}

/// Reads a config without upgrading it, and returns it even if it has errors. With a budget, it is linted too.
fn as_declared(value: &Value, dialect: Dialect, budget: Option<&mut GzipBudget>) -> Parsed {
    let (spec, version) = match declared_spec(value, dialect) {
        Ok(declared) => declared,
        Err(problem) => {
            return Parsed {
                config: None,
                spec: None,
                diagnostics: vec![problem],
            };
        }
    };
    let (config, mut diagnostics) = if spec == Spec::V2_2 {
        spec2::read(value, version, dialect)
    } else {
        read(value, spec)
    };
    if let Some((config, budget)) = config.as_ref().zip(budget) {
        lint(config, spec, budget, &mut diagnostics);
    }
    drop_follow_on_errors(&mut diagnostics);
    Parsed {
        config,
        spec: Some(spec),
        diagnostics,
    }
}

fn read(value: &Value, spec: Spec) -> (Option<Config>, Vec<Diagnostic>) {
    let (value, mut diagnostics) = shape::read(value, schema::CONFIG, spec);
    let config = shape::typed(value, &mut diagnostics);
    diagnostics.extend(
        config
            .iter()
            .flat_map(|config| validate::by_rules_of(spec, config)),
    );
    (config, diagnostics)
}

fn declared_spec(value: &Value, dialect: Dialect) -> Result<(Spec, &str), Diagnostic> {
    if !value.is_object() {
        let hint = "write an object that has ignition.version";
        return Err(Diagnostic::error(
            Reason::WrongType,
            "",
            "the config is not an object",
            hint,
        ));
    }
    let version = any_case(value, "ignition").and_then(|ignition| any_case(ignition, "version"));
    let message = match version {
        Some(Value::String(text)) => match (text.as_str(), text.parse()) {
            ("2.0.0" | "2.1.0", _) => return Ok((Spec::V2_2, text)),
            ("2.3.0", _) if dialect == Dialect::Whole => return Ok((Spec::V2_2, text)),
            ("2.3.0", _) => "a MachineConfig cannot be of spec 2.3.0".to_owned(),
            (_, Ok(spec)) => return Ok((spec, text)),
            _ => format!("{} is not a known Ignition spec", quoted(text)),
        },
        None if value.get("variant").is_some() && value.get("version").is_some() => {
            let message = "this is a Butane config, not an Ignition config";
            return Err(Diagnostic::error(
                Reason::ButaneConfig,
                "variant",
                message,
                "give it in the `butane` setting, or name it in ignitionFrom",
            ));
        }
        None | Some(Value::Null) => {
            "the config does not say which Ignition spec it follows".to_owned()
        }
        Some(_) => "the version is not a string".to_owned(),
    };
    let hint = format!("set it to one of {}", Spec::known());
    Err(Diagnostic::error(
        Reason::UnknownSpec,
        "ignition.version",
        message,
        hint,
    ))
}

/// Looks up a key as Go's decoder does: in any letter case, and the last one wins.
fn any_case<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    object
        .as_object()?
        .iter()
        .rfind(|(name, _)| name.eq_ignore_ascii_case(key))
        .map(|(_, value)| value)
}

/// Drops the errors that follow from a wrong type. Such a field is read as absent, so the rules would report its
/// entry a second time.
fn drop_follow_on_errors(diagnostics: &mut Vec<Diagnostic>) {
    fn entry(field: &str) -> &str {
        field.split_once(']').map_or(field, |(entry, _)| entry)
    }
    let entries: HashSet<_> = diagnostics
        .iter()
        .filter(|problem| problem.reason == Reason::WrongType)
        .map(|problem| entry(&problem.field).to_owned())
        .collect();
    diagnostics.retain(|problem| {
        problem.reason == Reason::WrongType
            || !problem.is_error()
            || !entries.contains(entry(&problem.field))
    });
}

/// Makes a config mean under the latest spec what it meant under its own.
fn upgrade(mut config: Config, spec: Spec, special_modes: Spec) -> Config {
    config.ignition.version = Spec::LATEST.to_string();
    let Some(storage) = &mut config.storage else {
        return config;
    };
    if spec < special_modes {
        let files = storage.files.iter_mut().flatten().map(|it| &mut it.mode);
        let directories = storage
            .directories
            .iter_mut()
            .flatten()
            .map(|it| &mut it.mode);
        for mode in files.chain(directories).flatten() {
            *mode &= !SPECIAL_MODE_BITS;
        }
    }
    // These cannot be absent before 3.3, so in a merge they override the parent even when left out.
    if spec < Spec::V3_3 {
        for link in storage.links.iter_mut().flatten() {
            link.target.get_or_insert_default();
        }
        let clevises = storage
            .luks
            .iter_mut()
            .flatten()
            .filter_map(|luks| luks.clevis.as_mut());
        for custom in clevises.filter_map(|clevis| clevis.custom.as_mut()) {
            custom.pin.get_or_insert_default();
            custom.config.get_or_insert_default();
        }
    }
    // Ignition cannot tell partition number 0 from none.
    for disk in storage.disks.iter_mut().flatten() {
        for partition in disk.partitions.iter_mut().flatten() {
            partition.number.take_if(|number| *number == 0);
        }
    }
    config
}
