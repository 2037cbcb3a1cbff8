//! /etc/kindling/machine.env, from which a machine's units learn who it is.

use kindling_schemas::world::{Identity, Layer};
use kindling_schemas::{Diagnostic, ignition, names};

use super::{Part, Report, config_of, hostname, quoted};

pub(crate) fn render(identity: Identity<'_>, layers: &[Layer<'_>]) -> Result<Part, Diagnostic> {
    if !names::is_object_name(identity.name) {
        let message = format!("{} is no name of a Machine", quoted(identity.name));
        return Err(Diagnostic::error(
            "InvalidValue",
            identity.field,
            message,
            "correct or remove it",
        ));
    }
    // A bad hostname is reported where /etc/hostname is made.
    let hostname = hostname::merge(
        layers,
        &mut Report {
            layers,
            problems: &mut Vec::new(),
            errors: 0,
        },
    );
    let lines = [
        line("KINDLING_MACHINE_NAME", identity.name),
        line("KINDLING_HOSTNAME", hostname.map_or("", |(_, name)| name)),
        line(
            "KINDLING_PROVIDER_ID",
            identity.provider_id.unwrap_or_default(),
        ),
    ];
    let file = ignition::file(
        "/etc/kindling/machine.env",
        0o644,
        lines.concat().as_bytes(),
    );
    Ok(Part {
        layer: layers.len().saturating_sub(1),
        field: identity.field,
        config: config_of(vec![file]),
    })
}

/// Within double quotes, systemd and the shell give a meaning to the same four characters.
fn line(name: &str, value: &str) -> String {
    let escape = |c| {
        matches!(c, '"' | '\\' | '$' | '`')
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    format!(
        "{name}=\"{}\"\n",
        value.chars().flat_map(escape).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_shell_reads_back_any_value() {
        let value = "a b\"'$HOME`echo c`\\\n#;";
        let script = super::line("A", value) + "printf %s \"$A\"";
        let output = std::process::Command::new("sh")
            .args(["-c", &script])
            .output()
            .unwrap();
        assert_eq!(output.stdout, value.as_bytes());
    }
}
