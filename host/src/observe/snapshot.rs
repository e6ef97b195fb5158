//! The page for clients without MCP Apps: one observation, drawn with no script.

use base64::prelude::{BASE64_STANDARD, Engine};
use porthole_observe_scene::{Action, Element, STYLE, Size};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::observation::Observation;

/// The drawing's height in CSS pixels.
const HEIGHT: f64 = 720.0;

pub(super) fn render(observation: Option<&Observation>) -> String {
    let body = observation.map_or_else(
        || "<p>This session has no observation yet. Run the observe tool first.</p>".into(),
        drawing,
    );
    // A parser turns a checkout's CRLF into LF before it checks the hash.
    let style = STYLE.replace('\r', "");
    let style_hash = BASE64_STANDARD.encode(Sha256::digest(&style));
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
         style-src 'sha256-{style_hash}'; img-src data:; form-action 'none'; base-uri 'none'\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <title>Observe</title><style>{style}</style></head><body><main>{body}</main></body></html>\n"
    )
}

fn drawing(observation: &Observation) -> String {
    let scene = observation.scene();
    let placement = scene.placement(observation.image_size());
    let (picture, absence) = match &observation.image {
        Ok(image) => {
            let matrix = placement.image_matrix.map(|entry| entry.to_string()).join(" ");
            let picture = format!(
                "<image width=\"1\" height=\"1\" preserveAspectRatio=\"none\" \
                 transform=\"matrix({matrix})\" href=\"data:{};base64,{}\"/>",
                image.kind.mime_type(),
                image.base64
            );
            (picture, None)
        }
        Err(reason) => (String::new(), Some(format!("No screenshot: {reason}"))),
    };
    let count = scene.elements.len();
    let count = format!("{count} element{}.", if count == 1 { "" } else { "s" });
    let [cut, unreadable] = scene.notes();
    let notes = [Some(count.as_str()), absence.as_deref(), cut, unreadable, placement.warning];
    let status = escape(&notes.into_iter().flatten().collect::<Vec<_>>().join(" "));
    let device = escape(observation.device().unwrap_or_default());

    // With no script the pointer finds the topmost box, so small ones go on top.
    let mut elements: Vec<_> = scene.elements.iter().collect();
    elements.sort_by(|a, b| b.bounds.area().total_cmp(&a.bounds.area()));
    let boxes: String = elements.into_iter().map(rect).collect();
    let (Size { width, height }, shown) = (placement.screen, placement.width_within(HEIGHT));
    format!(
        "<svg viewBox=\"0 0 {width} {height}\" width=\"{shown}\">{picture}{boxes}</svg>\
         <aside><h1>{device}</h1><p>{status}</p></aside>"
    )
}

fn rect(element: &Element<&Value>) -> String {
    let place = element.bounds.rect().map(|(name, value)| format!(" {name}=\"{value}\"")).concat();
    let class = if element.offers(Action::Tap) { " class=\"tappable\"" } else { "" };
    let bounds = element.bounds.edges().map(|edge| edge.to_string()).join(", ");
    let details = [element.text(), element.id(), element.class(), Some(format!("[{bounds}]"))];
    let title = escape(&details.into_iter().flatten().collect::<Vec<_>>().join("\n"));
    format!("<rect{place}{class}><title>{title}</title></rect>")
}

/// For an element's content. No outside text is ever put in an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
