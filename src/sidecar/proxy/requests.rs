//! The count of requests by verb and code.

use std::collections::BTreeMap;

use http::StatusCode;
use metrics::{Counter, counter};
use parking_lot::Mutex;

/// Counts an answered request. `verb` must be one of a few fixed words.
pub fn count(verb: &'static str, code: StatusCode) {
    // To look a series up in the recorder, its labels are allocated and hashed every time.
    static SERIES: Mutex<BTreeMap<(StatusCode, &str), Counter>> = Mutex::new(BTreeMap::new());
    let register =
        || counter!("restatus_requests_total", "verb" => verb, "code" => code.as_str().to_owned());
    (SERIES.lock().entry((code, verb)))
        .or_insert_with(register)
        .increment(1);
}
