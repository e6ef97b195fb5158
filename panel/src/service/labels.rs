//! The words for the control server's settings.

use crate::language::t;

/// The groups of the page, each with its settings in order. A setting in none joins the last.
pub(super) fn groups() -> [(&'static str, &'static [&'static str]); 4] {
    [
        (t("Network", "网络"), &["host", "port", "allowedHosts", "authEnabled", "authToken"]),
        (t("Approvals", "审批"), &["approvalControl", "approvalTimeoutMs"]),
        (t("Models", "模型"), &["allowedModelsEnabled", "allowedModels"]),
        (
            t("Behaviour", "行为"),
            &["defaultDetail", "resourceFirst", "selfToolsEnabled", "sessionTtlMs"],
        ),
    ]
}

/// A setting's title, and a line about it.
pub(super) fn setting(name: &str) -> (String, &'static str) {
    let (title, about) = match name {
        "host" => t(
            ("Address", "127.0.0.1 admits only this machine."),
            ("监听地址", "127.0.0.1 表示仅限本机访问。"),
        ),
        "port" => t(
            ("Port", "Changing it cuts clients off until they are set up anew."),
            ("端口", "更改后，客户端需要重新配置才能连接。"),
        ),
        "allowedHosts" => t(
            (
                "Other host names",
                "Names that clients may use for this machine, with commas between.",
            ),
            ("其他主机名", "客户端可用来访问本机的名称，以逗号分隔。"),
        ),
        "authEnabled" => t(
            ("Require a token", "Without one, any program on this machine can drive dsh."),
            ("需要令牌", "关闭后，本机的任何程序都能操控 dsh。"),
        ),
        "authToken" => t(
            (
                "Fixed token",
                "For clients that already have one. It is saved in clear, unlike those above.",
            ),
            ("固定令牌", "供已有令牌的客户端使用。与上方的令牌不同，它以明文保存。"),
        ),
        "approvalControl" => t(
            ("Who answers approvals", "In turns that a client has started."),
            ("由谁审批", "适用于由客户端发起的轮次。"),
        ),
        "approvalTimeoutMs" => t(
            ("Time to answer", "How long an approval waits for the client, in milliseconds."),
            ("审批时限", "等待客户端审批的时间（毫秒）。"),
        ),
        "allowedModelsEnabled" => t(
            ("Limit the models", "Switching it off keeps the list."),
            ("限制模型", "关闭后仍会保留列表。"),
        ),
        "allowedModels" => t(
            ("Allowed models", "With none ticked, clients may use any."),
            ("允许的模型", "未勾选任何模型时，客户端可使用全部模型。"),
        ),
        "defaultDetail" => t(
            ("Detail of results", "When the client asks for no particular level."),
            ("结果详细程度", "客户端未指定时使用。"),
        ),
        "resourceFirst" => t(
            ("Resources first", "Offer fewer tools, and let clients read the rest as resources."),
            ("资源优先", "提供更少的工具，其余内容由客户端以资源形式读取。"),
        ),
        "selfToolsEnabled" => t(
            ("Tools inside dsh", "Let dsh's own agents create and steer sessions too."),
            ("dsh 内部工具", "让 dsh 自己的智能体也能创建并操控会话。"),
        ),
        "sessionTtlMs" => t(
            ("Idle connections", "Milliseconds until one is forgotten; 0 for never."),
            ("空闲连接", "保留时间（毫秒），0 表示永久保留。"),
        ),
        _ => (name, ""),
    };
    (title.to_owned(), about)
}

/// One value of a setting that takes a word.
pub(super) fn choice(word: &str) -> String {
    let label = match word {
        "exclusive" => t("The client", "客户端"),
        "fallback" => t("The client or dsh", "客户端或 dsh"),
        "off" => t("Only dsh", "仅 dsh"),
        "summary" => t("Summary", "摘要"),
        "normal" => t("Normal", "普通"),
        "full" => t("Full", "完整"),
        _ => word,
    };
    label.to_owned()
}
