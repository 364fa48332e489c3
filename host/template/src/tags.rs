//! Finds the tags in Jinja source, for the checks that must come before minijinja parses it.

/// What stands between `{{` and `}}`, or between `{%` and `%}`.
pub(crate) struct Tag<'a> {
    pub is_statement: bool,
    pub tokens: Vec<Token<'a>>,
    /// The offset at which its last token ends.
    pub end: usize,
}

/// A word, a number, a quoted string or one other character.
pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Tag<'_> {
    /// The first word of a statement.
    pub fn keyword(&self) -> Option<&str> {
        let first = self.tokens.first()?;
        self.is_statement.then_some(first.text)
    }
}

/// The tags outside comments and `raw` blocks. Whatever is malformed is left for minijinja to report.
pub(crate) struct Tags<'a> {
    source: &'a str,
    at: usize,
}

impl<'a> Tags<'a> {
    pub fn of(source: &'a str) -> Self {
        Self { source, at: 0 }
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn skip_past(&mut self, text: &str) -> Option<()> {
        self.at += self.rest().find(text)? + text.len();
        Some(())
    }

    fn skip_raw_block(&mut self) -> Option<()> {
        loop {
            self.skip_past("{%")?;
            let inside = without_trim_mark(self.rest()).trim_ascii_start();
            if let Some(after) = inside.strip_prefix("endraw")
                && without_trim_mark(after.trim_ascii_start()).starts_with("%}")
            {
                return self.skip_past("%}");
            }
        }
    }

    /// Reads up to `closer`, which does not count within brackets.
    fn tag(&mut self, closer: &str) -> Tag<'a> {
        self.at = self.source.len() - without_trim_mark(self.rest()).len();
        let mut tag = Tag {
            is_statement: closer == "%}",
            tokens: Vec::new(),
            end: self.at,
        };

        let mut brackets = 0_isize;
        loop {
            self.at = self.source.len() - self.rest().trim_ascii_start().len();
            if brackets == 0 && without_trim_mark(self.rest()).starts_with(closer) {
                self.skip_past(closer);
                return tag;
            }

            let Some(text) = first_token(self.rest()) else {
                return tag;
            };
            match text {
                "(" | "[" | "{" => brackets += 1,
                ")" | "]" | "}" => brackets -= 1,
                _ => {}
            }

            tag.tokens.push(Token {
                text,
                start: self.at,
            });
            self.at += text.len();
            tag.end = self.at;
        }
    }
}

impl<'a> Iterator for Tags<'a> {
    type Item = Tag<'a>;

    fn next(&mut self) -> Option<Tag<'a>> {
        loop {
            self.skip_past("{")?;
            let closer = match self.rest().chars().next()? {
                '{' => "}}",
                '%' => "%}",
                '#' => "#}",
                _ => continue,
            };
            self.at += 1;

            if closer == "#}" {
                self.skip_past(closer)?;
                continue;
            }

            let tag = self.tag(closer);
            if tag.keyword() != Some("raw") {
                return Some(tag);
            }
            self.skip_raw_block()?;
        }
    }
}

fn without_trim_mark(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn first_token(text: &str) -> Option<&str> {
    let first = text.chars().next()?;
    let end = match first {
        '"' | '\'' => end_of_string(text, first),
        // A number may run straight into a word, as in `1or 2`.
        '0'..='9' => text.find(|c: char| !c.is_ascii_digit()),
        'a'..='z' | 'A'..='Z' | '_' => text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_'),
        _ => Some(first.len_utf8()),
    };
    Some(&text[..end.unwrap_or(text.len())])
}

fn end_of_string(text: &str, quote: char) -> Option<usize> {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == quote {
            return Some(at + 1);
        }
        if c == '\\' {
            chars.next();
        }
    }
    None
}
