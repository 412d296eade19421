#![no_main]

use std::collections::BTreeMap;

use restatus_fuzz::wire::selector::{Selector, by_name};

libfuzzer_sys::fuzz_target!(|input: (&str, &str, BTreeMap<String, String>)| {
    let (a, b, labels) = input;
    let matches =
        |text: &str| Selector::labels(text).map(|selector| selector.matches_labels(&labels));
    if let (Some(first), Some(second), Some(both)) =
        (matches(a), matches(b), matches(&format!("{a},{b}")))
    {
        assert_eq!(both, first && second);
    }
    if let Some(selector) = Selector::fields(&by_name(a)) {
        assert_eq!(selector.matches_fields("", b), a == b);
    }
    let _ = Selector::fields(a);
});
