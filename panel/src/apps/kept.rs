//! What Porthole keeps for Apps: consents and stored calls.

use porthole_panel_api::{Consent, Kept, Request, StoredSession};
use sycamore::prelude::*;

use crate::host;
use crate::language::{count, size, t, time};
use crate::widgets::{
    alert, button, careful_button, choice, hint, list, loaded, options, row, section, when,
};

/// How many more sessions each "Show more" lists.
const PAGE: usize = 8;

pub(super) fn sections() -> View {
    let error = create_signal(String::new());
    let kept = host::live(error, || Request::Kept {});
    View::from((
        loaded(kept, move |kept| (consents(kept, error), store(kept, error)).into()),
        alert(error),
    ))
}

fn consents(kept: ReadSignal<Kept>, error: Signal<String>) -> View {
    let consent = move |consent: ReadSignal<Consent>| {
        let revoke =
            move || host::act(Request::RevokeConsent { consent: consent.get_clone() }, error);
        let Consent { server, kind, .. } = consent.get_clone();
        row(server, permission(kind), button(t("Revoke", "撤销"), revoke))
    };
    let all = move || kept.with(|kept| kept.consents.clone());
    let none = t(
        "Nothing yet. An App asks before it sends a message, opens a link or downloads a file.",
        "暂无。应用在发送消息、打开链接或下载文件之前会先询问你。",
    );
    let key = |consent: &Consent| format!("{} {}", consent.identity, consent.kind);
    section(
        t("Always allowed", "始终允许"),
        (when(move || all().is_empty(), move || hint(none)), list(all, key, consent)),
    )
}

fn permission(kind: String) -> String {
    let words = match kind.as_str() {
        "message" => t("Send messages", "发送消息"),
        "link" => t("Open links", "打开链接"),
        "download" => t("Download files", "下载文件"),
        "sampling" => t("Ask the model", "调用模型"),
        "network" => t("Reach private addresses", "访问私有地址"),
        "camera" => t("Use the camera", "使用摄像头"),
        "microphone" => t("Use the microphone", "使用麦克风"),
        "geolocation" => t("Know your location", "获取位置"),
        _ => return kind,
    };
    words.to_owned()
}

fn store(kept: ReadSignal<Kept>, error: Signal<String>) -> View {
    let delete = move |request: Box<dyn Fn() -> Request>| {
        let warning = t("Delete for good?", "确定删除？");
        careful_button(t("Delete", "删除"), warning, move || host::act(request(), error))
    };
    let days = create_signal("90".to_owned());
    let ages = options(&[
        ("365", t("Older than a year", "一年以前")),
        ("90", t("Older than 90 days", "90 天以前")),
        ("30", t("Older than 30 days", "30 天以前")),
        ("7", t("Older than a week", "一周以前")),
        ("0", t("Everything", "全部")),
    ]);
    let older =
        move || Request::DeleteOlder { days: days.with(|days| days.parse().unwrap_or(u32::MAX)) };
    let total = row(
        move || size(kept.with(|kept| kept.bytes)),
        t(
            "Results that bring an App back in an old chat. Without them, its text remains. \
             The total is the whole database, with the Apps' pages and saved data. A session \
             counts only its calls, including those that it shares with a fork.",
            "用于在旧对话中恢复应用的结果。删除后仅保留文字。总量是整个数据库的大小，含应用的页面及其保存的数据；\
             各会话只计算其调用，含与分支会话共用的调用。",
        ),
        (choice(ages, days).attr("aria-label", t("Age", "时间范围")), delete(Box::new(older))),
    );
    let session = move |session: ReadSignal<StoredSession>| {
        let about = |session: &StoredSession| {
            let calls = count(session.calls, "call", "次调用");
            format!("{calls} · {} · {}", size(session.bytes), time(session.last_call))
        };
        row(
            move || session.with(|session| session.title.as_ref().unwrap_or(&session.id).clone()),
            move || session.with(about),
            delete(Box::new(move || Request::DeleteSession { session: session.get_clone().id })),
        )
    };
    let limit = create_signal(PAGE);
    let sessions =
        move || kept.with(|kept| kept.sessions.iter().take(limit.get()).cloned().collect());
    let more = when(
        move || kept.with(|kept| kept.sessions.len()) > limit.get(),
        move || button(t("Show more", "显示更多"), move || limit.set(limit.get() + PAGE)),
    );
    section(
        t("Stored results", "已保存的结果"),
        (total, list(sessions, |s| s.id.clone(), session), more),
    )
}
