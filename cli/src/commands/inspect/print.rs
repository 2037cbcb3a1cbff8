//! The story and the fleet, as text.

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::manifest::to_yaml;

use super::diagnose::{Finding, Verdict};
use super::fleet::Fleet;
use super::story::{Server, Shown, Story, Trust};
use crate::output::{count, paint, table};

const BOLD: &str = "1";
const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";

/// Nothing, if there is no body.
fn section(heading: &str, body: &str) -> String {
    let lines: String = body
        .lines()
        .map(|line| format!("  {}\n", OneLine(line)))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{}\n{lines}", paint(BOLD, heading))
    }
}

fn rows(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    table(&Vec::from_iter(rows))
}

pub(super) fn story(story: &Story) -> String {
    let style = match story.verdict {
        Verdict::Healthy => GREEN,
        Verdict::Stuck => RED,
        Verdict::Waiting | Verdict::Unknown => YELLOW,
    };
    let mut text = format!(
        "{}: {}\n",
        OneLine(&story.subject),
        paint(style, &format!("{:?}", story.verdict))
    );
    text += &findings(&story.findings);
    let authorities = story
        .authorities
        .iter()
        .map(|ca| vec![ca.subject.clone(), certificate(ca)]);
    let layers = story
        .layers
        .iter()
        .zip(1..)
        .map(|(layer, number)| vec![format!("{number}. {layer}")]);
    let trail = story
        .trail
        .iter()
        .map(|it| vec![format!("{:.0}", it.time), it.step.into(), it.detail.clone()]);
    let sections = [
        ("Objects", objects(story)),
        (
            "Pointer, with credentials masked",
            story.pointer.as_ref().map(to_yaml).unwrap_or_default(),
        ),
        ("CAs in the pointer", rows(authorities)),
        (
            "Server",
            story.server.as_ref().map(server).unwrap_or_default(),
        ),
        ("Layers (later ones win)", rows(layers)),
        ("Boot trail", rows(trail)),
        (
            "Notes",
            rows(story.notes.iter().map(|note| vec![note.clone()])),
        ),
    ];
    text.extend(
        sections
            .iter()
            .map(|(heading, body)| section(heading, body)),
    );
    text
}

fn findings(findings: &[Finding]) -> String {
    let mut text = String::new();
    for finding in findings {
        let reason = paint(
            if finding.blocks { RED } else { YELLOW },
            &OneLine(&finding.reason).to_string(),
        );
        let aside = if finding.blocks { "" } else { " (warning)" };
        text += &format!(
            "\n  {reason}{aside}\n    Why: {}\n",
            OneLine(&finding.cause)
        );
        if !finding.mend.is_empty() {
            text += &format!("    Do:  {}\n", OneLine(&finding.mend));
        }
    }
    text
}

fn objects(story: &Story) -> String {
    let machine = story.machine.as_ref().map(|machine| {
        let state = match &machine.node {
            Some(node) => format!("Node {node}"),
            None => if machine.launched {
                "launched"
            } else {
                "not launched"
            }
            .into(),
        };
        vec!["Machine".into(), format!("{} ({state})", machine.name)]
    });
    let config = story.boot_config.as_ref().map(|config| {
        let pool = config
            .pool
            .as_ref()
            .map_or("no pool".into(), |pool| format!("pool {pool}"));
        let shared = if config.shared { ", shared" } else { "" };
        vec![
            "BootConfig".into(),
            format!("{} ({:?}, {pool}{shared})", config.name, config.phase),
        ]
    });
    let secret = story
        .secret
        .as_ref()
        .map(|it| vec!["Secret".into(), format!("{} (from {})", it.name, it.writer)]);
    rows([machine, config, secret].into_iter().flatten())
}

fn certificate(shown: &Shown) -> String {
    let verb = if shown.expired { "EXPIRED" } else { "expires" };
    format!("{verb} {}, SHA-256 {}", shown.not_after, shown.sha256)
}

fn server(server: &Server) -> String {
    let answers = server
        .answers
        .map_or("", |answers| if answers { "yes: " } else { "no: " });
    let trust = match server.trust {
        Trust::Verified => "yes, with the pointer's CA and name",
        Trust::Untrusted => "no: not issued by a CA of the pointer",
        Trust::Expired => "no: expired",
        Trust::NameMissing => "no: the pointer's name is missing",
        Trust::NotChecked => "not checked",
    };
    let mut lines = vec![
        ("URL", server.url.clone()),
        ("Answers", format!("{answers}{}", server.detail)),
    ];
    if let Some(shown) = &server.certificate {
        lines.extend([
            ("Certificate", certificate(shown)),
            ("Names", shown.names.join(", ")),
        ]);
    }
    lines.push(("Verifies", trust.into()));
    rows(
        lines
            .into_iter()
            .map(|(label, value)| vec![label.into(), value]),
    )
}

pub(super) fn fleet(fleet: &Fleet, namespace: &str) -> String {
    let machines = fleet.groups.iter().map(|group| group.machines.len()).sum();
    let place = if namespace.is_empty() {
        "all namespaces".into()
    } else {
        format!("namespace {namespace}")
    };
    let shared = count(fleet.shared.len(), "shared pointer");
    let mut text = format!("{} and {shared} in {place}\n", count(machines, "machine"));
    if !fleet.ca.is_empty() {
        text += &format!(
            "New pointers carry CA {}\n",
            Vec::from_iter(fleet.ca.iter().cloned()).join(", ")
        );
    }
    let some = |names: &[String]| {
        let prefix = format!("{namespace}/");
        let shown = Vec::from_iter(
            names
                .iter()
                .take(3)
                .map(|name| name.strip_prefix(&prefix).unwrap_or(name)),
        );
        [
            names.len().to_string(),
            shown.join(", ")
                + if names.len() > shown.len() {
                    ", ..."
                } else {
                    ""
                },
        ]
    };
    text += &findings(&fleet.findings);
    let mut list = |heading, columns: &[&str], body: Vec<Vec<String>>| {
        let head = columns
            .iter()
            .chain(&["COUNT", "NAMES"])
            .map(|column| column.to_string())
            .collect();
        if !body.is_empty() {
            text += &section(heading, &rows([head].into_iter().chain(body)));
        }
    };
    let groups = fleet.groups.iter().map(|group| {
        let it = &group.traits;
        let traits =
            [&it.config, &it.ignition, &it.ca].map(|cell| cell.clone().unwrap_or("-".into()));
        [format!("{:?}", it.phase)]
            .into_iter()
            .chain(traits)
            .chain(some(&group.machines))
            .collect()
    });
    list(
        "Machines",
        &["PHASE", "CONFIG", "IGNITION", "CA"],
        groups.collect(),
    );
    let troubled = fleet
        .troubled
        .iter()
        .map(|(reason, names)| [&[reason.clone()][..], &some(names)].concat());
    list(
        "In trouble (inspect one to learn more)",
        &["REASON"],
        troubled.collect(),
    );
    text
}
