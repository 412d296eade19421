use proptest::{prelude::*, sample::select};

use crate::kube::wire::path::{Query, Target};

fn parts(path: &str) -> Option<String> {
    let Target {
        resource,
        namespace,
        name,
        subresource,
        ..
    } = Target::parse(path)?;
    Some(
        [
            resource.prefix,
            resource.group,
            resource.plural,
            namespace,
            name,
            subresource,
        ]
        .join("|"),
    )
}

#[test]
fn status_is_told_from_things_named_status() {
    for (path, expected) in [
        (
            "/api/v1/namespaces/x/status",
            Some("||namespaces||x|status"),
        ),
        ("/api/v1/namespaces/status", Some("||namespaces||status|")),
        (
            "/api/v1/namespaces/status/status",
            Some("||namespaces||status|status"),
        ),
        (
            "/api/v1/namespaces/x/configmaps/status",
            Some("||configmaps|x|status|"),
        ),
        ("/api/v1/nodes/a%3Ab/status/", Some("||nodes||a:b|status")),
        ("/api/v1/namespaces/x/services/y/proxy/status", None),
        ("/api/v1/nodes/n/proxy/api/v1/nodes/m/status", None),
        ("/api/v1/nodes/a%2Fb/status", None),
        ("/api/v1/nodes//status", None),
        ("/apis/apps/v1", None),
        ("/healthz", None),
        ("*", None),
    ] {
        assert_eq!(parts(path).as_deref(), expected, "{path}");
    }
}

#[test]
fn queries_are_read_as_the_api_server_reads_them() {
    assert_eq!(Query("watch").flag("watch"), Some(true));
    assert_eq!(Query("watch=False&watch=1").flag("watch"), Some(false));
    assert_eq!(Query("a=1").flag("watch"), None);
    assert_eq!(
        Query("labelSelector=a+in+%28b%29")
            .get("labelSelector")
            .as_deref(),
        Some("a in (b)")
    );
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_status_path_parses_to_its_parts_whatever_they_are_called(
        prefix in select(vec!["", "/clusters/root:x", "/k8s/clusters/api", "/apis/g/v1/projects/p/control-plane"]),
        (root, group) in select(vec![("api/v1", ""), ("apis/x.io/v1", "x.io")]),
        namespace in select(vec!["", "api", "apis", "status", "proxy", "watch", "namespaces"]),
        name in select(vec!["a", "api", "apis", "v1", "status", "proxy", "watch"]),
    ) {
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        let collection = format!("{prefix}/{root}{scope}/things");
        let path = format!("{collection}/{name}/status");
        assert_eq!(parts(&path), Some(format!("{prefix}|{group}|things|{namespace}|{name}|status")));
        assert_eq!(Target::parse(&path).unwrap().collection_path, collection);
    }

    #[test]
    fn what_is_parsed_from_any_path_lies_within_it(path in "(/(api|apis|v1|watch|namespaces|status|%2F|%ff|é|)){0,10}") {
        if let Some(target) = Target::parse(&path) {
            assert!(path.starts_with(&target.collection_path) && target.collection_path.starts_with(&target.resource.prefix));
            assert!(!target.resource.plural.is_empty());
        }
    }
}
