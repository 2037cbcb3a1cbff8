//! The report on one machine, and the summary of a fleet, as text.

use itertools::Itertools;
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::manifest::to_yaml;
use kindling_secretgen::diagnosis::{Finding, Trust, Verdict};

use super::fleet::{Fleet, Group, Member};
use super::report::{CertSummary, Report, ServerSummary};
use crate::output::{Style, count, table};

const NAMES_SHOWN: usize = 3;

/// Indents the body under its heading. An empty body gets no heading.
fn section(heading: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    let lines = body.lines().map(|line| format!("  {}\n", OneLine(line)));
    format!(
        "\n{}\n{}",
        Style::BOLD.paint(heading),
        String::from_iter(lines)
    )
}

pub(super) fn report(report: &Report) -> String {
    let style = match report.verdict {
        Verdict::Healthy => Style::BOLD_GREEN,
        Verdict::Stuck => Style::BOLD_RED,
        Verdict::Waiting | Verdict::Unknown | Verdict::Deleted => Style::BOLD_YELLOW,
    };
    let verdict = style.paint(format!("{:?}", report.verdict));
    let pointer = report.pointer.as_ref().map(to_yaml);
    let authorities = report
        .authorities
        .iter()
        .map(|ca| [ca.subject.clone(), certificate(ca)]);
    let layers = (1..)
        .zip(&report.layers)
        .map(|(number, layer)| [format!("{number}. {layer}")]);
    let history = report.history.iter().map(|it| {
        [
            format!("{:.0}", it.time),
            it.step.clone(),
            it.detail.clone(),
        ]
    });
    [
        format!("{}: {verdict}\n", OneLine(&report.subject)),
        report.findings.iter().map(finding).collect(),
        section("Objects", &objects(report)),
        section(
            "Pointer, with credentials masked",
            &pointer.unwrap_or_default(),
        ),
        section("CAs in the pointer", &table(authorities)),
        section(
            "Server",
            &String::from_iter(report.server.iter().map(server)),
        ),
        section("Layers (later ones win)", &table(layers)),
        section("Boot history", &table(history)),
        section("Notes", &report.notes.join("\n")),
    ]
    .concat()
}

pub(super) fn finding(finding: &Finding) -> String {
    let (style, aside) = match finding.blocks {
        true => (Style::BOLD_RED, ""),
        false => (Style::BOLD_YELLOW, " (warning)"),
    };
    let reason = style.paint(OneLine(&finding.reason));
    let mut text = format!(
        "\n  {reason}{aside}\n    Why: {}\n",
        OneLine(&finding.cause)
    );
    if !finding.hint.is_empty() {
        text += &format!("    Do:  {}\n", OneLine(&finding.hint));
    }
    text
}

fn objects(report: &Report) -> String {
    let mut rows = Vec::new();
    if let Some(machine) = &report.machine {
        let state = match &machine.node {
            Some(node) => &format!("Node {node}"),
            None if machine.launched => "launched",
            None => "not launched",
        };
        rows.push(["Machine".into(), format!("{} ({state})", machine.name)]);
    }
    if let Some(config) = &report.boot_config {
        let pool = config
            .pool
            .as_ref()
            .map_or("no pool".into(), |pool| format!("pool {pool}"));
        let shared = if config.shared { ", shared" } else { "" };
        rows.push([
            "BootConfig".into(),
            format!("{} ({:?}, {pool}{shared})", config.name, config.phase),
        ]);
    }
    if let Some(secret) = &report.secret {
        rows.push([
            "Secret".into(),
            format!("{} (from {})", secret.name, secret.writer),
        ]);
    }
    table(rows)
}

fn certificate(summary: &CertSummary) -> String {
    let verb = if summary.expired {
        "EXPIRED"
    } else {
        "expires"
    };
    format!("{verb} {}, SHA-256 {}", summary.not_after, summary.sha256)
}

fn server(server: &ServerSummary) -> String {
    let answers = match server.answers {
        Some(true) => "yes: ",
        Some(false) => "no: ",
        None => "",
    };
    let trust = match server.trust {
        Trust::Verified => "yes, with the pointer's CA and name",
        Trust::Untrusted => "no: not issued by a CA of the pointer",
        Trust::Expired => "no: expired",
        Trust::NameMissing => "no: the pointer's name is missing",
        Trust::NotChecked => "not checked",
    };
    let mut rows = vec![
        ["URL".into(), server.url.clone()],
        ["Answers".into(), format!("{answers}{}", server.detail)],
    ];
    if let Some(summary) = &server.certificate {
        rows.push(["Certificate".into(), certificate(summary)]);
        rows.push(["Names".into(), summary.names.join(", ")]);
    }
    rows.push(["Verifies".into(), trust.into()]);
    table(rows)
}

pub(super) fn fleet(fleet: &Fleet, namespace: &str, is_wide: bool) -> String {
    let machines = count(
        fleet.groups.iter().map(|it| it.machines.len()).sum(),
        "machine",
    );
    let shared = count(fleet.shared.len(), "shared pointer");
    let mut text = match namespace {
        "" => format!("{machines} and {shared} in all namespaces\n"),
        _ => format!("{machines} and {shared} in namespace {namespace}\n"),
    };
    if !fleet.ca.is_empty() {
        let fingerprints = fleet.ca.iter().join(", ");
        text += &format!("New pointers carry CA {}\n", OneLine(&fingerprints));
    }
    text.extend(fleet.findings.iter().map(finding));

    let groups = fleet.groups.iter().map(|Group { key, machines }| {
        let [config, ignition, ca] =
            [&key.config, &key.ignition, &key.ca].map(|it| it.clone().unwrap_or("-".into()));
        [
            key.phase.to_string(),
            config,
            ignition,
            ca,
            machines.len().to_string(),
            first_names(machines, namespace),
        ]
    });
    let columns = ["PHASE", "CONFIG", "IGNITION", "CA", "COUNT", "NAMES"];
    text += &table_section("Machines", columns, groups);
    let troubled = fleet.troubled.iter().map(|(reason, names)| {
        [
            reason.clone(),
            names.len().to_string(),
            first_names(names, namespace),
        ]
    });
    text += &table_section(
        "In trouble (inspect one to learn more)",
        ["REASON", "COUNT", "NAMES"],
        troubled,
    );
    let stranded = first_names(&fleet.stranded, namespace);
    let heading = format!(
        "Stranded, if launched with a pointer of an earlier CA ({})",
        fleet.stranded.len()
    );
    text += &section(&heading, &stranded);
    let deleted = fleet.deleted.iter().map(|machine| {
        [
            short_name(&machine.name, namespace).into(),
            machine.last_step.into(),
            machine.last_event.to_string(),
        ]
    });
    text += &table_section(
        "Deleted before a Node joined (inspect one to learn more)",
        ["NAME", "LAST STEP", "LAST EVENT"],
        deleted,
    );
    if is_wide {
        let columns = [
            "NAME", "PHASE", "PROBLEM", "POOL", "FETCHED", "FROM", "IGNITION", "CONFIG", "CA",
        ];
        let rows = fleet.members.iter().map(|it| member(it, namespace));
        text += &table_section("Each BootConfig", columns, rows);
    }
    let unknown = fleet.unknown_hosts.iter().map(|host| {
        [
            host.mac.clone(),
            host.address.to_string(),
            host.time.to_string(),
        ]
    });
    text + &table_section(
        "Unknown hosts that asked for a network boot",
        ["MAC", "FROM", "ASKED"],
        unknown,
    )
}

fn member(Member { config, problem }: &Member, namespace: &str) -> [String; 9] {
    let status = &config.body.status;
    let fetch = status.last_fetch.as_ref();
    [
        Some(short_name(&config.meta.key.to_string(), namespace).to_owned()),
        Some(status.phase().to_string()),
        problem.clone(),
        config.body.pool().map(String::from),
        fetch.map(|it| format!("{:.0}", it.time)),
        fetch.map(|it| it.address.clone()),
        fetch.map(|it| it.client.trim_start_matches("Ignition/").into()),
        fetch.map(|it| it.pool_config.clone()),
        status.issued_under_ca.clone(),
    ]
    .map(|cell| cell.filter(|text| !text.is_empty()).unwrap_or("-".into()))
}

fn short_name<'a>(name: &'a str, namespace: &str) -> &'a str {
    name.strip_prefix(&format!("{namespace}/")).unwrap_or(name)
}

/// A table with no rows gets neither a heading nor its column names.
fn table_section<const N: usize>(
    heading: &str,
    columns: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut rows = Vec::from_iter(rows);
    if !rows.is_empty() {
        rows.insert(0, columns.map(String::from));
    }
    section(heading, &table(rows))
}

fn first_names(names: &[String], namespace: &str) -> String {
    let shown = names
        .iter()
        .take(NAMES_SHOWN)
        .map(|name| short_name(name, namespace));
    let more = (names.len() > NAMES_SHOWN).then_some("...");
    shown.chain(more).join(", ")
}
