#![no_main]

use restatus_fuzz::wire::path::Target;

libfuzzer_sys::fuzz_target!(|path: &str| {
    let Some(target) = Target::parse(path) else {
        return;
    };
    assert!(path.starts_with(&target.collection_path));
    assert!(target.collection_path.starts_with(&target.resource.prefix));
    // A rescue lists at the collection's path, which must address the same resource.
    if target.is_status() {
        let collection = Target::parse(&target.collection_path).expect("the collection parses");
        assert_eq!(
            (collection.resource, collection.namespace),
            (target.resource, target.namespace)
        );
    }
});
