//! Loads the conformance vectors, which are kept beside the repository and may be absent.

use std::io::Write;
use std::path::Path;

use serde_json::Value;

/// The cases of one file, such as `merge.jsonl`. Without the file there are none, and it says so.
pub(crate) fn load(file: &str) -> Vec<Value> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../shared/vectors")
        .join(file);
    if !path.exists() {
        // Written directly, since the test harness hides what eprintln! prints.
        let note = format!(
            "left out: the cases of {file}, as {} is absent\n",
            path.display()
        );
        std::io::stderr().write_all(note.as_bytes()).unwrap();
        return Vec::new();
    }
    let text = std::fs::read_to_string(&path).unwrap();
    let cases: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(!cases.is_empty(), "{} has no cases", path.display());
    cases
}

/// Runs `check` on every case of a file, and fails once with all that went wrong.
pub(crate) fn check_all(file: &str, check: impl Fn(&Value) -> Result<(), String>) {
    let cases = load(file);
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
