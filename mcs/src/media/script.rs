//! The iPXE scripts. `base` is the listener's URL with no final slash, and `mac` is in its normal form.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// UEFI firmware goes on to its next boot option only after a failure, and a BIOS after either.
pub(super) const FROM_DISK: &str = "#!ipxe\niseq ${platform} efi && exit 1 ||\nexit\n";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'/');

/// What a machine loads, as URLs.
pub(super) struct Images {
    pub(super) kernel: String,
    pub(super) initrds: Vec<String>,
    pub(super) rootfs: Option<String>,
}

pub(super) fn asset_url(base: &str, path: &str) -> String {
    format!("{base}/assets/{}", utf8_percent_encode(path, ESCAPED))
}

/// Asks for the script of the NIC that iPXE has brought up.
pub(super) fn entry(base: &str) -> String {
    let ask = ask(base, "${netX/mac:hexhyp}");
    format!("#!ipxe\n{ask}\n:wait\nsleep 10\n{ask}\n")
}

/// Anyone may ask, so the script gives only the reason's word. The BootConfig's status has the rest.
pub(super) fn wait(base: &str, mac: &str, reason: &str) -> String {
    format!(
        "#!ipxe\necho Kindling holds this machine: {reason}\n{}",
        ask_again(base, mac)
    )
}

pub(super) fn boot(base: &str, mac: &str, images: &Images, arguments: &[String]) -> String {
    let archive = format!("{base}/initrd/{}", mac.replace(':', "-"));
    let (mut words, mut initrds) = (Vec::new(), String::new());
    for (index, url) in images.initrds.iter().chain([&archive]).enumerate() {
        // Under UEFI, an older iPXE or kernel finds an initrd only by such an argument.
        words.push(format!("initrd=initrd{index}"));
        initrds += &format!("initrd --name initrd{index} {url} || goto wait\n");
    }
    words.extend(
        images
            .rootfs
            .iter()
            .map(|url| format!("coreos.live.rootfs_url={url}")),
    );
    words.extend_from_slice(arguments);
    format!(
        "#!ipxe\nimgfree\nkernel {} {} || goto wait\n{initrds}boot || goto wait\n{}",
        images.kernel,
        words.join(" "),
        ask_again(base, mac)
    )
}

fn ask_again(base: &str, mac: &str) -> String {
    format!(":wait\nsleep 10\n{}\n", ask(base, &mac.replace(':', "-")))
}

/// The new script replaces this one, or a machine that waits for long would run out of stack.
fn ask(base: &str, mac: &str) -> String {
    format!("chain --replace --autofree {base}/ipxe/{mac} || goto wait")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_files_name_stays_one_word_with_nothing_to_expand() {
        assert_eq!(
            super::asset_url("http://h", "fcos/a b${x}#1+é.img"),
            "http://h/assets/fcos/a%20b%24%7Bx%7D%231%2B%C3%A9.img"
        );
    }
}
