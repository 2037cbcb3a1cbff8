//! The Helm chart, as real Helm renders it.

use std::process::Command;

use serde_json::Value;

use crate::{Run, manifests, program, repository};

pub const CHART: &str = "deploy/chart";

/// Returns a Helm command that runs in the root of the checkout, cut off from the developer's own cluster.
pub fn helm() -> Command {
    let mut command = Command::new(program("helm"));
    command
        .current_dir(repository())
        .env("KUBECONFIG", "/dev/null");
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HELM_"))
    {
        command.env_remove(name);
    }
    command
}

/// Returns the chart's objects, or Helm's error. `url` has a default here.
pub fn render(
    release: &str,
    namespace: &str,
    values: &Value,
    flags: &[&str],
) -> Result<Vec<Value>, String> {
    let mut values = values.clone();
    if values.get("url").is_none() {
        values["url"] = "https://boot.example.com".into();
    }
    let mut command = helm();
    command
        .args([
            "template",
            release,
            CHART,
            "--namespace",
            namespace,
            "--values",
            "-",
        ])
        .args(flags);
    Ok(manifests::parse(
        &command
            .start_with_input(values.to_string().as_bytes())
            .wait()
            .result()?,
    ))
}

/// Returns the objects of one template, which the value `switch` turns on.
#[track_caller]
pub fn part(release: &str, namespace: &str, switch: &str, template: &str) -> Vec<Value> {
    let values = serde_json::json!({ switch: true });
    render(
        release,
        namespace,
        &values,
        &["--show-only", &format!("templates/{template}")],
    )
    .unwrap()
}
