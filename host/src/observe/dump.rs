//! Turns the XML of `uiautomator dump` into an observe payload of the Android shape.

use anyhow::{Context, Result, ensure};
use porthole_observe_scene::limits::{MAX_DEPTH, MAX_VISITS};
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::{Map, Value, json};

/// The document within `output`. adb prints warnings before it, and a sentence right after it.
pub(super) fn find(output: &str) -> Option<&str> {
    // `--windows` wraps the hierarchies in displays.
    let (start, root) = ["displays", "hierarchy"]
        .into_iter()
        .filter_map(|root| Some((output.find(&format!("<{root}"))?, root)))
        .min()?;
    let (rest, closing) = (&output[start..], format!("</{root}>"));
    Some(rest.rfind(&closing).map_or(rest, |end| &rest[..end + closing.len()]))
}

/// Reads the dump within `output`.
pub(super) fn parse(output: &str) -> Result<Value> {
    let xml = find(output).context("it has no <hierarchy> element")?;
    // Keeps the line numbers of errors true.
    let lines_before = output[..output.find(xml).unwrap_or(0)].matches('\n').count();
    let xml = "\n".repeat(lines_before) + xml;
    // Indentation counts as nodes too.
    let options = ParsingOptions { nodes_limit: 4 * MAX_VISITS as u32, ..Default::default() };
    let document = Document::parse_with_options(&xml, options).context("its XML is invalid")?;

    let root = document.root_element();
    // Each display has its own coordinates, so only one can be drawn.
    let display = root.children().find(|child| child.has_tag_name("display")).unwrap_or(root);
    let is_window = |node: &Node| {
        node.has_tag_name("hierarchy")
            && node.parent().is_some_and(|parent| parent.is_root() || parent.has_tag_name("window"))
    };
    let windows: Vec<_> = display.descendants().filter(is_window).collect();
    let tops: Vec<_> = windows.iter().flat_map(Node::children).filter(Node::is_element).collect();
    ensure!(!tops.is_empty(), "its hierarchy is empty");

    let mut payload = Map::new();
    if let Some(turns) = windows[0].attribute("rotation").and_then(|text| text.parse::<u8>().ok()) {
        payload.insert("rotation".into(), turns.into());
    }
    let mut view = Map::new();
    if let Some(package) = tops[0].attribute("package") {
        view.insert("packageName".into(), package.into());
    }
    view.insert("hierarchy".into(), json!({}));
    view["hierarchy"]["node"] = convert_all(tops, 1)?;
    payload.insert("viewHierarchy".into(), view.into());
    Ok(payload.into())
}

/// One child is an object and several are an array, which also keeps the JSON shallow.
fn convert_all(nodes: Vec<Node>, depth: usize) -> Result<Value> {
    let mut nodes: Vec<_> =
        nodes.iter().map(|node| convert(*node, depth)).collect::<Result<_>>()?;
    Ok(if nodes.len() == 1 { nodes.remove(0) } else { nodes.into() })
}

fn convert(node: Node, depth: usize) -> Result<Value> {
    let mut fields = Map::new();
    for attribute in node.attributes() {
        let value = match (attribute.name(), attribute.value()) {
            ("index" | "node" | "package", _) | ("enabled", "true") | (_, "") => continue,
            (name, "false") if !FALSE_IS_NEWS.contains(&name) => continue,
            ("bounds", text) => bounds(text).with_context(|| {
                let line = node.document().text_pos_at(attribute.range().start).row;
                format!("line {line} has the bounds {text:?}, not \"[left,top][right,bottom]\"")
            })?,
            (_, text) => text.into(),
        };
        fields.insert(attribute.name().into(), value);
    }
    let children: Vec<_> = node.children().filter(Node::is_element).collect();
    // One level past the cap is kept, so that readers see that the tree goes on.
    if !children.is_empty() && depth <= MAX_DEPTH {
        fields.insert("node".into(), convert_all(children, depth + 1)?);
    }
    Ok(fields.into())
}

/// Other attributes that say "false" are flags at their default.
const FALSE_IS_NEWS: [&str; 5] = ["content-desc", "enabled", "hint", "resource-id", "text"];

fn bounds(text: &str) -> Option<Value> {
    let (start, end) = text.trim().strip_prefix('[')?.strip_suffix(']')?.split_once("][")?;
    let ((left, top), (right, bottom)) = (start.split_once(',')?, end.split_once(',')?);
    [left, top, right, bottom].iter().map(|edge| edge.trim().parse::<i32>().ok()).collect()
}

#[cfg(test)]
mod tests {
    use porthole_observe_scene::{Cap, Scene};

    use super::*;

    fn tree(output: &str) -> Value {
        parse(output).unwrap()["viewHierarchy"]["hierarchy"]["node"].take()
    }

    #[test]
    fn the_document_is_cut_out_of_adbs_chatter() {
        let output = "WARNING: linker: <x>\r\n<?xml version='1.0' ?><hierarchy rotation=\"1\">\
            <node index=\"0\" text=\"false\" hint=\"\" checked=\"false\" enabled=\"false\" \
            bounds=\"[-4,0][8,9]\"/></hierarchy>UI hierchary dumped to: /dev/tty\n";
        assert_eq!(parse(output).unwrap()["rotation"], 1);
        let expected = json!({"text": "false", "enabled": "false", "bounds": [-4, 0, 8, 9]});
        assert_eq!(tree(output), expected);
    }

    #[test]
    fn every_window_of_the_first_display_is_read() {
        let window =
            |text| format!("<window><hierarchy><node text='{text}'/></hierarchy></window>");
        let (a, b, c) = (window("a"), window("b"), window("c"));
        let output =
            format!("<displays><display>{a}{b}</display><display>{c}</display></displays>");
        assert_eq!(tree(&output), json!([{"text": "a"}, {"text": "b"}]));
    }

    #[test]
    fn faults_are_named() {
        for (output, cause) in [
            ("Killed", "no <hierarchy>"),
            ("<hierarchy rotation='0' />", "is empty"),
            ("<hierarchy><node bounds='[0,0][1,1]'>", "XML is invalid"),
            ("<?xml?>\n<hierarchy>\n<node bounds='0 0 1 1'/></hierarchy>", "line 3 has the bounds"),
        ] {
            let error = format!("{:#}", parse(output).unwrap_err());
            assert!(error.contains(cause), "{output}: {error}");
        }
    }

    #[test]
    fn a_very_deep_tree_is_cut_at_the_cap() {
        let (open, close) = ("<node bounds='[0,0][1,1]'>".repeat(20_000), "</node>".repeat(20_000));
        let payload = parse(&format!("<hierarchy>{open}{close}</hierarchy>")).unwrap();
        let scene = Scene::of_payload(&&payload).unwrap();
        assert_eq!((scene.elements.len(), scene.cut), (MAX_DEPTH, Some(Cap::Depth)));
    }
}
