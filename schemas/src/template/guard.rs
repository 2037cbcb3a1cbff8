//! Keeps a template to the part of Jinja whose cost fuel bounds.
//!
//! minijinja charges fuel for text as it is made, but a list may share or repeat its items for nothing. So a few
//! tags can make a list of 2^60 items, and printing or comparing that would never end. A long chain of operators
//! overflows the stack while it is compiled, before any fuel is counted.
//!
//! Here a template may therefore not put one list in another, and `+` and `*` get a filter that refuses lists.

use super::tokens::{MAX_TOKENS, Tag, Tags, Token};

/// The name of the filter that refuses a list or a map.
pub(super) const OPERAND: &str = "operand";

const MAX_BRACKETS: usize = 8;
const MAX_NESTED_BLOCKS: usize = 16;
/// The most `elif`s and slices in one template. Each may add a level of recursion to those before it.
const MAX_CHAIN: usize = 100;

/// The words that an expression follows, so that a bracket after one is no subscript or call.
const KEYWORDS: [&str; 10] = [
    "if", "elif", "else", "for", "set", "in", "is", "not", "and", "or",
];
const NO_COLLECTIONS: &str =
    "a template cannot make a map or a tuple, nor a list except after `in`";

/// A template that is safe to compile.
pub(super) struct Guarded {
    pub(super) source: String,
    /// How many tokens its tags have.
    pub(super) tokens: usize,
}

/// Why a template is not compiled.
pub(super) struct Refusal {
    pub(super) line: usize,
    pub(super) message: String,
}

/// Checks a template, and adds the [`OPERAND`] filters to it. Its lines keep their numbers.
pub(super) fn guard(source: &str) -> Result<Guarded, Refusal> {
    let mut guarded = Guarded {
        source: String::with_capacity(source.len()),
        tokens: 0,
    };
    let (mut depth, mut copied) = (Depth::default(), 0);
    for tag in Tags::new(source) {
        let refusal = |message| Refusal {
            line: source[..tag.offset].matches('\n').count() + 1,
            message,
        };
        // A script would otherwise lose everything up to the next `#}`, as in a later `${#}`.
        if source[tag.offset..].starts_with("{#") {
            return Err(refusal("the shell's `${#` would start a comment".into()));
        }
        check_brackets(&tag).map_err(refusal)?;
        depth.enter(&tag).map_err(refusal)?;
        guarded.tokens += tag.tokens.len() + 1;
        for end in operand_ends(&tag.tokens).map_err(refusal)? {
            guarded.source.extend([&source[copied..end], "|", OPERAND]);
            copied = end;
        }
    }
    guarded.source += &source[copied..];
    Ok(guarded)
}

/// How deep the tags so far make minijinja recurse.
#[derive(Default)]
struct Depth {
    blocks: usize,
    chain: usize,
}

impl Depth {
    fn enter(&mut self, tag: &Tag<'_>) -> Result<(), String> {
        let count = |text| tag.tokens.iter().filter(|it| it.text == text).count();
        self.chain += count(":") + count("elif");
        match statement(tag) {
            None | Some("elif" | "else") => {}
            Some("set") if count("=") > 0 => {}
            Some("for") if count("recursive") > 0 => {
                return Err("a loop cannot be recursive".into());
            }
            Some("if" | "for") => self.blocks += 1,
            Some("endif" | "endfor") => self.blocks = self.blocks.saturating_sub(1),
            Some(_) => {
                return Err("the only statements are if, for, raw and set NAME = VALUE".into());
            }
        }
        if self.blocks > MAX_NESTED_BLOCKS {
            Err(format!("blocks nest more than {MAX_NESTED_BLOCKS} deep"))
        } else if self.chain > MAX_CHAIN {
            Err(format!("there are more than {MAX_CHAIN} elifs and slices"))
        } else {
            Ok(())
        }
    }
}

fn statement<'a>(tag: &Tag<'a>) -> Option<&'a str> {
    Some(tag.tokens.first().filter(|_| tag.is_statement)?.text)
}

/// Refuses brackets that do not pair up, and those that make a collection.
fn check_brackets(tag: &Tag<'_>) -> Result<(), String> {
    // Each open bracket has its closing one here, and whether commas may part its items.
    let mut open: Vec<(&str, bool)> = Vec::new();
    let (mut previous, mut names_loop_variables) = ("", statement(tag) == Some("for"));
    for &Token { text, .. } in &tag.tokens {
        let follows_value = ends_value(previous);
        match text {
            "(" => open.push((")", follows_value)),
            "[" if follows_value || previous == "in" => open.push(("]", !follows_value)),
            "[" | "{" => return Err(NO_COLLECTIONS.into()),
            "," if !open.last().map_or(names_loop_variables, |it| it.1) => {
                return Err(NO_COLLECTIONS.into());
            }
            ")" | "]" | "}" if open.pop().is_none_or(|it| it.0 != text) => {
                return Err(format!("`{text}` closes nothing that is open"));
            }
            "in" => names_loop_variables = false,
            // minijinja would read `0else` as two tokens.
            _ if text.starts_with(|c: char| c.is_ascii_digit())
                && text.contains(char::is_alphabetic) =>
            {
                return Err("a number has letters in it".into());
            }
            _ => {}
        }
        if open.len() > MAX_BRACKETS {
            return Err(format!("brackets nest more than {MAX_BRACKETS} deep"));
        }
        previous = text;
    }
    match open.last() {
        _ if tag.tokens.len() > MAX_TOKENS => Err(format!(
            "a tag is not closed within {MAX_TOKENS} words and signs"
        )),
        Some((close, _)) => Err(format!("a `{close}` is missing")),
        None => Ok(()),
    }
}

/// Returns whether a value may end with this token.
fn ends_value(token: &str) -> bool {
    let is_value = |c: char| c.is_ascii_alphanumeric() || "_\"')]".contains(c);
    token.starts_with(is_value) && !KEYWORDS.contains(&token)
}

/// Returns, in order, where the operands end that must not be lists. A sum of lists needs two, so one operand
/// is enough for `+`.
fn operand_ends(tokens: &[Token<'_>]) -> Result<Vec<usize>, String> {
    let mut ends = Vec::new();
    for (index, pair) in tokens.windows(2).enumerate() {
        if matches!(pair[1].text, "+" | "*") {
            ends.push(pair[0].end);
        }
        if pair[1].text == "*" {
            ends.push(first_operand_end(&tokens[index + 2..])?);
        }
    }
    ends.sort_unstable();
    ends.dedup();
    Ok(ends)
}

/// Returns the end of the value that the tokens start with, after its attributes, subscripts and filters.
fn first_operand_end(tokens: &[Token<'_>]) -> Result<usize, String> {
    let (mut end, mut depth, mut wants_value) = (None, 0_usize, true);
    for token in tokens {
        match token.text {
            "(" | "[" => depth += 1,
            ")" | "]" if depth > 0 => depth -= 1,
            _ if depth > 0 || wants_value => {}
            "." | "|" => {}
            "is" => return Err("a test after `*` needs brackets around it".into()),
            text if text.starts_with(['"', '\'']) => {}
            _ => break,
        }
        wants_value = matches!(token.text, "." | "|" | "-");
        end = Some(token.end);
    }
    end.ok_or_else(|| "nothing follows `*`".into())
}
