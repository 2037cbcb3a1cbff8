//! Splits a template into its tags, and those into tokens, at the places where minijinja does.
//!
//! minijinja's own lexer is not part of its stable interface.

/// The most tokens in a tag. A longer tag is cut off after one more, and the rest of the template is then not read.
pub(super) const MAX_TOKENS: usize = 100;

/// One `{{ }}` or `{% %}`, or the start of a comment that follows `$`.
pub(super) struct Tag<'a> {
    /// Where it starts in the template.
    pub(super) offset: usize,
    pub(super) is_statement: bool,
    pub(super) tokens: Vec<Token<'a>>,
}

/// A word, a number, a string with its quotes, `**`, or one other character.
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    /// Where it ends in the template.
    pub(super) end: usize,
}

/// The tags of a template, apart from those in comments and raw blocks.
pub(super) struct Tags<'a> {
    source: &'a str,
    position: usize,
}

impl<'a> Tags<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self {
            source,
            position: 0,
        }
    }

    fn rest(&self) -> &'a str {
        &self.source[self.position..]
    }

    fn skip_past(&mut self, text: &str) -> Option<()> {
        self.position += self.rest().find(text)? + text.len();
        Some(())
    }

    /// Skips the rest of a statement that has only this word, if it is one.
    fn skip_statement(&mut self, word: &str) -> Option<()> {
        let rest = without_sign(self.rest()).trim_ascii_start();
        let rest = without_sign(rest.strip_prefix(word)?.trim_ascii_start()).strip_prefix("%}")?;
        self.position = self.source.len() - rest.len();
        Some(())
    }

    fn skip_raw_block(&mut self) -> Option<()> {
        loop {
            self.skip_past("{%")?;
            if self.skip_statement("endraw").is_some() {
                return Some(());
            }
        }
    }

    fn tokens_until(&mut self, close: &str) -> Vec<Token<'a>> {
        let mut tokens = Vec::new();
        let mut rest = without_sign(self.rest());
        self.position = self.source.len();
        while tokens.len() <= MAX_TOKENS {
            rest = rest.trim_ascii_start();
            if let Some(after) = without_sign(rest).strip_prefix(close) {
                self.position = self.source.len() - after.len();
                break;
            }
            let Some(length) = token_length(rest) else {
                break;
            };
            let (text, after) = rest.split_at(length);
            let end = self.source.len() - after.len();
            tokens.push(Token { text, end });
            rest = after;
        }
        tokens
    }
}

impl<'a> Iterator for Tags<'a> {
    type Item = Tag<'a>;

    fn next(&mut self) -> Option<Tag<'a>> {
        loop {
            self.skip_past("{")?;
            let offset = self.position - 1;
            let close = match self.rest().as_bytes().first()? {
                b'{' => "}}",
                b'%' => "%}",
                b'#' => "#}",
                _ => continue,
            };
            self.position += 1;
            if close == "#}" && self.source[..offset].ends_with('$') {
                return Some(Tag {
                    offset,
                    is_statement: false,
                    tokens: Vec::new(),
                });
            } else if close == "#}" {
                self.skip_past(close)?;
            } else if close == "%}" && self.skip_statement("raw").is_some() {
                self.skip_raw_block()?;
            } else {
                return Some(Tag {
                    offset,
                    is_statement: close == "%}",
                    tokens: self.tokens_until(close),
                });
            }
        }
    }
}

/// A sign beside a delimiter says what becomes of the white space outside it.
fn without_sign(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn token_length(text: &str) -> Option<usize> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let first = text.chars().next()?;
    Some(match first {
        '"' | '\'' => string_length(text, first),
        '*' if text.starts_with("**") => 2,
        _ if is_word(first) => text.find(|c| !is_word(c)).unwrap_or(text.len()),
        _ => first.len_utf8(),
    })
}

fn string_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    for (offset, c) in text.char_indices().skip(1) {
        if c == quote && !is_escaped {
            return offset + 1;
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    text.len()
}
