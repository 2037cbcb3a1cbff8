//! Reads URLs as Go does. The `url` crate follows browsers, which accept and refuse other things.

use std::net::Ipv6Addr;

use crate::ascii::is_alphanumeric_or;
use crate::ignition::data::{self, SyntaxError, escapes_are_whole};
use crate::ignition::spec::Spec;

const MALFORMED: SyntaxError = (
    "the source is not a well-formed URL",
    "start it with a scheme, as in https://host/path or data:,text, and percent-encode odd characters",
);

struct Url<'a> {
    scheme: String,
    /// The text between the scheme's colon and the query.
    body: &'a str,
    query: &'a str,
}

/// Returns `http` or `https`, if `text` is a well-formed URL of that scheme.
pub(super) fn web_scheme(text: &str) -> Option<&'static str> {
    let url = split(text)?;
    ["http", "https"]
        .into_iter()
        .find(|scheme| *scheme == url.scheme)
}

pub(super) fn check_source(source: &str, spec: Spec) -> Result<(), SyntaxError> {
    if source.is_empty() {
        return Ok(());
    }
    if let Some(rest) = source.strip_prefix("data:") {
        return data::payload(rest).map(drop);
    }
    let url = split(source).ok_or(MALFORMED)?;
    match url.scheme.as_str() {
        "http" | "https" | "tftp" => Ok(()),
        "gs" if spec >= Spec::V3_2 => Ok(()),
        "gs" => Err(("this spec has no gs: URLs", "use spec 3.2.0 or later")),
        "s3" => check_version_id(url.query),
        "arn" if spec >= Spec::V3_4 => {
            check_arn(url.body).and_then(|()| check_version_id(url.query))
        }
        "arn" => Err(("this spec has no arn: URLs", "use spec 3.4.0 or later")),
        "data" => Err((
            "the scheme of a data URL is not in lower case",
            "write data:",
        )),
        _ => Err((
            "Ignition cannot fetch this scheme",
            "use http, https, tftp, s3, gs, arn or data",
        )),
    }
}

fn check_arn(body: &str) -> Result<(), SyntaxError> {
    let slashes = body.matches('/').count();
    match body.splitn(5, ':').collect::<Vec<_>>()[..] {
        [partition, "s3", _region, _account, resource]
            if !partition.starts_with('/')
                && slashes > usize::from(resource.starts_with("accesspoint/")) =>
        {
            Ok(())
        }
        _ => Err((
            "the ARN does not name an S3 object",
            "write arn:aws:s3:::bucket/key, or an access point's object",
        )),
    }
}

fn check_version_id(query: &str) -> Result<(), SyntaxError> {
    let mut pairs = query
        .split('&')
        .filter(|pair| !pair.contains(';') && escapes_are_whole(pair))
        .flat_map(|pair| ::url::form_urlencoded::parse(pair.as_bytes()));
    match pairs.find(|(key, _)| key == "versionId") {
        Some((_, id)) if id.is_empty() => {
            Err(("the versionId is empty", "give a version, or remove it"))
        }
        _ => Ok(()),
    }
}

fn split(text: &str) -> Option<Url<'_>> {
    let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
    let (scheme, rest) = text.split_once(':')?;
    let (body, query) = rest.split_once('?').unwrap_or((rest, ""));
    let well_formed = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && is_alphanumeric_or(scheme, "+-.")
        && !text.bytes().any(|byte| byte.is_ascii_control())
        && escapes_are_whole(fragment)
        && (!body.starts_with('/') || escapes_are_whole(body))
        && body
            .strip_prefix("//")
            .and_then(|rest| rest.split('/').next())
            .is_none_or(is_authority);
    well_formed.then(|| Url {
        scheme: scheme.to_ascii_lowercase(),
        body,
        query,
    })
}

fn is_authority(authority: &str) -> bool {
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    is_alphanumeric_or(user, "-._:~!$&'()*+,;=%@") && is_host(host)
}

fn is_host(host: &str) -> bool {
    let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
    if let Some(bracketed) = host.strip_prefix('[') {
        return bracketed.rsplit_once(']').is_some_and(|(address, rest)| {
            let address = address
                .split_once("%25")
                .map_or(address, |(address, _zone)| address);
            address.parse::<Ipv6Addr>().is_ok()
                && (rest.is_empty() || rest.strip_prefix(':').is_some_and(is_port))
        });
    }
    // In a host, only % itself and bytes beyond ASCII may be escaped.
    let may_be_escaped = |hex: &str| hex.starts_with("25") || hex.starts_with(|c: char| c > '7');
    host.rsplit_once(':').is_none_or(|(_, port)| is_port(port))
        && host.chars().all(|c| {
            !c.is_ascii() || c.is_ascii_alphanumeric() || "-_.~!$&'()*+,;=:[]<>\"%".contains(c)
        })
        && host.split('%').skip(1).all(may_be_escaped)
}
