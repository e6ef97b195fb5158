//! Asks the user whether an App may do something.

use porthole_browser::{list, text};
use porthole_protocol::api::ConsentKind;
use wasm_bindgen::JsValue;

use crate::dialog::Dialog;
use crate::dom::{add, attribute, tr};
use crate::page::Page;

/// The answers, as the host names them.
pub(crate) const ALLOW: &str = "allow";
pub(crate) const DENY: &str = "deny";
const ALWAYS: &str = "always";

/// A dialog that names the App and shows the content. The error is the cause, for the user.
pub(crate) fn dialog(page: &Page, prompt: &JsValue) -> Result<Dialog, String> {
    let kind = ConsentKind::from_name(&text(prompt, "kind"));
    let heading = match kind.ok_or("Porthole was updated; reload this page")? {
        ConsentKind::Message => tr("Send this message to the chat?", "将此消息发送到对话？"),
        ConsentKind::Link => tr("Open this link?", "打开此链接？"),
        ConsentKind::Download => tr("Download these files?", "下载这些文件？"),
        ConsentKind::Sampling => tr("Ask your model this?", "向你的模型发送此请求？"),
        ConsentKind::Network => {
            tr("Let this App reach your private network?", "允许此应用访问你的内网？")
        }
        ConsentKind::Camera => tr("Let this App use your camera?", "允许此应用使用摄像头？"),
        ConsentKind::Microphone => {
            tr("Let this App use your microphone?", "允许此应用使用麦克风？")
        }
        ConsentKind::Geolocation => {
            tr("Let this App know your location?", "允许此应用获取你的位置？")
        }
    };
    let dialog = Dialog::new(page, "alertdialog", heading);
    // The server's name is the user's own word, so it comes before the App's.
    let (server, title) = (text(prompt, "server"), text(prompt, "title"));
    let asker = [tr("Server ", "服务器 "), &server, tr(", App ", "，应用 "), &title].concat();
    add(&dialog.form, "div", "porthole-title porthole-note", &asker);
    let content = text(prompt, "text");
    if !content.is_empty() {
        add(&dialog.form, "pre", "", &content);
    }
    for image in list(prompt, "images") {
        let element = add(&dialog.form, "img", "", "");
        attribute(&element, "alt", tr("An image from the App", "来自应用的图片"));
        attribute(&element, "src", &image.as_string().unwrap_or_default());
    }
    dialog.add_buttons(&[
        (ALLOW, tr("Allow", "允许")),
        (ALWAYS, tr("Always allow", "始终允许")),
        (DENY, tr("Deny", "拒绝")),
    ]);
    Ok(dialog)
}

/// Closing the dialog in any other way denies.
pub(crate) fn answer_of(button: &str) -> &'static str {
    [ALLOW, ALWAYS].into_iter().find(|&answer| answer == button).unwrap_or(DENY)
}
