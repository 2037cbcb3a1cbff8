//! What hands a pointer to a virtual machine that starts from the operating system's image for its hypervisor.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use kindling_schemas::resolve::network::NmState;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Reason};

use super::arguments::errors_among;
use crate::host::early;
use crate::host::syntax::is_alphanumeric_or;

/// Text for the user to give the hypervisor, and warnings about what it leaves out.
pub struct Instructions {
    /// Whole lines. Those for VMware hold the token.
    pub text: String,
    /// What of the early network will not be in effect.
    pub warnings: Vec<Diagnostic>,
}

/// Returns QEMU's arguments, as a shell reads them, and libvirt's XML. `path` is the pointer's file.
pub fn qemu(inputs: &MachineInputs, path: &str) -> Result<Instructions, Vec<Diagnostic>> {
    errors_among(inputs.setting_problems().cloned())?;
    let name = match inputs.host().flatcar() {
        Some(_) => "opt/org.flatcar-linux/config",
        None => "opt/com.coreos/config",
    };
    // A single comma would end QEMU's option.
    let option = shell_word(&format!("name={name},file={}", path.replace(',', ",,")));
    let attribute = path
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;");
    Ok(Instructions {
        text: format!(
            "# QEMU's arguments:
-fw_cfg {option}
# Or, inside libvirt's <domain>:
<sysinfo type=\"fwcfg\"><entry name=\"{name}\" file=\"{attribute}\"/></sysinfo>
"
        ),
        warnings: address_warning(
            inputs,
            "QEMU cannot give a disk image an address, so the fetch will use DHCP",
        ),
    })
}

/// Returns the lines of a VMX file that hold the pointer and the early network.
pub fn vmware(inputs: &MachineInputs, pointer: &str) -> Result<Instructions, Vec<Diagnostic>> {
    errors_among(inputs.setting_problems().cloned())?;
    let mut settings = vec![
        ("ignition.config.data.encoding", "base64".to_owned()),
        ("ignition.config.data", STANDARD.encode(pointer)),
    ];
    let mut warnings = Vec::new();
    let network = &inputs.host().network;
    if network.state.is_some() || !network.keyfiles.is_empty() {
        let (line, problems) = early::kernel_arguments(inputs);
        errors_among(problems.iter().cloned())?;
        // This setting replaces the image's default, which is DHCP, so it must give an address or be absent.
        let line = line.filter(|line| line.split(' ').any(|word| word.starts_with("ip=")));
        settings.extend(line.map(|line| ("afterburn.initrd.network-kargs", line)));
        warnings = problems;
    }
    let lines = settings
        .iter()
        .map(|(key, value)| format!("guestinfo.{key} = \"{}\"\n", vmx_text(value)));
    Ok(Instructions {
        text: lines.collect(),
        warnings,
    })
}

/// Returns the commands for a Proxmox VE host that has the pointer in its snippets under this plain file name.
pub fn proxmox(inputs: &MachineInputs, file_name: &str) -> Result<Instructions, Vec<Diagnostic>> {
    errors_among(inputs.setting_problems().cloned())?;
    let host = inputs.host();
    // Each system's manual names the file that its Ignition reads from the cloud-init drive.
    let kind = if host.is_flatcar() { "user" } else { "vendor" };
    let snippet = shell_word(&format!("{kind}=local:snippets/{file_name}"));
    let mut text = format!(
        "# Copy the file to /var/lib/vz/snippets on the host, give the VM a cloud-init drive, and run:
qm set \"$VMID\" --cicustom {snippet} --ciupgrade 0
"
    );
    let message = match host.network.state.as_ref().and_then(cloud_init_network) {
        Some(arguments) => {
            text += &format!("qm set \"$VMID\" {arguments}\n");
            "an image that does not apply --ipconfig0 in its initramfs will use DHCP for the fetch"
        }
        None => "--ipconfig0 describes only one Ethernet interface, so the fetch will use DHCP",
    };
    Ok(Instructions {
        text,
        warnings: address_warning(inputs, message),
    })
}

/// Returns `qm`'s arguments for a network of one Ethernet interface with a static address.
fn cloud_init_network(state: &NmState) -> Option<String> {
    let interface = state
        .interfaces
        .iter()
        .filter(|it| it.is_up())
        .exactly_one()
        .ok()?;
    let mut settings = Vec::new();
    for (family, suffix, everywhere) in [("ipv4", "", "0.0.0.0/0"), ("ipv6", "6", "::/0")] {
        let places = interface.items(&format!("/{family}/address"));
        let address = places
            .iter()
            .filter(|at| interface.lease(at).is_none())
            .find_map(|at| interface.address(at));
        let Some(address) = address.filter(|_| !interface.is_turned_off(family)) else {
            continue;
        };
        settings.push(format!("ip{suffix}={address}"));
        let defaults = state
            .routes
            .iter()
            .filter(|it| it.text("/destination") == Some(everywhere));
        let gateway = defaults.rev().find_map(|it| it.ip("/next-hop-address"));
        settings.extend(gateway.map(|gateway| format!("gw{suffix}={gateway}")));
    }
    if interface.kind() != "ethernet" || settings.is_empty() {
        return None;
    }
    let mut arguments = format!("--ipconfig0 {}", settings.join(","));
    if let Some(dns) = &state.dns {
        let places = dns.items("/server");
        let servers = Vec::from_iter(places.iter().filter_map(|at| dns.text(at)));
        if !servers.is_empty() {
            arguments += &format!(" --nameserver {}", shell_word(&servers.join(" ")));
        }
    }
    Some(arguments)
}

/// Returns a warning at the machine's first static address, if it has one.
fn address_warning(inputs: &MachineInputs, message: &str) -> Vec<Diagnostic> {
    let address = inputs.host().claimed_addresses().into_iter().next();
    let hint = "if the network has no DHCP, boot the machine from an ISO or an archive";
    Vec::from_iter(address.map(|it| it.origin.warning(Reason::DoubtfulNetwork, message, hint)))
}

fn shell_word(text: &str) -> String {
    if is_alphanumeric_or(text, "-_.,:=/") {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A VMX file writes a special byte as `|` and two hex digits.
fn vmx_text(text: &str) -> String {
    let escaped = |byte: u8| match byte {
        b'"' | b'#' | b'|' | ..b' ' | 0x7f.. => format!("|{byte:02X}"),
        _ => char::from(byte).into(),
    };
    text.bytes().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use kindling_tests::Run;
    use serde_json::json;

    use super::*;
    use crate::media::tests::{POINTER, addressed, inputs};

    #[test]
    fn a_path_stays_text_for_the_shell_qemu_and_xml() {
        let inputs = inputs(json!({}), json!({}));
        let given = qemu(&inputs, "/a b/it's,$HOME<&\".ign").unwrap();
        let lines = Vec::from_iter(given.text.lines());
        let words = Command::new("sh")
            .args(["-c", &format!("printf '%s\\n' {}", lines[1])])
            .run()
            .success();
        assert_eq!(
            words,
            "-fw_cfg\nname=opt/com.coreos/config,file=/a b/it's,,$HOME<&\".ign\n"
        );
        assert!(
            lines[3].contains(r#" file="/a b/it's,$HOME&lt;&amp;&quot;.ign"/>"#),
            "{lines:?}"
        );
        assert!(given.warnings.is_empty());
    }

    #[test]
    fn qemu_has_flatcars_key_and_says_that_it_gives_no_address() {
        let given = qemu(&inputs(addressed("Flatcar"), json!({})), "/p.ign").unwrap();
        assert!(
            given
                .text
                .contains("\n-fw_cfg name=opt/org.flatcar-linux/config,file=/p.ign\n")
        );
        assert_eq!(given.warnings.len(), 1);
    }

    #[test]
    fn vmware_gets_the_early_network_only_if_there_is_one() {
        let plain = vmware(&inputs(json!({}), json!({})), POINTER).unwrap().text;
        assert_eq!(
            plain,
            "guestinfo.ignition.config.data.encoding = \"base64\"\n\
             guestinfo.ignition.config.data = \"eyJpZ25pdGlvbiI6eyJ2ZXJzaW9uIjoiMy4yLjAifX0=\"\n"
        );
        let text = vmware(&inputs(addressed("CoreOS"), json!({})), POINTER)
            .unwrap()
            .text;
        let network = text.strip_prefix(&plain).unwrap();
        let start =
            "guestinfo.afterburn.initrd.network-kargs = \"rd.neednet=1 ip=192.0.2.10::192.0.2.1:";
        assert!(network.starts_with(start), "{network}");
        assert_eq!(vmx_text("a\"\n#|é b"), "a|22|0A|23|7C|C3|A9 b");
    }

    #[test]
    fn proxmox_gets_the_address_of_a_single_ethernet_interface() {
        let dns = json!({"dns-resolver": {"config": {"server": ["192.0.2.53", "192.0.2.54"]}}});
        let second = json!({"interfaces": [{"name": "eno2", "type": "ethernet"}]});
        let commands = |state| {
            let inputs = inputs(addressed("CoreOS"), json!({"network": {"nmstate": state}}));
            let given = proxmox(&inputs, "m.ign").unwrap();
            assert_eq!(given.warnings.len(), 1);
            Vec::from_iter(given.text.lines().skip(1).map(String::from))
        };
        let snippet = "qm set \"$VMID\" --cicustom vendor=local:snippets/m.ign --ciupgrade 0";
        let network = "qm set \"$VMID\" --ipconfig0 ip=192.0.2.10/24,gw=192.0.2.1 --nameserver '192.0.2.53 192.0.2.54'";
        assert_eq!(commands(dns), [snippet, network]);
        assert_eq!(commands(second), [snippet]);
    }
}
