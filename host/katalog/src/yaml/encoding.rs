//! Text as editors and shells save it.

use super::{Fault, MAX_FILE_SIZE};

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and with any line ends.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Fault> {
    if bytes.len() > MAX_FILE_SIZE {
        let message = format!("the file is over the limit of {} MiB", MAX_FILE_SIZE >> 20);
        return Err(Fault::new(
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

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Fault> {
    let (pairs, rest) = bytes.as_chunks();
    let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
    text.ok()
        .filter(|_| rest.is_empty())
        .ok_or_else(|| not_unicode("the file is not valid UTF-16".into()))
}

fn not_unicode(message: String) -> Fault {
    Fault::new(message, "save the file as UTF-8", None)
}

/// JSON writers escape an emoji as two halves, which is the one piece of JSON that libyaml refuses.
fn without_surrogate_escapes(text: String) -> String {
    let has_halves = text.starts_with('{') && (text.contains("\\ud") || text.contains("\\uD"));
    let json = has_halves
        .then(|| serde_json::from_str::<serde_json::Value>(&text).ok())
        .flatten();
    json.map_or(text, |json| format!("{json:#}"))
}
