//! `tests/packaging` compares whole manifests with kubectl. These pin the edits' text.

use serde_json::json;

use super::*;

#[track_caller]
fn edits(before: &str, after: &str) {
    for newline in ["\n", "\r\n"] {
        let [before, after] = [before, after].map(|text| text.replace('\n', newline));
        assert_eq!(rewrite(&before, &read(&after).unwrap()), after);
    }
}

#[track_caller]
fn edits_both_ways(a: &str, b: &str) {
    edits(a, b);
    edits(b, a);
}

#[test]
fn plain_scalars_and_keys_mean_what_they_do_to_kubectl() {
    let text = "{0755: 52e4718, no: [0x1F, 1_000, 08, 1e3, 0b-, tRuE, ~, .5, -], 1.0: \"a\"# c\n}";
    let expected = json!({
        "493": "52e4718",
        "false": [31, 1000, 8.0, 1000.0, "0b-", "tRuE", null, 0.5, "-"],
        "1": "a",
    });
    assert_eq!(read(text).unwrap(), expected);
}

#[test]
fn entries_come_and_go_between_comments_at_the_indentation_of_their_neighbours() {
    edits_both_ways(
        "a:   # é\n    - name: b # one\n    # two\n    - c\nd: |\n  e\n\n# end\n",
        "a:   # é\n    - z\n    - name: b # one\n      f: \"1\"\n    - x\n    # two\n    - c\nd: |\n  e\n\ng:\n- h: i\n# end\n",
    );
}

#[test]
fn a_flow_collection_stays_one_and_an_empty_one_becomes_a_block() {
    edits_both_ways("a: [b ,c] # d\n", "a: [z, b ,c, {e: f}] # d\n");
    edits_both_ways("a: []\nb:\nc: {}\n", "a:\n- x\nb:\n  z: 1\nc:\n  z: 1\n");
}

#[test]
fn an_edit_reaches_no_other_user_of_an_anchor() {
    edits(
        "a: &a\n  k: v\nb: *a\nc:\n  <<: *a\n",
        "a: &a\n  k: v\nb:\n  k: v\n  l: w\nc:\n  <<: *a\n  k: x\n",
    );
    edits(
        "a: &a\n  k: v\nb: *a\n",
        "a: &a\n  k: v\n  l: w\nb:\n  k: v\n",
    );
}

#[test]
fn what_cannot_be_edited_is_written_anew_with_the_same_value() {
    let strings = [
        "",
        "y",
        "1e3",
        "a: b",
        "- a",
        "a\n",
        "'\"",
        "\u{85}\u{2028}\u{7f}",
        "<<",
        "a:",
        "--a",
        "---",
    ];
    let wanted = json!({"list": strings, "<<": [[], {}, [null, [1.5]]], "": null});
    assert_eq!(read(&rewrite("scalar\n", &wanted)).unwrap(), wanted);
}

#[test]
fn what_makes_the_parser_panic_is_an_error() {
    assert!(read("a: !%ff%ff b\nc: \"\\").is_err());
}

#[test]
fn a_failure_that_the_parser_does_not_place_still_names_its_line() {
    for mistake in ["b: [!!str, c]", "b: \u{1}", "b: [\n  !a, c]"] {
        for ending in ["\n", "\r\n", "\r"] {
            let text = format!("a: 1\n\n{mistake}\n\nd: 2\n").replace('\n', ending);
            let line = 2 + mistake.lines().count();
            assert_eq!(read(&text).unwrap_err().line, line, "{text:?}");
        }
    }
}
