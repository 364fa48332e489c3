//! What a resource and its objects are called.

use crate::error::Error;

/// Checks a resource's name.
pub fn check_name(name: &str) -> Result<(), Error> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if !name.starts_with(|c: char| c.is_ascii_lowercase())
        || !name.chars().all(allowed)
        || name.ends_with('-')
    {
        Err(Error::NameSyntax(name.into()))
    } else if name.len() > 30 {
        Err(Error::NameLength(name.into()))
    } else if name == "observability" {
        Err(Error::NameReserved(name.into()))
    } else {
        Ok(())
    }
}

/// The name of a resource's instance, and the stem of its objects' names.
pub fn instance_name(system: &str, resource: &str) -> String {
    format!("{system}-{resource}")
}

/// The name of an instance's connection Secret.
pub fn secret_name(instance: &str) -> String {
    format!("{instance}-app")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_short_lower_case_label() {
        assert_eq!(check_name("rate-limit2"), Ok(()));
        assert_eq!(check_name(&"a".repeat(30)), Ok(()));
        assert!(matches!(
            check_name(&"a".repeat(31)),
            Err(Error::NameLength(_))
        ));

        assert!(matches!(
            check_name("observability"),
            Err(Error::NameReserved(_))
        ));
        for bad in ["", "Orders", "1st", "a_b", "a-", "é"] {
            assert_eq!(check_name(bad), Err(Error::NameSyntax(bad.into())));
        }
    }
}
