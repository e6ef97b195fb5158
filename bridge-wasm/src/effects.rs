//! What the host has allowed and only a page can do.

use gloo_timers::callback::Timeout;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{HtmlElement, Response, Url};

use crate::dom::{self, window};

/// Long enough for a browser that asks where to save.
const DOWNLOAD_LIFETIME_MS: u32 = 60_000;

pub(crate) fn open_link(url: &str) {
    let _ = window().open_with_url_and_target_and_features(url, "_blank", "noopener,noreferrer");
}

/// The blob has the page's origin, so its type is never one that a browser would run.
pub(crate) async fn download(name: &str, base64: &str) -> Result<(), JsValue> {
    let decoded =
        window().fetch_with_str(&["data:application/octet-stream;base64,", base64].concat());
    let blob =
        JsFuture::from(JsFuture::from(decoded).await?.unchecked_into::<Response>().blob()?).await?;
    let url = Url::create_object_url_with_blob(blob.unchecked_ref())?;
    let link = dom::create("a", "");
    dom::attribute(&link, "href", &url);
    dom::attribute(&link, "download", name);
    link.unchecked_ref::<HtmlElement>().click();
    // Nothing else refers to the URL, so nothing else could free it.
    Timeout::new(DOWNLOAD_LIFETIME_MS, move || drop(Url::revoke_object_url(&url))).forget();
    Ok(())
}
