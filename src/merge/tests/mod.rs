mod examples;
mod guards;
mod properties;

use serde_json::{Value, json};

use super::*;

const API_VERSION: &str = "example.com/v1";

fn object(generation: i64, status: &Value) -> Value {
    json!({"metadata": {"generation": generation}, "status": status})
}

fn decide(
    strategy: Strategy,
    [base, ours, theirs]: &[Value; 3],
    own_write: bool,
) -> Result<Value, Reason> {
    let versions = Versions {
        base,
        ours,
        theirs,
        api_version: API_VERSION,
        own_write,
    };
    Comparison::new(&versions)
        .decide(strategy)
        .cloned()
        .map_err(|refusal| refusal.reason)
}
