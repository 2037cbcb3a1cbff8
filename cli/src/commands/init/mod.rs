//! `kindling init`

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kindling_schemas::manifest;
use serde_json::Value;

use super::{Outcome, schema, serve};
use crate::output;

const PROFILE: &str = include_str!("profile.yaml");
const HOSTS: &str = include_str!("hosts.yaml");
/// In a hidden folder, neither Kindling nor `kubectl apply` takes the schema for a manifest.
const SCHEMA_FILE: &str = ".schemas/kindling.json";
/// The public keys under `~/.ssh`, of which the first that exists is taken.
const KEY_FILES: [&str; 5] = [
    "id_ed25519.pub",
    "id_ed25519_sk.pub",
    "id_ecdsa.pub",
    "id_ecdsa_sk.pub",
    "id_rsa.pub",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to write to. It is made if need be, and no file in it is replaced
    dir: PathBuf,
    /// The operating system of the hosts
    #[arg(long, value_name = "OS", default_value = "coreos", ignore_case = true)]
    os: Os,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Os {
    /// Fedora, RHEL or CentOS Stream CoreOS
    #[value(alias = "fcos")]
    Coreos,
    /// Flatcar Container Linux
    Flatcar,
}

pub(crate) fn run(Args { dir, os }: &Args) -> Outcome {
    let key = std::env::home_dir().and_then(|home| ssh_key(&home.join(".ssh")));
    let modeline = format!("# yaml-language-server: $schema={SCHEMA_FILE}\n");
    let files = [
        (
            "profile.yaml",
            modeline.clone() + &profile(*os, key.as_ref().map(|(_, key)| &**key)),
        ),
        ("hosts.yaml", modeline + HOSTS),
        (SCHEMA_FILE, schema::text()),
    ]
    .map(|(name, text)| (dir.join(name), text));
    for (path, _) in &files {
        let is_free = path.symlink_metadata().is_err();
        ensure!(
            is_free,
            "{} exists already; name another folder",
            path.display()
        );
    }
    for (path, text) in &files {
        create(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    output::note(format_args!(
        "Wrote profile.yaml and hosts.yaml to {}.",
        dir.display()
    ));
    output::note(match key {
        Some((path, _)) => format!("The user core gets the SSH key in {}.", path.display()),
        None => "No SSH key was found in ~/.ssh. To log in, add one to sshAuthorizedKeys in profile.yaml.".into(),
    });
    output::note(format_args!(
        "To serve them, run: kindling serve {}",
        serve::quoted(dir)
    ));
    Ok(())
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}

fn profile(os: Os, key: Option<&str>) -> String {
    // JSON is YAML too, and quotes the key.
    let mut settings = format!("  sshAuthorizedKeys: {}\n", Value::from_iter(key));
    let mut profile = String::from(PROFILE);
    if let Os::Flatcar = os {
        settings += "  os: Flatcar\n";
        profile = profile.replace("fcos\n    version: 1.5.0", "flatcar\n    version: 1.1.0");
    }
    profile.replace("  files:\n", &format!("{settings}  files:\n"))
}

/// Returns a key's file, and the key without its comment, which could read as a template.
fn ssh_key(folder: &Path) -> Option<(PathBuf, String)> {
    KEY_FILES.iter().find_map(|name| {
        let path = folder.join(name);
        let bytes = fs::read(&path).ok()?;
        let text = manifest::decode_text(&bytes).ok()?;
        let mut words = text.split_whitespace();
        let (kind, data) = (words.next()?, words.next()?);
        // The data of every public key starts like this, and a private key's file does not.
        data.starts_with("AAAA")
            .then(|| (path, format!("{kind} {data}")))
    })
}
