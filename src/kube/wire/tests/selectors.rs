use proptest::{
    collection::{btree_map, vec},
    prelude::*,
};

use crate::kube::wire::selector::{Selector, by_name};

#[test]
fn field_selectors_count_only_on_name_and_namespace() {
    let covers = |text| Selector::fields(text).map(|selector| selector.matches_fields("ns", "a"));
    assert_eq!(covers(""), Some(true));
    assert_eq!(
        covers("metadata.name==a,metadata.namespace!=other"),
        Some(true)
    );
    assert_eq!(covers("metadata.name=b"), Some(false));
    assert_eq!(covers("metadata.name=a,spec.nodeName=n"), None);
}

#[test]
fn a_name_stays_a_name_in_a_selector() {
    assert_eq!(by_name(r"a,b=c\"), r"metadata.name=a\,b\=c\\");
}

#[test]
fn a_malformed_label_selector_is_unknown() {
    for text in [
        "a,", "=b", "!a=b", "a in b", "a in (b", "a b", "a>x", "a=b c",
    ] {
        assert_eq!(Selector::labels(text), None, "{text}");
    }
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_label_selector_matches_when_each_of_its_terms_does(
        terms in vec((0..9, "a|in|x\\.io/b", 1..4i64, " ?"), 0..4),
        labels in btree_map("a|in|x\\.io/b", "[1-3]", 0..3),
    ) {
        let (texts, holds): (Vec<_>, Vec<_>) = terms.into_iter().map(|(form, key, n, gap)| {
            let value = labels.get(&key).map(|value| value.parse::<i64>().unwrap());
            match form {
                0 => (format!("{gap}{key}"), value.is_some()),
                1 => (format!("!{gap}{key}"), value.is_none()),
                2 => (format!("{key}{gap}={gap}{n}"), value == Some(n)),
                3 => (format!("{key}=={n}"), value == Some(n)),
                4 => (format!("{key}{gap}!={n}"), value != Some(n)),
                5 => (format!("{key} in{gap}({n},{gap}1)"), value == Some(n) || value == Some(1)),
                6 => (format!("{key} notin ({n})"), value != Some(n)),
                7 => (format!("{key}>{gap}{n}"), value.is_some_and(|value| value > n)),
                _ => (format!("{key}<{n}"), value.is_some_and(|value| value < n)),
            }
        }).unzip();
        assert_eq!(Selector::labels(&texts.join(",")).unwrap().matches_labels(&labels), !holds.contains(&false));
    }
}
