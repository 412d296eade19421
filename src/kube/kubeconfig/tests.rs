//! The bounds and the messages. `tests/kubeconfig` compares the rest with kubectl.

use std::path::Path;

use proptest::prelude::*;

use super::{Kubeconfig, read_bounded};

fn problem(text: &str) -> Option<String> {
    let mut kubeconfig = Kubeconfig::default();
    let added = kubeconfig.add(text.as_bytes(), Path::new("/config"));
    let error = added.and_then(|()| kubeconfig.user("a")).err()?;
    Some(format!("{error:#}"))
}

#[test]
fn aliases_cannot_multiply_without_bound() {
    let level = |n: usize| {
        format!(
            "a{}: &a{} [{}]\n",
            n + 1,
            n + 1,
            format!("*a{n},").repeat(9)
        )
    };
    let text = String::from("a0: &a0 x\n") + &(0..12).map(level).collect::<String>();
    assert!(problem(&text).unwrap().contains("over 32 MiB"));
}

#[test]
fn nesting_is_bounded_even_through_aliases() {
    let nested = |inner: &str| format!("{}{inner}{}", "[".repeat(100), "]".repeat(100));
    assert_eq!(problem(&format!("a: {}", nested("x"))), None);
    for text in [
        format!("a: {}", nested(&nested("x"))),
        format!("a: &a {}\nb: {}", nested("x"), nested("*a")),
    ] {
        assert!(problem(&text).unwrap().contains("too deeply"));
    }
    assert!(problem("a: &a [*a]").is_some());
}

#[test]
fn a_file_without_an_end_is_refused() {
    let error = read_bounded(Path::new("/dev/zero")).unwrap_err();
    assert_eq!(
        format!("{error:#}"),
        "cannot read /dev/zero: it is over 16 MiB"
    );
}

#[test]
fn a_mistake_is_named_but_never_quoted() {
    for (user, cause) in [
        ("SECRET", "`user` must be a map"),
        ("{token: [SECRET]}", "`token` must be a string"),
        ("{token: *SECRET}", "line 1"),
        ("{token: 'SECRET}", "line 1"),
        ("{exec: {command: a, args: SECRET}}", "`args`"),
        ("{client-certificate-data: SECRET!}", "not base64"),
    ] {
        let problem = problem(&format!("users: [{{name: a, user: {user}}}]")).unwrap();
        assert!(problem.contains(cause), "{problem}");
        assert!(!problem.contains("SECRET"), "{problem}");
    }
}

proptest! {
    #[test]
    fn any_text_is_read_or_refused_with_a_cause(
        text in "(users|name|user|exec|a|<<|&a|\\*a|!!binary|---|[-:,?'|{}\\[\\] \n\t]|: |é){0,40}"
    ) {
        prop_assert_ne!(problem(&text), Some(String::new()));
    }
}
