//! Loads the conformance vectors of `tests/vectors`.

use std::path::Path;

use serde_json::Value;

/// The cases of one file, such as `merge.jsonl`.
pub(crate) fn load(file: &str) -> Vec<Value> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/vectors");
    let text = std::fs::read_to_string(folder.join(file))
        .unwrap_or_else(|error| panic!("tests/vectors/{file}: {error}"));
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Runs `check` on every case, and fails once with all that went wrong. It also fails if there is no case.
#[track_caller]
pub(crate) fn check_all(cases: &[Value], check: impl Fn(&Value) -> Result<(), String>) {
    assert!(!cases.is_empty(), "there is no case to check");
    let failures: Vec<_> = cases
        .iter()
        .filter_map(|case| {
            check(case)
                .err()
                .map(|why| format!("{}: {why}", case["name"]))
        })
        .collect();
    assert!(
        failures.is_empty(),
        "{} of {} cases failed:\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}
