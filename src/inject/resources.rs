//! The sidecar's requests and limits, fitted to its pod.

use serde_json::{Map, Value, json};

use super::{Reason, Skip, pod};

const CPU_REQUEST: &str = "10m";
/// Set only where the pod limits its own CPU: throttling delays every request of the controller.
const CPU_LIMIT: &str = "250m";
const MEMORY_REQUEST: &str = "16Mi";
const MEMORY_LIMIT: &str = "128Mi";

/// What the annotations ask for.
#[derive(Default)]
pub(super) struct Wishes {
    pub cpu: Wish,
    pub memory: Wish,
}

#[derive(Default)]
pub(super) struct Wish {
    pub request: Option<Quantity>,
    pub limit: Option<Quantity>,
}

#[derive(Clone)]
pub(super) struct Quantity {
    text: String,
    amount: f64,
}

impl Quantity {
    pub fn cpu(text: &str) -> Result<Self, &'static str> {
        let quantity = Self::parse(text).filter(|it| (0.001..=1024.0).contains(&it.amount));
        quantity.ok_or("expected a quantity of CPU, such as 50m")
    }

    /// A container runtime cannot start anything in less, and `128m` is an eighth of a byte.
    pub fn memory(text: &str) -> Result<Self, &'static str> {
        let range = 8.0 * 1024.0 * 1024.0..=1e15;
        let quantity = Self::parse(text).filter(|it| range.contains(&it.amount));
        quantity.ok_or("expected a quantity of memory of 8Mi or more, such as 128Mi")
    }

    fn parse(text: &str) -> Option<Self> {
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
fn amount(value: &Value) -> Option<f64> {
    let amount = (value.as_f64()).or_else(|| Some(Quantity::parse(value.as_str()?)?.amount));
    amount.filter(|amount| *amount > 0.0)
}

pub(super) fn for_sidecar(pod: &Value, wishes: &Wishes) -> Result<Value, Skip> {
    // The sidecar shares a budget that is set for the whole pod. Figures of its own could exceed
    // that budget, and the API server would refuse the pod.
    let budget = &pod["spec"]["resources"];
    if ["requests", "limits"]
        .iter()
        .any(|side| budget[side].as_object().is_some_and(|it| !it.is_empty()))
    {
        return Ok(json!({}));
    }
    let all = |holds: &dyn Fn(&Value) -> bool| {
        pod::containers(pod).all(|it| holds(&it.value["resources"]))
    };
    // A quota on CPU limits admits only pods in which every container has one.
    let limits_cpu = all(&|own| amount(&own["limits"]["cpu"]).is_some());
    let is_guaranteed = all(&|own| {
        ["cpu", "memory"].iter().all(|name| {
            let (request, limit) = (&own["requests"][name], amount(&own["limits"][name]));
            limit.is_some() && (request.is_null() || amount(request) == limit)
        })
    });

    let (mut requests, mut limits) = (Map::new(), Map::new());
    for (name, wish, request, limit) in [
        (
            "cpu",
            &wishes.cpu,
            CPU_REQUEST,
            limits_cpu.then_some(CPU_LIMIT),
        ),
        ("memory", &wishes.memory, MEMORY_REQUEST, Some(MEMORY_LIMIT)),
    ] {
        let mut request = wish.request.clone().or(Quantity::parse(request));
        let mut limit = wish.limit.clone().or(limit.and_then(Quantity::parse));
        if matches!((&request, &limit), (Some(request), Some(limit)) if request.amount > limit.amount)
        {
            match (&wish.request, &wish.limit) {
                (None, _) => request.clone_from(&limit),
                (_, None) => limit.clone_from(&request),
                _ => {
                    let detail = format!("restatus.dev/{name}-request is above the limit");
                    return Err(Reason::BadAnnotation.because(detail));
                }
            }
        }
        if is_guaranteed {
            request.clone_from(&limit);
        }
        requests.extend(request.map(|it| (name.into(), it.text.into())));
        limits.extend(limit.map(|it| (name.into(), it.text.into())));
    }
    Ok(json!({"requests": requests, "limits": limits}))
}

#[cfg(test)]
mod tests {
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
