//! Real programs that say what a generated file means to them.

use std::collections::BTreeMap;
use std::process::Command;

use crate::{Run, program, scratch, write_file};

/// Returns the warnings of `ignition-validate`, or its errors. It knows specs up to 3.3.
pub fn ignition_validate(config: impl AsRef<[u8]>) -> Result<String, String> {
    Command::new(program("ignition-validate"))
        .arg("-")
        .start_with_input(config.as_ref())
        .wait()
        .result()
}

/// Returns a keyfile as NetworkManager understood it, by `section.key`.
///
/// Compare the values: NetworkManager drops one that it cannot read, and still succeeds.
#[track_caller]
pub fn nmcli_read(keyfile: &str) -> BTreeMap<String, String> {
    match nmcli_try(keyfile) {
        Ok(values) => values,
        Err(refusal) => panic!("nmcli refuses the keyfile: {refusal}\n{keyfile}"),
    }
}

/// Does as [`nmcli_read`], or returns why NetworkManager refuses the keyfile.
pub fn nmcli_try(keyfile: &str) -> Result<BTreeMap<String, String>, String> {
    // nmcli insists on a change, and clearing this property changes nothing that Kindling writes.
    let understood = Command::new(program("nmcli"))
        .args([
            "--offline",
            "connection",
            "modify",
            "connection.secondaries",
            "",
        ])
        .start_with_input(keyfile.as_bytes())
        .wait()
        .result()?;
    let mut values = BTreeMap::new();
    let mut section = "";
    for line in understood.lines() {
        if let Some(name) = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            section = name;
        } else if let Some((key, value)) = line.split_once('=') {
            values.insert(format!("{section}.{key}"), value.to_owned());
        }
    }
    Ok(values)
}

/// Returns the directives that chronyd read from a config, or why it refused. chronyd only parses, and exits.
pub fn chronyd_parse(config: &str) -> Result<Vec<String>, String> {
    let folder = scratch();
    let file = write_file(folder.path().join("chrony.conf"), config);
    let printed = Command::new(program("chronyd"))
        .args(["-p", "-f"])
        .arg(file)
        .run()
        .result()?;
    Ok(printed.lines().map(String::from).collect())
}
