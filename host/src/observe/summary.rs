//! The short forms of a scene: the skeleton's rows, and the model's text.

use porthole_observe_scene::{Action, Element, Json, Scene, Size};
use serde_json::{Map, Value, json};

use super::observation::Projection;

/// Elements in the model's text. The rest are counted, and are still drawn.
const MAX_LINES: usize = 500;

const LEGEND: &str = "[left,top,right,bottom] \"text\" #id class (actions, state)";

const STATES: [&str; 4] = ["checked", "selected", "focused", "password"];

/// Replaces a payload's tree, if it has one, with rows: `skeleton` to act on, `context` to read.
pub(super) fn to_skeleton(payload: &mut Map<String, Value>, scene: &Scene<&Value>) {
    if payload.shift_remove("viewHierarchy").is_none() {
        return;
    }
    let (active, passive): (Vec<_>, Vec<_>) =
        scene.elements.iter().filter(|it| matters(it)).partition(|it| is_active(it));
    payload.insert("skeleton".into(), active.into_iter().map(row).collect());
    payload.shift_remove("context");
    if !passive.is_empty() {
        payload.insert("context".into(), passive.into_iter().map(row).collect());
    }
    if let Some(cap) = scene.cut {
        payload.insert("truncatedAt".into(), cap.name().into());
    }
}

/// A heading, and one line for each element.
pub(super) fn text(
    device: Option<&str>,
    Size { width, height }: Size,
    scene: &Scene<&Value>,
    projection: Projection,
) -> String {
    let is_listed = |element: &&Element<&Value>| projection == Projection::Full || matters(element);
    let listed: Vec<_> = scene.elements.iter().filter(is_listed).collect();
    let device = device.map(|name| format!(" of {}", name.escape_debug())).unwrap_or_default();
    let count = listed.len();
    let mut lines =
        vec![format!("Screen{device}, {width}x{height}. Elements ({count}), as {LEGEND}:")];
    for element in listed.iter().take(MAX_LINES) {
        let indent = if projection == Projection::Full { element.depth } else { 0 };
        lines.push(" ".repeat(indent.saturating_sub(1)) + &line(element));
    }
    if count > MAX_LINES {
        lines.push(format!("{} more are not listed.", count - MAX_LINES));
    }
    lines.extend(scene.notes().into_iter().flatten().map(String::from));
    lines.join("\n")
}

/// A whole number is written without a fraction.
pub(super) fn number(value: f64) -> Value {
    if value.fract() == 0.0 { (value as i64).into() } else { value.into() }
}

fn is_active(element: &Element<&Value>) -> bool {
    element.actions().next().is_some()
}

fn matters(element: &Element<&Value>) -> bool {
    element.bounds.area() > 0.0 && (is_active(element) || element.text().is_some())
}

fn bounds(element: &Element<&Value>) -> Value {
    element.bounds.edges().into_iter().map(number).collect()
}

fn states(element: &Element<&Value>) -> impl Iterator<Item = &'static str> + use<> {
    let attributes = element.attributes;
    let holds = |state| match state {
        "password" => Element::is_password(&attributes),
        _ => attributes.flag(state),
    };
    let is_disabled = attributes["enabled"] == false || attributes["enabled"] == "false";
    let held: Vec<_> = STATES.into_iter().filter(|state| holds(*state)).collect();
    held.into_iter().chain(is_disabled.then_some("disabled"))
}

fn row(element: &Element<&Value>) -> Value {
    let affordances: Vec<_> = element.actions().map(Action::name).collect();
    let mut row = json!({"bounds": bounds(element), "affordances": affordances});
    // Readers hide a password field's label, which elsewhere holds what was typed.
    let is_password = Element::is_password(&element.attributes);
    let label = if is_password { "contentDescription" } else { "label" };
    let names = [("elementId", element.id()), (label, element.text()), ("class", element.class())];
    for (key, name) in names {
        if let Some(name) = name {
            row[key] = name.into();
        }
    }
    for state in states(element) {
        row[state] = true.into();
    }
    row
}

/// The screen's text is quoted or escaped, so that it cannot pose as another line.
fn line(element: &Element<&Value>) -> String {
    let tail = |name: String, separator| {
        name.rsplit(separator).next().unwrap_or_default().escape_debug().to_string()
    };
    let facts: Vec<_> = element.actions().map(Action::name).chain(states(element)).collect();
    let parts = [
        Some(bounds(element).to_string()),
        element.text().map(|text| Value::from(text).to_string()),
        element.id().map(|id| format!("#{}", tail(id, ":id/"))),
        element.class().map(|class| tail(class, ".")),
        (!facts.is_empty()).then(|| format!("({})", facts.join(", "))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
