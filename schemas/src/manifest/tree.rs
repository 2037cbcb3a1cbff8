//! The parser's events as a tree with positions.
//!
//! An alias shares its anchor's node, so the size of a document is known before anything is expanded.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use serde_saphyr::granit_parser::{
    self, ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag,
};

use super::budget::Budget;
use super::fault::{Fault, Position};
use super::scalar;
use crate::Reason;
use crate::butane::keys::BINARY;
use crate::limits::Size;

/// The most keys and values that the aliases of one text stand for.
const MAX_ALIASED_NODES: usize = 1_000_000;
const MAX_DEPTH: usize = 64;
/// The most bytes of a block of text in which a field is looked for, since each search parses it again.
const MAX_SEARCHED_TEXT: usize = 64 << 10;

/// A value, and where it starts.
pub(super) struct Node {
    pub(super) position: Position,
    pub(super) shape: Shape,
    /// Whether it is a block of text after `|`, whose lines are those of the file.
    is_literal: bool,
}

pub(super) enum Shape {
    Scalar(Box<Scalar>),
    List(Vec<Arc<Node>>),
    Map(Vec<MapEntry>),
}

pub(super) struct Scalar {
    pub(super) value: Value,
    /// How a number or a boolean was written.
    pub(super) written: Option<Box<str>>,
}

#[derive(Clone)]
pub(super) struct MapEntry {
    pub(super) name: Box<str>,
    /// How the name was written, if it is a number or a boolean.
    written: Option<Box<str>>,
    position: Position,
    pub(super) value: Arc<Node>,
}

impl MapEntry {
    pub(super) fn written_name(&self) -> &str {
        self.written.as_deref().unwrap_or(&self.name)
    }
}

impl Node {
    pub(super) fn to_value(&self) -> Value {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.value.clone(),
            Shape::List(items) => items.iter().map(|item| item.to_value()).collect(),
            Shape::Map(fields) => fields
                .iter()
                .map(|field| (&*field.name, field.value.to_value()))
                .collect(),
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        let Shape::Map(fields) = &self.shape else {
            return None;
        };
        fields
            .iter()
            .find(|field| &*field.name == name)
            .map(|field| &*field.value)
    }

    /// Returns a field, unless it is absent, empty or not a string.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        let Shape::Scalar(scalar) = &self.get(name)?.shape else {
            return None;
        };
        scalar.value.as_str().filter(|text| !text.is_empty())
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(&self.shape, Shape::Scalar(scalar) if scalar.value.is_null())
    }

    pub(super) fn is_butane(&self) -> bool {
        self.text("kind").is_none()
            && self.get("variant").is_some()
            && self.get("version").is_some()
    }

    /// Returns the position of the field at this path, or else of the nearest one that encloses it.
    pub(super) fn find(&self, path: &str) -> Position {
        let (node, position, rest) = self.nearest(path);
        node.find_in_text(rest).unwrap_or(position)
    }

    /// Returns the node at this path or the nearest that encloses it, its position, and the rest of the path.
    pub(super) fn nearest<'p>(&self, mut path: &'p str) -> (&Node, Position, &'p str) {
        let (mut node, mut position) = (self, self.position);
        while let Some(next) = node.step(path) {
            (node, position, path) = next;
            path = path.strip_prefix('.').unwrap_or(path);
        }
        (node, position, path)
    }

    /// Finds a field of the document that a block of text holds, such as the NMState in a Secret.
    fn find_in_text(&self, path: &str) -> Option<Position> {
        let Shape::Scalar(scalar) = &self.shape else {
            return None;
        };
        let text = scalar
            .value
            .as_str()
            .filter(|_| self.is_literal && !path.is_empty())?;
        let mut inner = None;
        // Blank lines at the start come before the block's position.
        parse(
            text.trim_start_matches('\n'),
            &mut Budget::new(MAX_SEARCHED_TEXT, MAX_SEARCHED_TEXT),
            |root| inner = inner.or(root.step(path).map(|_| root.nearest(path).1)),
        )
        .ok()?;
        inner.map(|inner| Position {
            line: self.position.line + inner.line - 1,
            column: self.position.column + inner.column - 1,
        })
    }

    /// Follows the path's first segment, and returns the node there, its position and the rest of the path.
    fn step<'p>(&self, path: &'p str) -> Option<(&Node, Position, &'p str)> {
        match &self.shape {
            Shape::Scalar(_) => None,
            Shape::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                let item = items.get(index.parse::<usize>().ok()?)?;
                Some((item, item.position, rest))
            }
            // Keys may hold dots, so the longest that fits is taken.
            Shape::Map(fields) => fields
                .iter()
                .filter_map(|field| {
                    Some((
                        &*field.value,
                        field.position,
                        path.strip_prefix(&*field.name)?,
                    ))
                })
                .filter(|(_, _, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                .min_by_key(|(_, _, rest)| rest.len()),
        }
    }
}

/// Hands each document to `each`.
pub(super) fn parse(
    text: &str,
    budget: &mut Budget,
    mut each: impl FnMut(Arc<Node>),
) -> Result<(), Fault> {
    let options = granit_parser::options! {
        emit_comments: false,
    };
    let mut builder = TreeBuilder {
        parser: Parser::new_from_str_with_options(text, options),
        budget,
        tally: Size::default(),
        aliased_nodes: 0,
        anchors: HashMap::new(),
        binary: None,
    };
    builder.spend(text.len(), 0, Position::START)?;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(()),
            (event, position) if event.is_node() => {
                let (root, _) = builder.node(event, position, 0)?;
                if let Some(at) = builder.binary.take().filter(|_| !root.is_butane()) {
                    return Err(not_text(at));
                }
                // Clearing the map would cost its whole capacity again for each later document.
                builder.anchors = HashMap::new();
                each(root);
            }
            _ => {}
        }
    }
}

/// An anchored node, with what each alias of it costs.
#[derive(Clone)]
struct Anchor {
    node: Arc<Node>,
    size: Size,
    height: usize,
}

struct TreeBuilder<'a> {
    parser: Parser<'a, granit_parser::StrInput<'a>>,
    budget: &'a mut Budget,
    /// How much has been read, with aliases expanded.
    tally: Size,
    aliased_nodes: usize,
    anchors: HashMap<usize, Anchor>,
    /// The document's first `!!binary` value that is not text. Only Butane can take one.
    binary: Option<Position>,
}

impl<'a> TreeBuilder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Position), Fault> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, position(&span.start))),
            Some(Err(error)) => Err(scan_fault(&error)),
            None => Ok((Event::StreamEnd, Position::START)),
        }
    }

    /// Returns the node and how many levels it has.
    fn node(
        &mut self,
        event: Event<'a>,
        at: Position,
        depth: usize,
    ) -> Result<(Arc<Node>, usize), Fault> {
        let before = self.tally;
        let anchor = event.anchor_id();
        self.tally.nodes += 1;
        self.spend(0, 1, at)?;
        if depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        let is_literal = matches!(event, Event::Scalar(_, ScalarStyle::Literal, ..));
        let (shape, height) = match event {
            Event::Alias(id) => return self.alias(id, at, depth),
            Event::Scalar(text, style, _, tag) => {
                self.tally.bytes += text.len();
                let value = scalar(&text, style, tag.as_deref(), at)?;
                if value.is_object() {
                    self.binary.get_or_insert(at);
                }
                let written = (value.is_number() || value.is_boolean()).then(|| (*text).into());
                (Shape::Scalar(Scalar { value, written }.into()), 0)
            }
            Event::SequenceStart(..) => {
                let (items, height) = self.children(depth)?;
                (Shape::List(items), height)
            }
            Event::MappingStart(..) => {
                let (items, height) = self.children(depth)?;
                (Shape::Map(fields(&items)?), height)
            }
            _ => return Err(syntax(at, "a value is missing")),
        };
        let node = Arc::new(Node {
            position: at,
            shape,
            is_literal,
        });
        if let Some(id) = anchor {
            let anchor = Anchor {
                node: node.clone(),
                size: self.tally.checked_sub(before).unwrap_or_default(),
                height,
            };
            self.anchors.insert(id, anchor);
        }
        Ok((node, height))
    }

    fn children(&mut self, depth: usize) -> Result<(Vec<Arc<Node>>, usize), Fault> {
        let (mut items, mut height) = (Vec::new(), 0);
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
                return Ok((items, height + 1));
            }
            let (item, item_height) = self.node(event, at, depth + 1)?;
            items.push(item);
            height = height.max(item_height);
        }
    }

    fn alias(
        &mut self,
        id: usize,
        at: Position,
        depth: usize,
    ) -> Result<(Arc<Node>, usize), Fault> {
        let anchor = self
            .anchors
            .get(&id)
            .ok_or_else(|| syntax(at, "an alias is inside its own anchor"))?;
        let Anchor { node, size, height } = anchor.clone();
        self.tally.nodes += size.nodes;
        self.tally.bytes += size.bytes;
        self.aliased_nodes += size.nodes;
        if depth + height > MAX_DEPTH {
            return Err(too_deep(at));
        }
        if self.aliased_nodes > MAX_ALIASED_NODES {
            let message =
                format!("aliases expand past the limit of {MAX_ALIASED_NODES} keys and values");
            return Err(too_large(at, &message));
        }
        self.spend(size.bytes, size.nodes, at)?;
        Ok((node, height))
    }

    fn spend(&mut self, bytes: usize, nodes: usize, at: Position) -> Result<(), Fault> {
        self.budget
            .spend(bytes, nodes)
            .map_err(|message| too_large(at, &message))
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>, at: Position) -> Result<Value, Fault> {
    let Some(tag) = tag else {
        return Ok(if style == ScalarStyle::Plain {
            scalar::resolve(text)
        } else {
            text.into()
        });
    };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("int" | "float" | "bool" | "null") => Ok(scalar::resolve(text)),
        Some("binary") => {
            let base64 = text.replace(char::is_whitespace, "");
            let bytes = STANDARD.decode(&base64).map_err(|_| not_text(at))?;
            Ok(String::from_utf8(bytes).map_or_else(|_| json!({BINARY: base64}), Value::from))
        }
        _ => Ok(text.into()),
    }
}

/// Pairs up keys and values. A map's own keys win over merged ones, and earlier merges over later.
fn fields(items: &[Arc<Node>]) -> Result<Vec<MapEntry>, Fault> {
    let (mut fields, mut merged, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for [key, value] in items.as_chunks().0 {
        let Shape::Scalar(scalar) = &key.shape else {
            let hint =
                "put the value in quotes; if it is another program's template, fill it in first";
            return Err(Fault::new(
                Reason::InvalidSyntax,
                Some(key.position),
                "a key is a list or a map",
                hint,
            ));
        };
        let name: Box<str> = scalar
            .value
            .as_str()
            .map_or_else(|| scalar.value.to_string().into(), Box::from);
        if &*name == "<<" {
            match &value.shape {
                Shape::List(maps) => merged.extend(maps),
                _ => merged.push(value),
            }
        } else if names.insert(name.clone()) {
            fields.push(MapEntry {
                name,
                written: scalar.written.clone(),
                position: key.position,
                value: value.clone(),
            });
        } else {
            let hint = "remove one, or put a line with `---` between two objects";
            return Err(Fault::new(
                Reason::DuplicateKey,
                Some(key.position),
                "this key is given twice",
                hint,
            ));
        }
    }
    for map in merged {
        let Shape::Map(more) = &map.shape else {
            return Err(syntax(map.position, "`<<` takes only maps"));
        };
        fields.extend(
            more.iter()
                .filter(|field| names.insert(field.name.clone()))
                .cloned(),
        );
    }
    Ok(fields)
}

fn position(marker: &Marker) -> Position {
    Position {
        line: marker.line().max(1),
        column: marker.col() + 1,
    }
}

fn scan_fault(error: &ScanError) -> Fault {
    let at = position(error.marker());
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(at),
        // The parser's own message would quote the character, which may be part of a secret.
        ErrorKind::UnexpectedCharacter { .. } => syntax(at, "this character is not allowed here"),
        _ => syntax(at, &error.info()),
    }
}

fn too_large(at: Position, message: &str) -> Fault {
    Fault::new(
        Reason::LimitExceeded,
        Some(at),
        message,
        "split the file, or use fewer aliases",
    )
}

fn not_text(at: Position) -> Fault {
    syntax(at, "a !!binary value is not the base64 of text")
}

fn too_deep(at: Position) -> Fault {
    let message = format!("nesting passes the limit of {MAX_DEPTH} levels");
    Fault::new(Reason::LimitExceeded, Some(at), &message, "flatten it")
}

fn syntax(at: Position, message: &str) -> Fault {
    Fault::new(
        Reason::InvalidSyntax,
        Some(at),
        message,
        "correct the YAML or JSON at or just before this place",
    )
}
