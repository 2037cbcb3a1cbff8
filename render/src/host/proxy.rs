//! The HTTP proxy: for Ignition in the pointer, and for the host's services and shells.

use std::collections::HashSet;

use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::{self, types};
use kindling_schemas::kinds::settings::Proxy;
use kindling_schemas::world::Layer;
use url::Url;

use super::{Part, Report, config_of};

const REASON: &str = "InvalidProxy";

/// The proxy for a pointer, if the layers give one.
pub fn pointer_proxy(layers: &[Layer<'_>]) -> Result<Option<types::Proxy>, Vec<Diagnostic>> {
    let mut problems = Vec::new();
    let proxy = merge(
        layers,
        &mut Report {
            layers,
            problems: &mut problems,
            errors: 0,
        },
    );
    if problems.is_empty() {
        Ok(proxy.map(|(_, proxy)| proxy))
    } else {
        Err(problems)
    }
}

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let (layer, proxy) = merge(layers, report)?;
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
    let files = vec![
        ignition::file(
            "/etc/systemd/system.conf.d/10-kindling-proxy.conf",
            mode,
            units.as_bytes(),
        ),
        ignition::file("/etc/profile.d/kindling-proxy.sh", mode, shells.as_bytes()),
    ];
    Some(Part::new(layers, layer, "proxy", config_of(files)))
}

/// Field by field. An empty URL takes back an earlier layer's. Messages quote nothing, as a URL may hold a password.
fn merge(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<(usize, types::Proxy)> {
    let given = || {
        layers
            .iter()
            .enumerate()
            .rev()
            .filter_map(|(index, layer)| Some((index, layer.settings.proxy.as_ref()?)))
    };
    let mut url = |field: &str, read: fn(&Proxy) -> &Option<String>| {
        let (layer, text) =
            given().find_map(|(layer, proxy)| Some((layer, read(proxy).as_ref()?.trim())))?;
        let is_http = text.starts_with("http://") || text.starts_with("https://");
        if !(text.is_empty()
            || is_http && is_plain(text) && has_whole_escapes(text) && Url::parse(text).is_ok())
        {
            let mend = "write it as http://HOST:PORT, with any special characters of a password percent-encoded";
            report.add(
                layer,
                Diagnostic::error(
                    REASON,
                    format!("proxy.{field}"),
                    "is not an http or https URL",
                    mend,
                ),
            );
        }
        (!text.is_empty()).then(|| text.to_owned())
    };
    let (http_proxy, https_proxy) = (
        url("httpProxy", |proxy| &proxy.http_proxy),
        url("httpsProxy", |proxy| &proxy.https_proxy),
    );
    let (mut hosts, mut seen) = (Vec::new(), HashSet::new());
    if let Some((layer, list)) =
        given().find_map(|(layer, proxy)| Some((layer, proxy.no_proxy.as_ref()?)))
    {
        for (index, item) in list.iter().enumerate() {
            // OpenShift's own noProxy is one string with commas.
            let parts = || {
                item.split(',')
                    .map(|part| part.trim_matches(' '))
                    .filter(|part| !part.is_empty())
            };
            if !parts().all(is_plain) {
                let (field, mend) = (
                    format!("proxy.noProxy[{index}]"),
                    "give a name, a .domain or an address range",
                );
                report.add(
                    layer,
                    Diagnostic::error(
                        REASON,
                        field,
                        "holds a space, a quote or a character beyond ASCII",
                        mend,
                    ),
                );
            }
            hosts.extend(parts().filter(|part| seen.insert(*part)).map(String::from));
        }
    }
    let no_proxy = (!hosts.is_empty()).then_some(hosts);
    let layer = given()
        .next()
        .filter(|_| http_proxy.is_some() || https_proxy.is_some())?
        .0;
    Some((
        layer,
        types::Proxy {
            http_proxy,
            https_proxy,
            no_proxy,
        },
    ))
}

/// Safe between the quotes of both systemd and the shell.
fn is_plain(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_graphic() && !br#""'\`<>^{|}"#.contains(&byte))
}

/// Go's parser, unlike ours, refuses a stray percent sign.
fn has_whole_escapes(url: &str) -> bool {
    url.split('%').skip(1).all(|rest| {
        rest.get(..2)
            .is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))
    })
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
