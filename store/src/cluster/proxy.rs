//! Chooses the proxy for an API server by the rules of Go, which kubectl follows.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// The setting of this name holds no usable proxy. Its value is left out, since it may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not the URL of an http or https proxy")]
pub(super) struct ProxyError(&'static str);

/// Returns the kubeconfig's `proxy-url`, or else the proxy that the environment's variables give for this server.
pub(super) fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, ProxyError> {
    if let Some(url) = proxy_url.filter(|url| !url.is_empty()) {
        return parse("proxy-url", url).map(Some);
    }
    let read = |name: &str| {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty());
        set(name).or_else(|| set(&name.to_lowercase()))
    };
    let (name, default_port) = match server.scheme_str() {
        Some("http") => ("HTTP_PROXY", 80),
        _ => ("HTTPS_PROXY", 443),
    };
    let host = server
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .to_lowercase();
    let port = server.port_u16().unwrap_or(default_port);
    let is_loopback = host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|ip| ip.to_canonical().is_loopback());
    let exempt = read("NO_PROXY").unwrap_or_default().to_lowercase();
    if is_loopback
        || exempt
            .split(',')
            .any(|item| covers(item.trim(), &host, port))
    {
        return Ok(None);
    }
    read(name).map(|url| parse(name, &url)).transpose()
}

fn parse(setting: &'static str, text: &str) -> Result<Uri, ProxyError> {
    let url = if text.contains("://") {
        text.parse::<Uri>()
    } else {
        format!("http://{text}").parse()
    };
    url.ok()
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or(ProxyError(setting))
}

/// Returns whether one item of `NO_PROXY` covers the server. An item that cannot be read covers nothing.
fn covers(item: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if item == "*" {
        return true;
    }
    if let Ok(network) = item.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let name = match item.rsplit_once(':') {
        // The colons of a bare IPv6 address start no port.
        Some((name, given)) if item.parse::<IpAddr>().is_err() => {
            if !given.is_empty() && given.parse() != Ok(port) {
                return false;
            }
            name.trim_matches(['[', ']'])
        }
        _ => item,
    };
    if address.is_some() {
        return name.parse().ok() == address;
    }
    let is_under = |domain: &str| host.ends_with(&format!(".{domain}"));
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => is_under(domain),
        None => !name.is_empty() && (host == name || is_under(name)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, proxy_url: Option<&str>, set: &[(&str, &str)]) -> String {
        let variable = |name: &str| Some(set.iter().find(|it| it.0 == name)?.1.to_owned());
        match choose(&server.parse().unwrap(), proxy_url, variable) {
            Ok(Some(proxy)) => proxy.to_string(),
            Ok(None) => "direct".into(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn no_proxy_follows_the_rules_of_go() {
        for (server, no_proxy, is_direct) in [
            ("api.example.com", "", false),
            ("api.example.com", "*", true),
            ("api.example.com", "a, * ,b", true),
            ("api.example.com", "example.com", true),
            ("example.com", "example.com", true),
            ("badexample.com", "example.com", false),
            ("api.example.com", ".example.com", true),
            ("api.example.com", "*.example.com", true),
            ("example.com", ".example.com", false),
            ("API.example.com", "api.EXAMPLE.com", true),
            ("api.example.com:6443", "example.com:6443", true),
            ("api.example.com:6443", "example.com:443", false),
            ("api.example.com", "example.com:443", true),
            ("api.example.com", ",,<local>, 10.*,example.com,", true),
            ("api.example.com", ",:443,", false),
            ("192.0.2.7:6443", "192.0.2.0/24", true),
            ("192.0.2.7:6443", "192.0.2.7:6443", true),
            ("192.0.2.7:6443", "192.0.2.8,2.7,198.51.100.0/24", false),
            ("[2001:db8::1]:6443", "2001:db8::/32", true),
            ("[2001:db8::1]:6443", "2001:db8:0::1", true),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("[2001:db8::1]:6443", "[2001:db8::1]:443", false),
            ("localhost:6443", "", true),
            ("127.0.0.2:6443", "", true),
            ("[::1]:6443", "", true),
        ] {
            let set = [("HTTPS_PROXY", "http://proxy:3128"), ("no_proxy", no_proxy)];
            let proxy = chosen(&format!("https://{server}"), None, &set);
            let expected = if is_direct {
                "direct"
            } else {
                "http://proxy:3128/"
            };
            assert_eq!(proxy, expected, "{server} with {no_proxy:?}");
        }
    }

    #[test]
    fn the_kubeconfig_wins_and_each_scheme_has_its_variable() {
        let set = [("https_proxy", "a:1"), ("HTTP_PROXY", "https://b:2")];
        assert_eq!(chosen("https://api", None, &set), "http://a:1/");
        assert_eq!(chosen("http://api", Some(""), &set), "https://b:2/");
        assert_eq!(chosen("https://api", None, &set[1..]), "direct");
        let own = Some("http://own:3");
        assert_eq!(
            chosen("https://localhost", own, &[("NO_PROXY", "*")]),
            "http://own:3/"
        );
        assert_eq!(
            chosen(
                "https://api",
                None,
                &[("HTTPS_PROXY", "socks5://me:hunter2@a:1")]
            ),
            "HTTPS_PROXY is not the URL of an http or https proxy"
        );
    }
}
