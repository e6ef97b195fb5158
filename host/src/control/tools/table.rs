//! The definition of every tool.

use super::Effect::{Destroys, Reads, ReadsLikeResource, Writes};
use super::params::Takes::{
    Answers, Content, Cursors, Flag, Id, Integer, OneOf, SessionIds, SomeOf, Text,
};
use super::params::{Param, optional, required};
use super::{Tool, asks, catalog, history, listing, poll, sessions, turns};
use crate::control::guide::SECTIONS;
use crate::control::limits::MAX_WAIT_MS;

const MAX_INDEX: u64 = u32::MAX as u64;
const POLICIES: &[&str] = &["ask", "never"];
const POLICY_HELP: &str = "never refuses whatever would need approval; it does not allow it";

const SESSION: Param = required("sessionId", Id, "");
const OWN_SESSION: Param =
    optional("sessionId", Id, "Required over MCP; inside dsh, the default is the calling session");
const SESSIONS: Param = required("sessionIds", SessionIds, "");
const PROVIDER: Param = required("provider", Id, "A provider id from the model list");
const MODEL: Param = required("model", Id, "A model id of that provider");
const EFFORT: Param = optional("reasoningEffort", Id, "One of that model's reasoningEfforts");
const TASK: Param = required("task", Content, "The prompt, delivered unchanged");
const MODE: Param = optional(
    "mode",
    OneOf(&["queue", "steer"]),
    "queue (default) gets a turn of its own; steer joins the running turn",
);
const NEW_REQUEST: Param =
    optional("requestId", Id, "Your own unique id. Sending it again never runs the task twice");
const REQUEST: Param = optional("requestId", Id, "Default: the session's latest request");
const DETAIL: Param = optional("detail", OneOf(&["summary", "normal", "full"]), "");
const WAIT: Param = optional("waitMs", Integer(0, MAX_WAIT_MS), "The longest wait. Default 0");
const WAIT_FOR: Param = optional(
    "waitFor",
    OneOf(&["input", "turn"]),
    "input (default) also returns when an approval or question needs an answer",
);

macro_rules! tools {
    ($($name:ident($effect:expr, $title:literal, $handler:path) $help:literal [$($param:expr),*])*) => {
        pub(crate) static TOOLS: &[Tool] = &[$(Tool {
            name: stringify!($name),
            title: $title,
            effect: $effect,
            params: &[$($param),*],
            help: $help,
            handler: |call| Box::pin($handler(call)),
        }),*];
    };
}

tools! {
    echo(Reads, "Echo", catalog::echo)
    "check the connection."
    [required("text", Text, "")]

    dsh_get_started(ReadsLikeResource, "Get started", catalog::get_started)
    "read this guide first: concepts, recipes, results, errors and limits."
    [optional("section", OneOf(SECTIONS), "Default: all")]

    dsh_status(ReadsLikeResource, "Server status", catalog::status)
    "the control server's state, settings and clients."
    []

    dsh_list_tools(ReadsLikeResource, "List dsh's tools", catalog::tools)
    "the tools that every session gets. A preset adds its own, which are not listed."
    []

    workspace_list(ReadsLikeResource, "List workspaces", catalog::workspaces)
    "the workspace directories and their sessions."
    []

    model_list(ReadsLikeResource, "List models", catalog::models)
    "the providers, models and presets that `session_create` takes."
    [optional("provider", Text, "Only this provider")]

    permission_list(Reads, "List permission presets", catalog::permissions)
    "the permission presets: each is a sandbox and an approval policy."
    []

    subagent_list(Reads, "List subagents", listing::subagents)
    "the subagents that a session has started."
    [required("parentSessionId", Id, ""), optional("recursive", Flag, "Include their subagents")]

    session_create(Writes, "Create a session", sessions::create)
    "create a session, which dsh's UI shows too. Prompt it soon: dsh may reuse a blank one."
    [
        required("cwd", Content, "The absolute path of an existing directory"),
        PROVIDER,
        MODEL,
        required("preset", Id, "An agent preset, such as standard"),
        EFFORT,
        optional("title", Text, ""),
        optional("approvalPolicy", OneOf(POLICIES), POLICY_HELP),
        optional("permission", Id, "A preset from `permission_list`")
    ]

    session_prompt(Writes, "Prompt and wait", turns::prompt)
    "send a task and wait for its result. If that has pending: true, go on with `session_result`."
    [
        SESSION,
        TASK,
        MODE,
        NEW_REQUEST,
        optional("detail", OneOf(&["uri", "summary", "normal", "full"]), ""),
        optional("waitMs", Integer(0, MAX_WAIT_MS), "The longest wait. Default 50000"),
        WAIT_FOR
    ]

    session_submit(Writes, "Submit a task", turns::submit)
    "send a task and return at once. Follow it with `session_poll` or `session_result`."
    [SESSION, TASK, MODE, NEW_REQUEST]

    session_poll(Reads, "Poll sessions", poll::poll)
    "the state of some sessions, waiting for a change if asked. Finished work returns at once."
    [
        SESSIONS,
        WAIT,
        DETAIL,
        optional("waitFor", OneOf(&["change", "input", "turn"]),
            "Wake at any change (default), at a turn's end or a request for input, or at a turn's end"),
        optional("cursors", Cursors, "Each session's last cursor: wait for what comes after it")
    ]

    session_result(Reads, "Get a result", turns::result)
    "the result of a request, waiting for it if asked."
    [SESSION, REQUEST, DETAIL, WAIT, WAIT_FOR]

    session_changes(Reads, "Get changed files", turns::changes)
    "the files that a request's turn really changed, with a unified diff."
    [SESSION, REQUEST]

    session_cancel(Writes, "Cancel work", turns::cancel)
    "stop the running turn and park the queue, or cancel one request and let the others go on."
    [SESSION, optional("requestId", Id, "Cancel only this request")]

    session_queue(Writes, "Manage the queue", turns::queue)
    "list queued messages, edit or remove one, steer it into the running turn, or resume a parked queue."
    [
        SESSION,
        required("action", OneOf(&["list", "edit", "remove", "steer", "resume"]), ""),
        optional("itemId", Id, "The messageId to edit, remove or steer"),
        optional("content", Content, "The new text, for edit")
    ]

    session_select_model(Writes, "Switch model", sessions::select_model)
    "switch one session's model from its next step. The user's default stays."
    [SESSION, PROVIDER, MODEL, EFFORT]

    session_set_permission(Writes, "Set permissions", sessions::set_permission)
    "apply a preset from `permission_list` to a session."
    [SESSION, required("permission", Id, "")]

    session_rename(Writes, "Rename a session", sessions::rename)
    "set a session's title, which ends automatic titling."
    [SESSION, required("title", Content, "")]

    session_fork(Writes, "Fork a session", sessions::fork)
    "copy a session with its history, directory, preset and model."
    [SESSION, optional("atSeq", Integer(0, MAX_INDEX), "The last event to copy. Default: the last finished turn")]

    session_command(Writes, "Run a slash command", sessions::command)
    "list a session's slash commands, or run one."
    [
        OWN_SESSION,
        required("action", OneOf(&["list", "run"]), ""),
        optional("name", Id, "The command to run"),
        optional("args", Text, "")
    ]

    session_archive(Destroys, "Archive a session", sessions::archive)
    "archive a session. It takes no turns until `session_unarchive`, and dsh may delete its clean worktree."
    [SESSION, optional("stopActivity", Flag, "Stop its work first; otherwise a busy session is refused")]

    session_unarchive(Writes, "Unarchive a session", sessions::unarchive)
    "bring an archived session back."
    [SESSION]

    session_list(ReadsLikeResource, "List sessions", listing::sessions)
    "sessions, newest first."
    [
        optional("limit", Integer(1, 100), "Default 20"),
        optional("offset", Integer(0, MAX_INDEX), "The nextOffset of the page before"),
        optional("cwd", Text, "Only in this directory or below"),
        optional("title", Text, "Only titles that contain this, in any case"),
        optional("includeCold", Flag, "Also read titles that dsh has not cached, for up to 50 sessions"),
        optional("scope", OneOf(&["all", "active", "archived"]), "Default: all")
    ]

    session_history(ReadsLikeResource, "Read history", history::history)
    "a session's latest messages, tool calls and results, oldest first."
    [
        SESSION,
        optional("limit", Integer(1, 50), "Default 10"),
        optional("roles", SomeOf(&["user", "assistant", "tool_call", "tool_result", "turn_end"]), "Default: all"),
        optional("beforeIndex", Integer(0, MAX_INDEX), "The nextBeforeIndex of the page before")
    ]

    session_meta(ReadsLikeResource, "Describe a session", listing::meta)
    "a session's state, model, permissions, turn counts and context use."
    [OWN_SESSION]

    session_search(ReadsLikeResource, "Search sessions", listing::search)
    "find sessions whose messages contain a phrase, in any case."
    [required("query", Content, ""), optional("offset", Integer(0, MAX_INDEX), "The nextOffset of the page before")]

    read_more(Reads, "Read a cut text", history::read_more)
    "read a text that was cut, whole and from its start. Repeat with nextCursor until there is none."
    [required("cursor", Content, "A value under more, or a nextCursor")]

    approval_list(Reads, "List approvals", asks::approvals)
    "the tool calls that wait for approval, with their arguments."
    [SESSIONS]

    approval_answer(Writes, "Answer an approval", asks::answer_approval)
    "allow one tool call, or reject it. Name it by approvalId or callId."
    [
        SESSION,
        optional("approvalId", Id, ""),
        optional("callId", Id, ""),
        required("decision", OneOf(&["allow", "reject"]), "")
    ]

    approval_policy(Writes, "Get or set the approval policy", asks::policy)
    "read or set whether a session may ask for approval."
    [SESSION, required("action", OneOf(&["get", "set"]), ""), optional("policy", OneOf(POLICIES), POLICY_HELP)]

    question_list(Reads, "List questions", asks::questions)
    "the questions that sessions are waiting to have answered."
    [SESSIONS]

    question_answer(Writes, "Answer questions", asks::answer_questions)
    "answer one batch of questions, each exactly once."
    [
        SESSION,
        optional("eventId", Id, "Needed only if several batches are pending"),
        optional("callId", Id, ""),
        required("answers", Answers, "selected holds option labels and custom free text; neither skips the question")
    ]
}
