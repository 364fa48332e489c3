//! Text as editors and shells save it.

use super::error::ParseError;

/// The largest file that is read.
pub const MAX_FILE_SIZE: usize = 4 << 20;

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and with any line ends.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, ParseError> {
    if bytes.len() > MAX_FILE_SIZE {
        let message = format!("the file is over the limit of {} MiB", MAX_FILE_SIZE >> 20);
        return Err(ParseError::new(
            message,
            "split it, with `include` or Motifs",
            None,
        ));
    }

    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let line = 1 + bytes
                .iter()
                .take(error.utf8_error().valid_up_to())
                .filter(|&&byte| byte == b'\n')
                .count();
            not_unicode(format!("line {line} is not valid UTF-8"))
        })?,
    };

    // Joining files with `cat` leaves marks at the starts of later lines too.
    let text = text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace("\n\u{feff}", "\n");
    Ok(without_surrogate_escapes(text))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, ParseError> {
    let (pairs, rest) = bytes.as_chunks();
    let units: Vec<_> = pairs.iter().copied().map(unit).collect();
    match String::from_utf16(&units) {
        Ok(text) if rest.is_empty() => Ok(text),
        _ => Err(not_unicode("the file is not valid UTF-16".into())),
    }
}

fn not_unicode(message: String) -> ParseError {
    ParseError::new(message, "save the file as UTF-8", None)
}

/// JSON writers escape an emoji as two halves, which is the one piece of JSON that libyaml refuses.
fn without_surrogate_escapes(text: String) -> String {
    let has_halves = text.starts_with('{') && (text.contains("\\ud") || text.contains("\\uD"));
    if has_halves && let Ok(json) = serde_json::from_str::<serde_json::Value>(&text) {
        return format!("{json:#}");
    }
    text
}
