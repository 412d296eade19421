use proptest::{
    collection::{btree_map, vec},
    prelude::{Just, Strategy as Generator, prop_oneof, proptest},
    sample::select,
};

use super::{Strategy::*, *};

/// A status as independent cells, so that the test can say what each side changed without the
/// code under test. Zero is an absent cell.
type Cells = [u8; 8];

fn render(cells: Cells) -> Value {
    let scalar = |cell: u8| if cell == 0 { Value::Null } else { cell.into() };
    let conditions = |cells: &[u8]| -> Vec<Value> {
        let present = ["A", "B"].iter().zip(cells).filter(|(_, cell)| **cell > 0);
        present
            .map(|(name, cell)| json!({"type": name, "reason": cell}))
            .collect()
    };
    let ancestors: Vec<_> = (["a", "b"].iter().zip(&cells[6..]).filter(|(_, cell)| **cell > 0))
        .map(|(name, cell)| json!({"controllerName": name, "ancestorRef": {"name": "g"}, "conditions": conditions(&[*cell])}))
        .collect();
    json!({
        "phase": scalar(cells[0]),
        "deep": {"a": scalar(cells[1]), "b": scalar(cells[2]), "subConditions": conditions(&cells[3..4])},
        "conditions": conditions(&cells[4..6]),
        "ancestors": ancestors,
    })
}

fn in_order(mut status: Value) -> Value {
    for list in ["conditions", "ancestors"] {
        status[list]
            .as_array_mut()
            .unwrap()
            .sort_by_key(|entry| format!("{}{}", entry["type"], entry["controllerName"]));
    }
    status
}

fn three_cells() -> impl Generator<Value = [Cells; 3]> {
    let edit = || prop_oneof![4 => Just(None), 1 => (0..4u8).prop_map(Some)];
    vec((0..4u8, edit(), edit()), 8).prop_map(|cells| {
        [0, 1, 2].map(|side| {
            std::array::from_fn(|at| [None, cells[at].1, cells[at].2][side].unwrap_or(cells[at].0))
        })
    })
}

/// Any JSON, from few enough words that the special names and shapes come up often.
pub fn any_json() -> impl Generator<Value = Value> {
    let names = [
        "conditions",
        "type",
        "observedGeneration",
        "parents",
        "controllerName",
        "parentRef",
        "name",
        "lastTransitionTime",
    ];
    let leaves = vec![
        json!(null),
        json!(0),
        json!(1),
        json!(1.0),
        json!(2),
        json!("A"),
        json!("B"),
        json!(false),
    ];
    select(leaves).prop_recursive(4, 24, 3, move |inner| {
        prop_oneof![
            1 => vec(inner.clone(), 0..3).prop_map(Value::from),
            2 => btree_map(select(names.to_vec()), inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn three_statuses() -> impl Generator<Value = [Value; 3]> {
    prop_oneof![
        three_cells().prop_map(|cells| cells.map(render)),
        [any_json(), any_json(), any_json()]
    ]
}

fn own_writes() -> impl Generator<Value = OwnWrite> {
    select(vec![
        OwnWrite::None,
        OwnWrite::Elsewhere,
        OwnWrite::Unseen,
        OwnWrite::Contested,
    ])
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_change_made_by_only_one_side_is_lost(cells in three_cells(), own_write in own_writes()) {
        let [base, ours, theirs] = cells;
        let objects = cells.map(|cells| object(1, &render(cells)));
        let clash = (0..8).any(|at| ours[at] != base[at] && theirs[at] != base[at] && ours[at] != theirs[at]);
        let expected = render(std::array::from_fn(|at| if ours[at] == base[at] { theirs[at] } else { ours[at] }));
        assert_eq!(status(Merge, &objects, own_write).is_err(), clash);
        for strategy in [Strict, Safe, Disjoint, Merge] {
            if let Ok(merged) = status(strategy, &objects, own_write) {
                assert!(same(&in_order(merged.clone()), &expected), "{strategy}: {merged}");
                assert!(strategy >= Disjoint || theirs[..3] == base[..3], "{strategy} stepped over state");
                assert!(strategy == Merge || (0..3).all(|at| ours[at] == base[at] || theirs[at] == base[at]), "{strategy} took two changes for one");
            }
        }
    }

    #[test]
    fn a_milder_strategy_never_rescues_what_a_stronger_one_returns(
        [base, ours, theirs] in three_statuses(), now in 1..3i64, own_write in own_writes(),
    ) {
        let objects = [object(1, &base), object(1, &ours), object(now, &theirs)];
        let verdicts = Strategy::RESCUING.map(|strategy| status(strategy, &objects, own_write));
        assert!(verdicts.iter().map(Result::is_ok).is_sorted(), "{verdicts:?}");
        assert!(verdicts[1..3].iter().all(|verdict| verdict.is_err() || *verdict == verdicts[3]), "{verdicts:?}");
    }

    #[test]
    fn members_that_are_left_as_text_change_no_decision(
        sides in three_statuses(), is_patch: bool, is_status: bool, strategy in select(Strategy::RESCUING.to_vec()),
    ) {
        let outcome = |ballast: &str| {
            let whole = |side: usize| {
                let mut value = json!({"inner": sides[side]});
                for place in ["", "/inner"].into_iter().filter(|_| !is_patch || side != 1) {
                    let is_map_in_all = sides.iter().all(Value::is_object);
                    if place.is_empty() || is_map_in_all {
                        value.pointer_mut(place).unwrap()["ballast"] = ballast.into();
                    }
                }
                json!({"metadata": {}, "spec": value, "status": value})
            };
            let request = Request {
                form: if is_patch { Form::MergePatch } else { Form::Object },
                endpoint: if is_status { Endpoint::Status } else { Endpoint::Object },
                ..Request::status(&[0, 1, 2].map(whole))
            };
            let mut changes = request.decide(strategy).explanation.changes;
            changes.ours.sort();
            changes.theirs.sort();
            let objects = request.run(strategy).map(|rescue| {
                parse(json!([rescue.stored, rescue.answer]).to_string().replace(ballast, "").as_bytes())
            });
            // Text keeps a null member that parsing would drop, which means the same.
            (objects.map(|objects| crate::engine::merge::fingerprint(&objects)), changes.ours, changes.theirs)
        };
        assert_eq!(outcome(&"#".repeat(stand_ins::LARGE)), outcome("#"));
    }

    #[test]
    fn any_json_in_any_request_is_decided_and_answered([base, sent, theirs] in [any_json(), any_json(), any_json()], is_patch: bool, is_status: bool) {
        let whole = |value: &Value| json!({"metadata": {"labels": value, "finalizers": value}, "spec": value, "status": value});
        let request = Request {
            form: if is_patch { Form::MergePatch } else { Form::Object },
            endpoint: if is_status { Endpoint::Status } else { Endpoint::Object },
            ..Request::status(&[&base, &sent, &theirs].map(whole))
        };
        let verdicts = Strategy::RESCUING.map(|strategy| request.run(strategy).is_ok());
        assert!(verdicts.is_sorted(), "{verdicts:?}");
    }
}
