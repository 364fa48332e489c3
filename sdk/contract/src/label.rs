//! Fits any text into the places where Kubernetes allows 63 plain characters.

const MAX_LENGTH: usize = 63;

/// `text` if it is a valid label value, else its start and a hash of the whole.
///
/// Selectors hold these values, so the result for a given text never changes.
pub fn label_value(text: &str) -> String {
    fit(text, |c| {
        c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
    })
}

/// Like [`label_value`], for the stricter syntax of a container's name.
pub fn container_name(text: &str) -> String {
    fit(text, |c| {
        c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'
    })
}

fn fit(text: &str, allowed: impl Fn(char) -> bool) -> String {
    let is_edge = |c: char| !c.is_ascii_alphanumeric();
    if text.len() <= MAX_LENGTH && text.chars().all(&allowed) && text.trim_matches(is_edge) == text
    {
        return text.into();
    }

    let hash = format!("{:016x}", fnv1a(text));
    let stem: String = text
        .chars()
        .map(|c| if allowed(c) { c } else { '-' })
        .take(MAX_LENGTH - hash.len() - 1)
        .collect();

    match stem.trim_matches(is_edge) {
        "" => hash,
        stem => format!("{stem}-{hash}"),
    }
}

fn fnv1a(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_that_differ_only_at_the_end_stay_distinct() {
        let [a, b] = ["a", "b"].map(|end| label_value(&format!("{}{end}", "x".repeat(69))));
        assert_ne!(a, b);
        assert_eq!((a.len(), b.len()), (63, 63));
    }

    #[test]
    fn values_are_stable() {
        assert_eq!(label_value("shop.v2"), "shop.v2");

        // FNV-1a's published test vector.
        assert_eq!(fnv1a("a"), 0xaf63_dc4c_8601_ec8c);
        assert_eq!(
            container_name("shop.v2"),
            format!("shop-v2-{:016x}", fnv1a("shop.v2"))
        );
        assert_eq!(label_value("///"), format!("{:016x}", fnv1a("///")));
    }
}
