//! Reads the headers of a request, and from them the Ignition spec that the client asks for.

use http::HeaderMap;
use http::header::HeaderName;
use kindling_schemas::ignition::Spec;

/// The spec that an `Accept` header asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RequestedSpec {
    /// The header names no spec, as with curl.
    Anything,
    Spec(Spec),
    /// The spec is older than 2.2, or of a major version that does not exist yet.
    Unknown,
}

/// Returns the text of a header, which is empty if the header is absent or is not ASCII.
pub(crate) fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

/// Reads an `Accept` header as OpenShift's machine-config-server does: the most preferred entry with a full
/// version decides, and there is no falling back to a later one.
pub(crate) fn negotiate(header: &str) -> RequestedSpec {
    let best = header
        .split(',')
        .filter_map(entry)
        .reduce(|best, next| if next.0 > best.0 { next } else { best });
    match best.map(|(_, version)| version) {
        None => RequestedSpec::Anything,
        Some((2, 2..)) => RequestedSpec::Spec(Spec::V2_2),
        Some((3, minor)) => {
            RequestedSpec::Spec(format!("3.{minor}.0").parse().unwrap_or(Spec::LATEST))
        }
        Some(_) => RequestedSpec::Unknown,
    }
}

/// Returns the quality and the major and minor version of an entry that asks for Ignition.
fn entry(text: &str) -> Option<(f32, (u64, u64))> {
    let mut parts = text.split(';').map(str::trim);
    if parts.next()?.split_once('/')?.1 != "vnd.coreos.ignition+json" {
        return None;
    }
    let (mut quality, mut wanted) = (1.0, None);
    for (name, value) in parts.filter_map(|part| part.split_once('=')) {
        match name {
            "q" => quality = value.parse().unwrap_or(quality),
            "version" => wanted = version(value).or(wanted),
            _ => {}
        }
    }
    Some((quality, wanted?))
}

fn version(text: &str) -> Option<(u64, u64)> {
    let mut numbers = text
        .split(['-', '+'])
        .next()?
        .splitn(3, '.')
        .map(|number| number.parse().ok());
    let (major, minor, _patch) = (numbers.next()??, numbers.next()??, numbers.next()??);
    Some((major, minor))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn ask(text: &str) -> RequestedSpec {
        negotiate(&text.replace('@', "application/vnd.coreos.ignition+json"))
    }

    #[test]
    fn the_most_preferred_full_version_decides() {
        for (header, spec) in [
            ("@;version=3.0.0, */*;q=0.1", Spec::V3_0),
            (
                "@; version=2.4.0, @; version=1; q=0.5, */*; q=0.1",
                Spec::V2_2,
            ),
            ("@;version=3.9.0", Spec::LATEST),
            ("@;version=3.4.7-experimental", Spec::V3_4),
            (
                "@;version=3.1.0;q=0.2, @;version=3.3.0;q=0.9, @;version=3.2.0;q=0.9",
                Spec::V3_3,
            ),
            ("@;version=3.2, @;version=3.1.0;q=0", Spec::V3_1),
        ] {
            assert_eq!(ask(header), RequestedSpec::Spec(spec), "{header}");
        }
        for header in [
            "",
            "*/*",
            "application/json",
            "@",
            "@;version=1",
            "@;version=\"3.2.0\"",
        ] {
            assert_eq!(ask(header), RequestedSpec::Anything, "{header}");
        }
        for header in [
            "@;version=1.0.0",
            "@;version=2.1.0",
            "@;version=4.0.0, @;version=3.2.0",
        ] {
            assert_eq!(ask(header), RequestedSpec::Unknown, "{header}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn entries_for_other_types_change_nothing(noise in "[ -?A-~]{0,40}") {
            prop_assert_eq!(ask(&format!("{noise},@;version=3.2.0,{noise}")), RequestedSpec::Spec(Spec::V3_2));
        }
    }
}
