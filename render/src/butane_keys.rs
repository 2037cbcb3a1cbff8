//! Butane's spellings inside a machine's own Ignition configs, which Ignition would skip along with what they say.

use kindling_schemas::{Diagnostic, Reason, Severity};

/// The keys that only Butane has, apart from those that it spells with an underscore.
const PLAIN_KEYS: [&str; 6] = ["inline", "local", "trees", "grub", "openshift", "quadlets"];

/// Refuses Butane's keys among the problems of the `ignition` setting.
pub(crate) fn refuse(problems: &mut [Diagnostic]) {
    let hint = "move the config to the `butane` setting, or use Ignition's own field";
    refuse_keys(problems, hint);
    for problem in problems {
        if problem.reason == Reason::ButaneConfig {
            problem.mend = "move it to the `butane` setting".into();
        }
    }
}

/// Refuses Butane's keys among the problems of an Ignition config that `ignitionFrom` names.
pub(crate) fn refuse_in_source(problems: &mut [Diagnostic]) {
    let hint = "write the whole config as Butane, with `variant` and `version`, or use Ignition's own field";
    refuse_keys(problems, hint);
}

/// Turns each warning about a key of Butane's into an error. No key of Ignition's has an underscore inside it.
fn refuse_keys(problems: &mut [Diagnostic], hint: &str) {
    for problem in problems {
        let key = problem.field.rsplit('.').next().unwrap_or_default();
        let is_snake_case = key.contains('_')
            && key
                .split('_')
                .all(|it| !it.is_empty() && it.bytes().all(|b| b.is_ascii_lowercase()));
        if problem.reason == Reason::UnknownField && (is_snake_case || PLAIN_KEYS.contains(&key)) {
            problem.severity = Severity::Error;
            problem.reason = Reason::ButaneField.into();
            problem.message =
                format!("{key:?} is spelt as in Butane, so Ignition would drop what it says");
            problem.mend = hint.into();
        }
    }
}
