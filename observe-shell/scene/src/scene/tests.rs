use serde_json::{Value, json};

use super::*;

fn size(width: f64, height: f64) -> Size {
    Size { width, height }
}

fn tree(root: Value) -> Value {
    json!({"viewHierarchy": {"hierarchy": {"node": root}}})
}

fn check(payload: &Value, expected: &[[f64; 4]]) {
    let scene = Scene::of_payload(&payload).unwrap();
    let found: Vec<_> = scene.elements.iter().map(|element| element.bounds.edges()).collect();
    assert_eq!(found, expected);
}

fn count(payload: &Value) -> (usize, Option<Cap>) {
    let scene = Scene::of_payload(&payload).unwrap();
    (scene.elements.len(), scene.cut)
}

#[test]
fn windows_count_only_without_a_main_tree() {
    let node = json!({"bounds": [0, 0, 4, 8]});
    let windows = json!([{"bounds": [0, 0, 9, 9], "hierarchy": node}]);
    let both = json!({"viewHierarchy": {"hierarchy": {"node": [node]}, "windows": windows}});
    check(&both, &[[0.0, 0.0, 4.0, 8.0]]);
    check(&json!({"viewHierarchy": {"windows": windows}}), &[[0.0, 0.0, 4.0, 8.0]]);
}

#[test]
fn a_bad_node_costs_only_itself() {
    let nodes = json!([
        null, 7, [[]], {"bounds": "[0,0][1,1]"}, {"bounds": [0, 0, 1]}, {"bounds": [0, 0, "1", 1]},
        {"bounds": [0, 0, 1e300, 1], "node": {"$": {"bounds": [0.5, 1, 2, 3]}}},
        {"bounds": {"left": 5, "top": 6, "right": 1, "bottom": 9, "centerX": 3}},
        {"systemInsets": {"left": 0, "top": 1, "right": 2, "bottom": 3}},
    ]);
    let payload = tree(nodes);
    check(&payload, &[[0.5, 1.0, 2.0, 3.0], [5.0, 6.0, 5.0, 9.0]]);
    assert_eq!(Scene::of_payload(&&payload).unwrap().notes(), [None, Some(BAD_BOUNDS)]);
}

#[test]
fn each_cap_is_exact() {
    let node = json!({"bounds": [0, 0, 1, 1]});
    let wide = |boxes| tree(vec![node.clone(); boxes].into());
    assert_eq!(count(&wide(MAX_BOXES)), (MAX_BOXES, None));
    assert_eq!(count(&wide(MAX_BOXES + 1)), (MAX_BOXES, Some(Cap::Boxes)));

    let nest = |inner, _| json!({"bounds": [0, 0, 1, 1], "node": [inner]});
    let deep = |levels| tree((1..levels).fold(node.clone(), nest));
    assert_eq!(count(&deep(MAX_DEPTH)), (MAX_DEPTH, None));
    assert_eq!(count(&deep(MAX_DEPTH + 1)), (MAX_DEPTH, Some(Cap::Depth)));

    let late =
        |before| json!({"skeleton": ([vec![Value::Null; before], vec![node.clone()]].concat())});
    assert_eq!(count(&late(MAX_VISITS - 1)), (1, None));
    assert_eq!(count(&late(MAX_VISITS)), (0, Some(Cap::Visits)));
}

#[test]
fn notes_state_the_caps() {
    for (cap, limit) in
        [(Cap::Boxes, MAX_BOXES), (Cap::Visits, MAX_VISITS), (Cap::Depth, MAX_DEPTH)]
    {
        assert!(cap.note().replace(',', "").contains(&format!(" {limit} ")), "{cap:?}");
        assert_eq!(count(&json!({"skeleton": [], "truncatedAt": cap.name()})), (0, Some(cap)));
    }
}

#[test]
fn a_blank_result_gives_its_own_reason() {
    let of = |payload| json!({"structuredContent": payload});
    for (result, reason) in [
        (json!({"isError": true, "content": [{"type": "text", "text": "no adb"}]}), ": no adb"),
        (of(json!({"viewHierarchy": {"hierarchy": {"error": "locked"}}})), ": locked"),
        (of(json!({"artifact": {"bytes": 9}})), "saved it to a file."),
        (of(tree(json!({"bounds": ["0", "0", "1", "1"]}))), BAD_BOUNDS),
        (json!(null), "no view hierarchy to draw."),
    ] {
        let Err(Blank(said)) = Scene::of_result(&&result) else { panic!("drew {result}") };
        assert!(said.ends_with(reason), "{said}");
    }
}

#[test]
fn an_unstated_screen_size_comes_from_the_image() {
    for (bounds, image, screen) in [
        ([100, 200, 900, 1800], size(1000.0, 2000.0), size(1000.0, 2000.0)), // a dialog
        ([0, 0, 1000, 1900], size(1000.0, 2000.0), size(1000.0, 2000.0)),    // no navigation bar
        ([0, 0, 1000, 1900], size(500.0, 1000.0), size(1000.0, 2000.0)),     // a scaled image
        ([0, 0, 400, 800], size(1200.0, 2400.0), size(400.0, 800.0)),        // points
        ([0, 0, 2000, 1000], size(1000.0, 2000.0), size(2000.0, 1000.0)),    // another capture's
    ] {
        let payload = tree(json!({"bounds": bounds}));
        let placement = Scene::of_payload(&&payload).unwrap().placement(Some(image));
        assert_eq!(placement.screen, screen, "{bounds:?}");
        assert_eq!(placement.warning.is_some(), screen.is_wide(), "{bounds:?}");
    }
}

#[test]
fn a_password_fields_text_is_withheld() {
    let payload = tree(json!([
        {"bounds": [0, 0, 1, 1], "password": "True", "text": "x", "content-desc": "PIN"},
        {"$": {"bounds": [0, 0, 1, 1], "class": "XCUIElementTypeSecureTextField", "value": "x"}},
    ]));
    let scene = Scene::of_payload(&&payload).unwrap();
    let texts: Vec<_> = scene.elements.iter().map(Element::text).collect();
    assert_eq!(texts, [Some("PIN".into()), None]);
}
