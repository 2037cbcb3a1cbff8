//! The syntax of a unit file as Ignition reads it, which differs from systemd's own in places.

use crate::ignition::data::SyntaxError;

const LINE_MAX: usize = 2048;
const BUFFER: usize = 4096;

const TOO_LONG: SyntaxError = (
    "is longer than 2048 bytes",
    "split it, ending each part in a backslash",
);
const UNCLOSED: SyntaxError = ("has a section header with no ]", "close it");
const AFTER_HEADER: SyntaxError = (
    "has text after a section header",
    "move it to a line of its own",
);
const NO_EQUALS: SyntaxError = (
    "has no =",
    "write Key=value, or end the line before it in a backslash",
);

/// Whether there is an option under `[Install]`. An error has the number of its line.
pub(super) fn has_install(text: &str) -> Result<bool, (usize, SyntaxError)> {
    let mut reader = Reader {
        text,
        position: 0,
        step: 0,
        buffered: 0,
        line_end: 0,
    };
    reader.unit().map_err(|fault| {
        (
            text.bytes()
                .take(reader.step)
                .filter(|byte| *byte == b'\n')
                .count()
                + 1,
            fault,
        )
    })
}

/// Ignition notices a long line only when enough of it happens to be in its read buffer, and so
/// boots with some. Following that buffer gives the same verdict on each.
struct Reader<'a> {
    text: &'a str,
    position: usize,
    /// Where the current piece of syntax starts.
    step: usize,
    /// Where Ignition's buffer ends.
    buffered: usize,
    /// The next line break, remembered so that a line is searched once.
    line_end: usize,
}

impl<'a> Reader<'a> {
    fn unit(&mut self) -> Result<bool, SyntaxError> {
        let (mut section, mut install) = (None, false);
        while let Some(next) = self.peek()? {
            if section.is_some() && !next.is_whitespace() && !matches!(next, '[' | '#' | ';') {
                self.option()?;
                install |= section == Some("Install");
                continue;
            }
            self.position += next.len_utf8();
            match next {
                '[' => section = Some(self.header()?),
                '#' | ';' => self.comment()?,
                _ => {}
            }
        }
        Ok(install)
    }

    fn header(&mut self) -> Result<&'a str, SyntaxError> {
        self.begin_step()?;
        let name = self.through(']').strip_suffix(']').ok_or(UNCLOSED)?;
        self.begin_step()?;
        if self.line().trim().is_empty() {
            Ok(name)
        } else {
            Err(AFTER_HEADER)
        }
    }

    fn comment(&mut self) -> Result<(), SyntaxError> {
        self.begin_step()?;
        loop {
            let line = self.line();
            if !line.strip_suffix(' ').unwrap_or(line).ends_with('\\') {
                return Ok(());
            }
        }
    }

    fn option(&mut self) -> Result<(), SyntaxError> {
        self.begin_step()?;
        let end = self.rest().find(['=', '\n', '\r']).ok_or(NO_EQUALS)?;
        self.position += end;
        if !self.rest().starts_with('=') {
            return Err(NO_EQUALS);
        }
        self.position += 1;
        while self.buffered < self.position {
            self.buffered = self.text.len().min(self.buffered + BUFFER);
        }
        loop {
            self.begin_step()?;
            if !self.line().ends_with('\\') {
                return Ok(());
            }
        }
    }

    fn begin_step(&mut self) -> Result<(), SyntaxError> {
        self.step = self.position;
        if self.buffered.saturating_sub(self.position) < LINE_MAX {
            return Ok(());
        }
        if self.line_end <= self.position {
            self.line_end = self
                .rest()
                .find(['\n', '\r'])
                .map_or(self.text.len(), |end| self.position + end);
        }
        if self.line_end - self.position >= LINE_MAX {
            Err(TOO_LONG)
        } else {
            Ok(())
        }
    }

    fn peek(&mut self) -> Result<Option<char>, SyntaxError> {
        self.begin_step()?;
        let next = self.rest().chars().next();
        if self.position + next.map_or(0, char::len_utf8) > self.buffered {
            self.buffered = self.text.len().min(self.position + BUFFER);
        }
        Ok(next)
    }

    /// Reads the rest of the line. The CR of a CRLF stays, so a backslash before it continues nothing.
    fn line(&mut self) -> &'a str {
        let line = self.through('\n');
        line.strip_suffix(['\n', '\r']).unwrap_or(line)
    }

    fn through(&mut self, delimiter: char) -> &'a str {
        let piece = self
            .rest()
            .split_inclusive(delimiter)
            .next()
            .unwrap_or_default();
        let mut start = self.position;
        self.position += piece.len();
        while self.buffered < self.position {
            if self.buffered.saturating_sub(start) >= BUFFER {
                start = self.buffered;
            }
            self.buffered = self.text.len().min(start + BUFFER);
        }
        piece
    }

    fn rest(&self) -> &'a str {
        self.text.get(self.position..).unwrap_or_default()
    }
}
