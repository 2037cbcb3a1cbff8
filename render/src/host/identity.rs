//! /etc/kindling/machine.env, from which a machine's units learn who it is.

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::{Origin, ResolvedMachine};
use kindling_schemas::world::Identity;
use kindling_schemas::{Diagnostic, Reason, ignition, names};

use super::hostname;
use super::part::Part;

pub(super) fn render(
    identity: &Identity<'_>,
    machine: &ResolvedMachine,
    problems: &mut Vec<Diagnostic>,
) -> Option<Part> {
    // The last layer is the BootConfig, whose annotation is outside its spec.
    let origin = Origin {
        root: "".into(),
        ..machine.layers().last()?.origin.at(&*identity.field)
    };
    if !names::is_object_name(identity.name) {
        let message = format!("{} is no name of a Machine", quoted(identity.name));
        problems.push(origin.error(Reason::InvalidValue, message, "correct or remove it"));
        return None;
    }
    let lines = [
        line("KINDLING_MACHINE_NAME", identity.name),
        line("KINDLING_HOSTNAME", hostname::name(machine)),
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
    Some(Part::new(origin, [file]))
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
