//! The small parsers of text. An input's first byte selects one.

use http::Request;
use http::header::AUTHORIZATION;
use kindling_mcs::fuzzing::{ask_alike, token};
use kindling_schemas::ignition::{self, types::Resource};
use kindling_schemas::lifetime::duration;
use kindling_secretgen::{Bundle, CaSource, ServerUrl};
use serde_json::{Value, json};

use crate::{objects, seeds};

/// Each parser, with its seeds. Add to the end, since a kept finding selects by position.
type Parser = (fn(&str) -> bool, &'static [&'static str]);
const PARSERS: [Parser; 10] = [
    (
        source,
        &[
            "data:,a%20b",
            "data:text/plain;charset=utf-8;base64,YQ==",
            "https://u:p@[::1]:1/a?b#c",
            "s3://b/k?versionId=1",
            "arn:aws:s3:r:1:accesspoint/a/object/k",
        ],
    ),
    (
        unit,
        &["# a\n[Unit]\nDescription=a \\\n b\n; c\n[Install]\nWantedBy=a.target\n"],
    ),
    (
        keyfile,
        &[
            "# a\n[connection]\nid=a\ntype=ethernet\ninterface-name=e1\n\n[ipv4]\nmethod=manual\naddress1=192.0.2.1/24\n",
        ],
    ),
    (keyfile_path, &["a.nmconnection", "a/.b.123456~"]),
    (
        accept,
        &["application/vnd.coreos.ignition+json;version=3.4.0-a;q=0.5, */*;q=0.1"],
    ),
    (
        bearer,
        &["/boot/lab/a\nBearer 0f", "/boot/lab/a?b=c&token=0f\n"],
    ),
    (span, &["7d1h30m90s"]),
    (
        server_url,
        &["https://boot.example.com:8443", "https://[2001:db8::1]/"],
    ),
    (
        |text| text.parse::<CaSource>().is_ok(),
        &["secret/lab/a/ca.crt"],
    ),
    (
        |text| Bundle::parse(text.as_bytes()).is_some(),
        &[seeds::CA],
    ),
];

pub(crate) fn selected(input: &[u8]) -> bool {
    let Some((selector, text)) = input.split_first() else {
        return false;
    };
    PARSERS[usize::from(*selector) % PARSERS.len()].0(&String::from_utf8_lossy(text))
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let parsers = (0..).zip(PARSERS);
    parsers
        .flat_map(|(i, (_, seeds))| {
            seeds
                .iter()
                .map(move |seed| [&[i], seed.as_bytes()].concat())
        })
        .collect()
}

fn is_valid(section: &str, value: Value) -> bool {
    crate::ignition::one(&json!({"ignition": {"version": "3.4.0"}, section: value})).is_some()
}

fn source(text: &str) -> bool {
    let encoded = Resource {
        source: Some(ignition::data_url(text.as_bytes())),
        ..Resource::default()
    };
    assert_eq!(ignition::decode(&encoded), Ok(Some(text.into())));
    is_valid(
        "storage",
        json!({"files": [{"path": "/a", "contents": {"source": text}}]}),
    )
}

fn unit(text: &str) -> bool {
    is_valid(
        "systemd",
        json!({"units": [{"name": "a.service", "enabled": true, "contents": text}]}),
    )
}

fn keyfile(text: &str) -> bool {
    objects::settings(
        json!({"network": {"keyfiles": {"a": text}}})
            .to_string()
            .as_bytes(),
    )
}

fn keyfile_path(name: &str) -> bool {
    is_valid(
        "storage",
        json!({"files": [{"path": format!("/etc/NetworkManager/system-connections/{name}")}]}),
    )
}

fn accept(header: &str) -> bool {
    assert!(ask_alike(header, &format!("text/html,{header},*/*")));
    !ask_alike(header, "")
}

/// The text is the request's target, a newline, and its Authorization header.
fn bearer(text: &str) -> bool {
    let (uri, header) = text.split_once('\n').unwrap_or(("/", text));
    let Ok(request) = Request::get(uri).header(AUTHORIZATION, header).body(()) else {
        return false;
    };
    token(&request.into_parts().0)
        .inspect(|token| assert!(!token.is_empty() && text.contains(token)))
        .is_some()
}

fn span(text: &str) -> bool {
    let Ok(span) = duration(text) else {
        return false;
    };
    assert_eq!(duration(&format!("{}s", span.as_secs())).ok(), Some(span));
    true
}

fn server_url(text: &str) -> bool {
    let Ok(url) = text.parse::<ServerUrl>() else {
        return false;
    };
    let again: ServerUrl = url.to_string().parse().expect("a printed URL is read");
    assert_eq!(
        (again.to_string(), again.host()),
        (url.to_string(), url.host())
    );
    true
}
