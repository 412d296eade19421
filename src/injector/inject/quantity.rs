//! Kubernetes quantities, such as `100m` and `1Gi`.

use serde_json::Value;

pub(super) const MEBIBYTE: f64 = 1024.0 * 1024.0;

/// An amount, and how it was spelled.
#[derive(Clone)]
pub(super) struct Quantity {
    pub text: String,
    /// In cores or in bytes.
    pub amount: f64,
}

impl Quantity {
    /// An amount of CPU that makes sense for the sidecar.
    pub fn cpu(text: &str) -> Result<Self, &'static str> {
        let quantity = Self::parse(text).filter(|it| (0.001..=1024.0).contains(&it.amount));
        quantity.ok_or("expected a quantity of CPU, such as 50m")
    }

    /// An amount of memory of 8Mi or more. That also catches the slip `128m`, which is an eighth of a byte.
    pub fn memory(text: &str) -> Result<Self, &'static str> {
        let range = 8.0 * MEBIBYTE..=1e15;
        let quantity = Self::parse(text).filter(|it| range.contains(&it.amount));
        quantity.ok_or("expected a quantity of memory of 8Mi or more, such as 128Mi")
    }

    /// An amount in the smallest whole unit of its resource, or in a larger one if that is exact.
    pub fn of(resource: &str, amount: f64) -> Self {
        let text = match resource {
            "cpu" => format!("{}m", (amount * 1000.0).round()),
            _ if amount > 0.0 && amount % MEBIBYTE == 0.0 => format!("{}Mi", amount / MEBIBYTE),
            _ => amount.round().to_string(),
        };
        Self { text, amount }
    }

    /// None if the text is not a quantity.
    pub fn parse(text: &str) -> Option<Self> {
        let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = text.strip_suffix(suffix)?;
        let place = |units: &[&str]| units.iter().position(|unit| *unit == suffix);
        // Decimal scaling is left to the parser, so that 100m and 0.1 come out as one number.
        let scaled = |exponent: i32| format!("{number}e{exponent}").parse::<f64>().ok();
        let amount = if let Some(power) = place(&["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
            scaled(0)? * 1024_f64.powi(power as i32)
        } else if let Some(power) = place(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
            scaled(3 * power as i32 - 9)?
        } else {
            scaled(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)?
        };
        let text = text.into();
        Some(Self { text, amount })
    }
}

/// In a manifest a quantity may be a bare number.
pub(super) fn amount(value: &Value) -> Option<f64> {
    let amount = (value.as_f64()).or_else(|| Some(Quantity::parse(value.as_str()?)?.amount));
    amount.filter(|amount| *amount > 0.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_compare_by_value_whatever_their_spelling() {
        for (a, b) in [
            (json!("100m"), json!(0.1)),
            (json!("700m"), json!("0.7")),
            (json!("1Gi"), json!("1024Mi")),
            (json!("129e6"), json!("129M")),
            (json!("1E"), json!("1E18")),
        ] {
            assert!(amount(&a).is_some() && amount(&a) == amount(&b), "{a} {b}");
        }
    }

    #[test]
    fn what_kubernetes_would_refuse_is_no_quantity() {
        for text in [
            "", "Mi", "1.2.3", "-1", "64MB", "64mi", "1 Gi", "1K", "1e", "NaN", "inf",
        ] {
            assert!(Quantity::parse(text).is_none(), "{text}");
        }
    }
}
