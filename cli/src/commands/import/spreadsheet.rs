//! Makes a BootConfig of each row of a spreadsheet.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use kindling_schemas::diagnostic::{has_errors, quoted};
use kindling_schemas::resolve::network::{default_route, family_of};
use kindling_schemas::{Diagnostic, Reason};
use serde_json::{Map, Value, json};

use super::Import;
use super::cells::{self, Parsed};
use super::columns::{self, Column};
use super::table::{self, Row};

/// The name of an interface that is known only by its MAC address.
const UNNAMED_INTERFACE: &str = "boot0";

pub(super) fn import(text: &str) -> Import {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let Some((row, rows)) = table::read(&text) else {
        let message = "has no header row with a column `name`";
        let hint = "start with a row such as `name,interface,address,gateway`";
        return Import::refused(Diagnostic::error(Reason::MissingField, "", message, hint));
    };
    let mut import = Import::default();
    let header = Header::read(row, &mut import);
    if has_errors(&import.problems) {
        return import;
    }
    let mut names = HashMap::new();
    // Files that were joined have a header each.
    for row in rows.filter(|row| columns_of(row) != header.columns) {
        match (header.host(&row), row.number < header.row.number) {
            (Ok(host), false) => match names.insert(host.name.clone(), row.number) {
                None => import.add(&host.name, host.labels, host.spec),
                Some(first) => {
                    let message = format!("{} is also in row {first}", quoted(&host.name));
                    let hint = "give each host one row, and a name of its own";
                    let problem = Diagnostic::error(Reason::DuplicateObject, "", message, hint);
                    import.report(header.place(problem, &row, &Column::Name));
                }
            },
            (Ok(_), true) if row.cells.iter().filter(|it| !it.is_empty()).count() > 1 => {
                import.report(Diagnostic::error(
                    Reason::InvalidValue,
                    place(&row),
                    "reads as a host, but is above the header",
                    "move it down, or remove it",
                ));
            }
            (_, true) if header.is_widened_from(&row) => {
                import.report(Diagnostic::error(
                    Reason::InvalidValue,
                    place(&row),
                    "is another header, with fewer columns",
                    "keep one header, or import each table by itself",
                ));
            }
            (_, true) => import.report(skipped(&row, "is above the header")),
            (Err(_), false) if header.is_comment(&row) => {
                import.report(skipped(&row, "starts with #"))
            }
            (Err(problem), false) => import.report(problem),
        }
    }
    if names.is_empty() && !has_errors(&import.problems) {
        import.report(Diagnostic::error(
            Reason::MissingField,
            "",
            "has no row below its header",
            "add a row for each host",
        ));
    }
    import
}

fn place(row: &Row) -> String {
    format!("row {}", row.number)
}

fn skipped(row: &Row, why: &str) -> Diagnostic {
    Diagnostic::warning(
        Reason::IgnoredField,
        place(row),
        format!("{why}, so it is left out"),
        "",
    )
}

/// The header row, and the position of each column in it.
struct Header {
    row: Row,
    positions: BTreeMap<Column, usize>,
    /// The columns by position, up to the last that has a name.
    columns: Vec<Option<Column>>,
}

struct Host {
    name: String,
    labels: Map<String, Value>,
    spec: Map<String, Value>,
}

impl Header {
    fn read(row: Row, import: &mut Import) -> Self {
        let mut header = Self {
            positions: BTreeMap::new(),
            columns: columns_of(&row),
            row,
        };
        for (index, column) in header.columns.iter().enumerate() {
            let Some(column) = column else { continue };
            let problem = match (header.positions.insert(column.clone(), index), column) {
                (Some(first), _) => {
                    let message = format!("means the same as column {}", columns::letters(first));
                    Some(Diagnostic::error(
                        Reason::DuplicateKey,
                        "",
                        message,
                        "rename or remove one of them",
                    ))
                }
                (None, Column::Label(key)) => cells::label_key(key).err(),
                (None, Column::Value(name)) => {
                    import.values.push(name.clone());
                    columns::meant_by(name, &header.columns).map(|meant| {
                        let hint = format!("write `{meant}` if you mean that column");
                        Diagnostic::warning(Reason::UnknownField, "", "becomes a value", hint)
                    })
                }
                _ => None,
            };
            if let Some(problem) = problem {
                import.report(problem.under(&header.cell_name(&header.row, index)));
            }
        }
        import.values.sort();
        header
    }

    /// The hosts below such a row would otherwise be taken for titles, and left out.
    fn is_widened_from(&self, row: &Row) -> bool {
        let columns = columns_of(row);
        let is_ours = |it: &Option<Column>| it.is_some() && self.columns.contains(it);
        columns.len() > 1 && columns.contains(&Some(Column::Name)) && columns.iter().all(is_ours)
    }

    /// A value may start with `#` too, so in a value's column only a row with no other cell is a comment.
    fn is_comment(&self, row: &Row) -> bool {
        let may_be_value = matches!(self.columns.first(), Some(Some(Column::Value(_))));
        let is_alone = row.cells.iter().skip(1).all(String::is_empty);
        row.cells.first().is_some_and(|cell| cell.starts_with('#')) && (is_alone || !may_be_value)
    }

    fn cell_name(&self, row: &Row, index: usize) -> String {
        let name = format!("{}, column {}", place(row), columns::letters(index));
        match self.row.cells.get(index).filter(|title| !title.is_empty()) {
            Some(title) => format!("{name} {}", quoted(title)),
            None => name,
        }
    }

    fn place(&self, problem: Diagnostic, row: &Row, column: &Column) -> Diagnostic {
        let index = self.positions.get(column).copied().unwrap_or_default();
        problem.under(&self.cell_name(row, index))
    }

    /// Reads a column's cell, unless there is no such column or the cell is empty.
    fn get<T>(&self, row: &Row, column: &Column, read: fn(&str) -> Parsed<T>) -> Parsed<Option<T>> {
        let cell = self.positions.get(column).and_then(|it| row.cells.get(*it));
        let parsed = cell.filter(|cell| !cell.is_empty()).map(|cell| read(cell));
        parsed.transpose().map_err(|it| self.place(it, row, column))
    }

    /// A cell too many or too few has moved the others into the wrong columns.
    fn check_width(&self, row: &Row) -> Parsed<()> {
        let has_name = |index| self.columns.get(index).is_some_and(Option::is_some);
        let mut cells = row.cells.iter().enumerate();
        if let Some((index, _)) = cells.find(|(index, it)| !it.is_empty() && !has_name(*index)) {
            let hint = "name the column in the header, or put quotes around a cell that holds the delimiter";
            let field = self.cell_name(row, index);
            return Err(Diagnostic::error(
                Reason::UnknownField,
                field,
                "has no header",
                hint,
            ));
        }
        if row.cells.len() < self.columns.len() {
            let hint = "give each row as many cells as the header, even if they are empty";
            let field = self.cell_name(row, row.cells.len());
            return Err(Diagnostic::error(
                Reason::MissingField,
                field,
                "is past the row's end",
                hint,
            ));
        }
        Ok(())
    }

    fn host(&self, row: &Row) -> Parsed<Host> {
        self.check_width(row)?;
        let name = self.get(row, &Column::Name, cells::name)?;
        let Some(name) = name.filter(|name| name != "name") else {
            let hint = "give each host a name, and keep one header";
            let problem = Diagnostic::error(Reason::MissingField, "", "has no host's name", hint);
            return Err(self.place(problem, row, &Column::Name));
        };
        let (mut labels, mut values, mut spec) = (Map::new(), Map::new(), Map::new());
        for column in self.positions.keys() {
            let (map, key, read): (_, _, fn(&str) -> Parsed<String>) = match column {
                Column::Label(key) => (&mut labels, key.as_str(), cells::label_value),
                Column::Value(name) => (&mut values, name.as_str(), cells::value),
                Column::Pool => (&mut spec, "pool", cells::name),
                Column::Hostname => (&mut spec, "hostname", cells::hostname),
                _ => continue,
            };
            map.extend(
                self.get(row, column, read)?
                    .map(|text| (key.into(), text.into())),
            );
        }
        spec.extend(
            self.network(row)?
                .map(|network| ("network".into(), network)),
        );
        if !values.is_empty() {
            spec.insert("values".into(), values.into());
        }
        Ok(Host { name, labels, spec })
    }

    fn network(&self, row: &Row) -> Parsed<Option<Value>> {
        let mac = self.get(row, &Column::Mac, cells::mac)?;
        let interface = self.get(row, &Column::Interface, cells::interface)?;
        let interface = interface.or(mac.as_ref().map(|_| UNNAMED_INTERFACE.into()));
        let addresses = self
            .get(row, &Column::Address, cells::addresses)?
            .unwrap_or_default();
        let gateways = self
            .get(row, &Column::Gateway, cells::ips)?
            .unwrap_or_default();
        let dns = self.get(row, &Column::Dns, cells::ips)?;
        check_gateways(&gateways, &addresses)
            .map_err(|it| self.place(it, row, &Column::Gateway))?;
        let mut state = Map::new();
        if let Some(name) = &interface {
            state.insert(
                "interfaces".into(),
                json!([interface_state(name, &addresses)]),
            );
            if !gateways.is_empty() {
                let routes = Value::from_iter(
                    gateways
                        .iter()
                        .map(|it| default_route(family_of(*it), it, name)),
                );
                state.insert("routes".into(), json!({"config": routes}));
            }
        } else if !addresses.is_empty() {
            let hint = "give the host's `interface`, such as eno1, or its `mac`";
            let problem = Diagnostic::error(Reason::MissingField, "", "is for no interface", hint);
            return Err(self.place(problem, row, &Column::Address));
        }
        state.extend(dns.map(|it| ("dns-resolver".into(), json!({"config": {"server": it}}))));
        Ok(match mac {
            Some(mac) => Some(
                json!({"interfaces": [{"name": interface, "macAddress": mac}], "nmstate": state}),
            ),
            None => (!state.is_empty()).then(|| json!({"nmstate": state})),
        })
    }
}

fn columns_of(row: &Row) -> Vec<Option<Column>> {
    let mut columns = Vec::from_iter(row.cells.iter().map(|cell| Column::named(cell)));
    while columns.pop_if(|last| last.is_none()).is_some() {}
    columns
}

fn check_gateways(gateways: &[IpAddr], addresses: &[(IpAddr, u8)]) -> Parsed<()> {
    for is_ipv4 in [true, false] {
        let count = gateways.iter().filter(|it| it.is_ipv4() == is_ipv4).count();
        let has_address = addresses.iter().any(|(ip, _)| ip.is_ipv4() == is_ipv4);
        let version = if is_ipv4 { "IPv4" } else { "IPv6" };
        let (message, hint) = match count {
            1 if !has_address => (
                format!("is for {version}, but the host has no such address"),
                "give its `address`, or leave the gateway to DHCP",
            ),
            2.. => (format!("has several {version} gateways"), "keep one"),
            _ => continue,
        };
        return Err(Diagnostic::error(Reason::InvalidNetwork, "", message, hint));
    }
    Ok(())
}

/// The interface has no `type`, so that a profile can make it a bond or a VLAN.
fn interface_state(name: &str, addresses: &[(IpAddr, u8)]) -> Value {
    let mut interface = json!({"name": name, "state": "up"});
    if addresses.is_empty() {
        interface["ipv4"] = json!({"enabled": true, "dhcp": true});
    }
    for family in ["ipv4", "ipv6"] {
        let own: Vec<_> = addresses
            .iter()
            .filter(|(ip, _)| family_of(*ip) == family)
            .map(|(ip, prefix)| json!({"ip": ip, "prefix-length": prefix}))
            .collect();
        if !own.is_empty() {
            interface[family] = json!({"enabled": true, "dhcp": false, "address": own});
        }
    }
    interface
}
