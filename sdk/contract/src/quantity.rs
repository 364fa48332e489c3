//! Kubernetes sizes.

use crate::error::Error;

/// The number of bytes in a size such as `256Mi`, `1.5G` or `1024`.
pub fn parse_bytes(text: &str) -> Result<u64, Error> {
    let invalid = || Error::Size(text.into());
    let number_length = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let (number, suffix) = text.split_at(number_length);
    let unit: u128 = match suffix {
        "" => 1,
        "k" => 1000,
        "M" => 1000_u128.pow(2),
        "G" => 1000_u128.pow(3),
        "T" => 1000_u128.pow(4),
        "P" => 1000_u128.pow(5),
        "Ki" => 1 << 10,
        "Mi" => 1 << 20,
        "Gi" => 1 << 30,
        "Ti" => 1 << 40,
        "Pi" => 1 << 50,
        _ => return Err(invalid()),
    };

    // In whole numbers, so that nothing is lost: 1.5G is 15 G over 10.
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u64 = format!("{whole}{fraction}")
        .parse()
        .map_err(|_| invalid())?;
    let places = u32::try_from(fraction.len()).map_err(|_| invalid())?;
    let scale = 10_u128.checked_pow(places).ok_or_else(invalid)?;
    u64::try_from((u128::from(digits) * unit).div_ceil(scale)).map_err(|_| invalid())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_kubernetes_reads_them() {
        assert_eq!(parse_bytes("256Mi"), Ok(268_435_456));
        assert_eq!(parse_bytes("1.5G"), Ok(1_500_000_000));
        assert_eq!(parse_bytes("12"), Ok(12));
        for bad in ["", "Mi", "5GB", "-1", "1.2.3", "99999999999Pi"] {
            assert_eq!(parse_bytes(bad), Err(Error::Size(bad.into())));
        }
    }
}
