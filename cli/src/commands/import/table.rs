//! Splits a spreadsheet's text into rows, and finds its delimiter and its header.

use std::cmp::Reverse;

use super::columns::Column;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header is among this many rows that are not empty.
const SEARCHED_ROWS: usize = 50;

/// A row that is not empty.
pub(super) struct Row {
    /// The line that it starts on, counted from 1.
    pub(super) number: usize,
    /// The cells, without the white space around them.
    pub(super) cells: Vec<String>,
}

/// Returns the header, and then all rows with it. The lines of the text must end in `\n`.
pub(super) fn read(text: &str) -> Option<(Row, impl Iterator<Item = Row>)> {
    let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
        rows(text, delimiter)
            .take(SEARCHED_ROWS)
            .filter_map(move |row| Some((known_columns(&row)?, delimiter, row)))
    });
    // A title may hold the word "name" too, but no more column names than the header does.
    let (_, delimiter, header) =
        candidates.min_by_key(|(known, _, row)| (Reverse(*known), row.number))?;
    Some((header, rows(text, delimiter)))
}

/// Returns how many of a row's cells name a column that is no value, if `name` is among them.
fn known_columns(row: &Row) -> Option<usize> {
    let columns = Vec::from_iter(row.cells.iter().filter_map(|cell| Column::named(cell)));
    let known = columns.iter().filter(|it| !matches!(it, Column::Value(_)));
    columns.contains(&Column::Name).then(|| known.count())
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // No record is an error, because the text is UTF-8 in memory and rows may have any length.
    let rows = reader.into_records().flatten().filter_map(|record| {
        let start = record.position()?;
        // A record's position is before the blank lines that precede it.
        let rest = text.as_bytes().iter().skip(start.byte() as usize);
        let blank_lines = rest.take_while(|byte| **byte == b'\n').count();
        Some(Row {
            number: start.line() as usize + blank_lines,
            cells: record.iter().map(cell).collect(),
        })
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
}

fn cell(raw: &str) -> String {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
    let text = raw.trim_matches(is_padding);
    // After `, ` the parser takes quotes for a part of the text.
    let quoted = text.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    match quoted.filter(|_| raw.starts_with(is_padding)) {
        Some(inside) => inside.trim_matches(is_padding).replace("\"\"", "\""),
        None => text.into(),
    }
}
