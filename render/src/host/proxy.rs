//! The HTTP proxy: for Ignition in the pointer, and for the host's services and shells.

use itertools::Itertools;
use kindling_schemas::ignition::types::Proxy;
use kindling_schemas::resolve::{Given, Report, ResolvedMachine, ResolvedProxy};
use kindling_schemas::{Diagnostic, Reason, ignition};
use url::Url;

use super::part::Part;
use super::syntax::first_special;

/// Returns the proxy for a machine's pointer, if its layers give one.
pub fn proxy_for_pointer(machine: &ResolvedMachine) -> Result<Option<Proxy>, Vec<Diagnostic>> {
    let mut report = Report::default();
    let proxy = machine
        .proxy()
        .and_then(|proxy| checked(&proxy, &mut report));
    if report.has_errors() {
        Err(report.finish())
    } else {
        Ok(proxy)
    }
}

pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let given = machine.proxy()?;
    let proxy = checked(&given, report)?;
    let has_password = proxy
        .http_proxy
        .iter()
        .chain(&proxy.https_proxy)
        .any(|url| url.contains('@'));
    let no_proxy = proxy.no_proxy.map(|hosts| hosts.join(","));
    let (mut units, mut shells) = (String::from("[Manager]\n"), String::new());
    for (name, value) in [
        ("http_proxy", proxy.http_proxy),
        ("https_proxy", proxy.https_proxy),
        ("no_proxy", no_proxy),
    ] {
        let Some(value) = value else { continue };
        // Programs disagree on the case. systemd reads a single % as the start of a specifier.
        for name in [name.to_uppercase(), name.into()] {
            units += &format!(
                "DefaultEnvironment=\"{name}={}\"\n",
                value.replace('%', "%%")
            );
            shells += &format!("export {name}='{value}'\n");
        }
    }
    let mode = if has_password { 0o600 } else { 0o644 };
    let files = [
        ignition::file(
            "/etc/systemd/system.conf.d/10-kindling-proxy.conf",
            mode,
            units.as_bytes(),
        ),
        ignition::file("/etc/profile.d/kindling-proxy.sh", mode, shells.as_bytes()),
    ];
    Some(Part::new(given.origin, files))
}

/// Returns the proxy, unless it has no URL. No message quotes a value, since a URL may hold a password.
fn checked(proxy: &ResolvedProxy<'_>, report: &mut Report) -> Option<Proxy> {
    let http_proxy = checked_url(&proxy.http_proxy, report);
    let https_proxy = checked_url(&proxy.https_proxy, report);
    let no_proxy = checked_hosts(&proxy.no_proxy, report);
    (http_proxy.is_some() || https_proxy.is_some()).then_some(Proxy {
        http_proxy,
        https_proxy,
        no_proxy,
    })
}

fn checked_url(given: &Option<Given<&str>>, report: &mut Report) -> Option<String> {
    let given = given.as_ref()?;
    let url = Some(given.value.trim()).filter(|url| !url.is_empty())?;
    let is_http = url.starts_with("http://") || url.starts_with("https://");
    // Ignition's parser, unlike the url crate, refuses a stray percent sign.
    if !(is_http && is_plain(url) && ignition::escapes_are_whole(url) && Url::parse(url).is_ok()) {
        let hint = "write it as http://HOST:PORT, with any special characters of a password percent-encoded";
        report.add(
            given
                .origin
                .error(Reason::InvalidProxy, "is not an http or https URL", hint),
        );
    }
    Some(url.into())
}

fn checked_hosts(list: &Option<Given<&[String]>>, report: &mut Report) -> Option<Vec<String>> {
    let list = list.as_ref()?;
    let mut hosts = Vec::new();
    for (index, item) in list.value.iter().enumerate() {
        // OpenShift's own noProxy is one string with commas.
        let parts = item
            .split(',')
            .map(|part| part.trim_matches(' '))
            .filter(|part| !part.is_empty());
        if !parts.clone().all(is_plain) {
            let message = "holds a space, a quote or a character beyond ASCII";
            let hint = "give a name, a .domain or an address range";
            report.add(
                list.origin
                    .index(index)
                    .error(Reason::InvalidProxy, message, hint),
            );
        }
        hosts.extend(parts);
    }
    (!hosts.is_empty()).then(|| hosts.into_iter().unique().map(String::from).collect())
}

/// Returns whether the text is safe between the quotes of both systemd and the shell.
fn is_plain(text: &str) -> bool {
    first_special(text, r#""'\`<>^{|}"#).is_none()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::host::testing::rendered;

    #[test]
    fn fields_merge_and_a_password_stays_text_in_private_files() {
        let host = rendered([
            json!({"proxy": {"httpProxy": "http://old:1", "httpsProxy": "http://u:p%40$x@proxy:3128", "noProxy": ["a"]}}),
            json!({"proxy": {"httpProxy": "", "noProxy": [".example.com, 10.0.0.0/8"]}}),
        ]);
        let (mode, units) = &host.files["/etc/systemd/system.conf.d/10-kindling-proxy.conf"];
        assert_eq!((*mode, units.lines().count()), (0o600, 5));
        assert!(
            units.contains("DefaultEnvironment=\"HTTPS_PROXY=http://u:p%%40$x@proxy:3128\"\n"),
            "{units}"
        );
        assert!(
            host.files["/etc/profile.d/kindling-proxy.sh"]
                .1
                .contains("export no_proxy='.example.com,10.0.0.0/8'\n")
        );
    }

    #[test]
    fn a_bad_url_is_named_but_not_quoted() {
        for url in [
            "u:hush@proxy:3128",
            "http://u:hush%@proxy",
            "http://u:hush'@proxy",
            "socks5://hush",
        ] {
            let host = rendered([json!({"proxy": {"httpProxy": url}})]);
            assert_eq!(host.errors(), ["0 spec.proxy.httpProxy"]);
            assert!(!format!("{:?}", host.problems).contains("hush"));
        }
    }
}
