//! From JSON of any spec to the internal form.

use std::collections::HashSet;

use serde_json::Value;

use super::at::quoted;
use super::inspect::{GzipBudget, PLACEHOLDERS, inspect};
use super::lower::lower_with;
use super::{Config, SPECIAL_MODE_BITS, Spec, schema, shape, spec2, validate};
use crate::diagnostic::{Diagnostic, Severity, has_errors};

#[derive(Clone, Debug)]
pub struct Parsed {
    /// Lifted to spec 3.6. `None` exactly when a diagnostic is an error.
    pub config: Option<Config>,
    /// The spec that the config declares, if it is a known one. Specs 2.0 and 2.1 count as 2.2.
    pub spec: Option<Spec>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads a config and checks it by the rules of the spec that it declares.
pub fn parse(value: &Value) -> Parsed {
    unlifted(value, None).lifted()
}

/// Goes further than Ignition's validation: it decodes payloads, and looks at modes and keyfiles.
pub fn parse_and_inspect(value: &Value) -> Parsed {
    parse_and_inspect_within(value, &mut GzipBudget::default())
}

/// Does as [`parse_and_inspect`], with a budget that several configs may share.
pub fn parse_and_inspect_within(value: &Value, budget: &mut GzipBudget) -> Parsed {
    unlifted(value, Some(budget)).lifted()
}

/// Inspects one config and writes it for `spec`. There is no result if a diagnostic is an error.
pub fn translate(value: &Value, spec: Spec) -> (Option<Value>, Vec<Diagnostic>) {
    let Parsed {
        config,
        spec: declared,
        mut diagnostics,
    } = unlifted(value, Some(&mut GzipBudget::default()));
    // A plain file is served to nobody, so a stand-in value leaves it the verdict of ignition-validate.
    for problem in diagnostics
        .iter_mut()
        .filter(|problem| PLACEHOLDERS.contains(&problem.reason))
    {
        problem.severity = Severity::Warning;
    }
    let config = config.filter(|_| !has_errors(&diagnostics));
    let Some((mut config, declared)) = config.zip(declared) else {
        return (None, diagnostics);
    };
    // Specs 3.4 and 3.5 treat special mode bits alike, so between them the bits stay, as OpenShift has it.
    let keep = matches!(declared, Spec::V3_4 | Spec::V3_5) && spec < Spec::V3_6;
    if !keep {
        clear_special_modes(&mut config, declared);
    }
    let lowered = lower_with(
        &lift(config, declared),
        spec,
        if keep { Spec::V3_4 } else { Spec::V3_6 },
    );
    (
        lowered.map_err(|errors| diagnostics.extend(errors)).ok(),
        diagnostics,
    )
}

impl Parsed {
    fn lifted(mut self) -> Self {
        let valid = self.config.filter(|_| !has_errors(&self.diagnostics));
        self.config = valid.zip(self.spec).map(|(mut config, spec)| {
            clear_special_modes(&mut config, spec);
            lift(config, spec)
        });
        self
    }
}

/// Its config may have errors. With a budget, it is inspected too.
fn unlifted(value: &Value, budget: Option<&mut GzipBudget>) -> Parsed {
    let (spec, version) = match declared_spec(value) {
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
        spec2::read(value, version)
    } else {
        read(value, spec)
    };
    if let Some((config, budget)) = config.as_ref().zip(budget) {
        inspect(config, spec, budget, &mut diagnostics);
    }
    drop_echoes(&mut diagnostics);
    Parsed {
        config,
        spec: Some(spec),
        diagnostics,
    }
}

fn read(value: &Value, spec: Spec) -> (Option<Config>, Vec<Diagnostic>) {
    let (value, mut diagnostics) = shape::read(value, schema::CONFIG, spec);
    let config = typed(value, &mut diagnostics);
    diagnostics.extend(
        config
            .iter()
            .flat_map(|config| validate::by_rules_of(spec, config)),
    );
    (config, diagnostics)
}

/// The structs for a value whose shape has been checked.
pub(super) fn typed(value: Value, diagnostics: &mut Vec<Diagnostic>) -> Option<Config> {
    let config = serde_json::from_value(value).ok();
    if config.is_none() {
        // Serde's own message would quote the value.
        let mend = "check it with ignition-validate";
        diagnostics.push(Diagnostic::error(
            shape::WRONG_TYPE,
            "",
            "the config cannot be read",
            mend,
        ));
    }
    config
}

fn declared_spec(value: &Value) -> Result<(Spec, &str), Diagnostic> {
    if !value.is_object() {
        let mend = "write an object that has ignition.version";
        return Err(Diagnostic::error(
            shape::WRONG_TYPE,
            "",
            "the config is not an object",
            mend,
        ));
    }
    let version = any_case(value, "ignition").and_then(|ignition| any_case(ignition, "version"));
    let message = match version {
        Some(Value::String(text)) => match (text.as_str(), text.parse()) {
            ("2.0.0" | "2.1.0", _) => return Ok((Spec::V2_2, text)),
            (_, Ok(spec)) => return Ok((spec, text)),
            _ => format!("{} is not a known Ignition spec", quoted(text)),
        },
        None if value.get("variant").is_some() && value.get("version").is_some() => {
            let message = "this is a Butane config, not an Ignition config";
            return Err(Diagnostic::error(
                "ButaneConfig",
                "variant",
                message,
                "run butane on it first",
            ));
        }
        None | Some(Value::Null) => {
            "the config does not say which Ignition spec it follows".to_owned()
        }
        Some(_) => "the version is not a string".to_owned(),
    };
    let mend = format!("set it to one of {}", Spec::known());
    Err(Diagnostic::error(
        "UnknownSpec",
        "ignition.version",
        message,
        mend,
    ))
}

fn any_case<'a>(object: &'a Value, key: &str) -> Option<&'a Value> {
    object
        .as_object()?
        .iter()
        .rfind(|(name, _)| name.eq_ignore_ascii_case(key))
        .map(|(_, value)| value)
}

/// A mistyped field is read as absent, so the rules would blame its entry a second time.
fn drop_echoes(diagnostics: &mut Vec<Diagnostic>) {
    fn entry(field: &str) -> &str {
        field.split_once(']').map_or(field, |(entry, _)| entry)
    }
    let mistyped = diagnostics
        .iter()
        .filter(|problem| problem.reason == shape::WRONG_TYPE);
    let entries: HashSet<_> = mistyped
        .map(|problem| entry(&problem.field).to_owned())
        .collect();
    diagnostics.retain(|problem| {
        problem.reason == shape::WRONG_TYPE
            || !problem.is_error()
            || !entries.contains(entry(&problem.field))
    });
}

fn clear_special_modes(config: &mut Config, spec: Spec) {
    if let Some(storage) = config.storage.as_mut().filter(|_| spec < Spec::V3_6) {
        let files = storage
            .files
            .iter_mut()
            .flatten()
            .map(|file| &mut file.mode);
        let directories = storage
            .directories
            .iter_mut()
            .flatten()
            .map(|directory| &mut directory.mode);
        files
            .chain(directories)
            .flatten()
            .for_each(|mode| *mode &= !SPECIAL_MODE_BITS);
    }
}

fn lift(mut config: Config, spec: Spec) -> Config {
    config.ignition.version = Spec::LATEST.to_string();
    let Some(storage) = &mut config.storage else {
        return config;
    };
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
