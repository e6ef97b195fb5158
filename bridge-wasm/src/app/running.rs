//! Starts and stops an App's View.

use std::rc::Rc;

use gloo_timers::callback::Timeout;
use js_sys::Array;
use porthole_browser::{get, object, text};
use porthole_protocol::api::DisplayMode;
use porthole_protocol::limits::TEARDOWN_TIMEOUT;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;

use super::{App, Place};
use crate::consent::{self, ALLOW, DENY};
use crate::dom::tr;
use crate::view::View;

#[derive(Default)]
pub(super) enum State {
    /// It starts when it is wanted.
    #[default]
    Idle,
    /// The host is being asked. An answer counts only while this very token is here.
    Opening(Rc<()>),
    Live(Rc<View>),
    /// The View is having its last word. Then the App takes the state inside.
    Closing(Rc<View>, Box<State>),
    /// It could not be shown, for this reason.
    Failed(String),
    /// The View asked to be closed.
    Closed,
    Removed,
}

impl App {
    pub(crate) fn is_idle(&self) -> bool {
        matches!(*self.state.borrow(), State::Idle)
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(*self.state.borrow(), State::Opening(_) | State::Live(_))
    }

    pub(crate) fn start_if_wanted(self: &Rc<Self>) {
        let call = self.call();
        let is_idle = self.is_idle();
        let is_waiting = is_idle || (self.is_running() && self.prompt.borrow().is_none());
        if self.is_unopened()
            && is_waiting
            && let Some(opened) = self.page.host.take_ahead(&call)
        {
            self.card();
            self.arrange();
            self.launch(opened, true);
            return self.page.enforce_limit();
        }
        // A side panel that the page restored may name an App before the chat has described it.
        let is_known = get(&call, "tool").is_string() || get(&call, "meta").is_object();
        // A running call is at the chat's end, and cannot wait a frame to be seen there.
        let is_wanted =
            self.unseen_since().is_none() || (!self.is_logged() && self.card.get().is_none());
        if is_known && is_wanted && is_idle {
            self.start();
        }
    }

    /// Loads the View again, from the server's newest HTML, and asks again what the user had answered.
    pub(crate) fn reload(self: &Rc<Self>) {
        self.answers.take();
        self.wants_fresh_html.set(true);
        self.stop(State::Idle);
    }

    /// Ends the View until the App is wanted again.
    pub(crate) fn suspend(self: &Rc<Self>) {
        self.stop(State::Idle);
    }

    pub(crate) fn close(self: &Rc<Self>) {
        self.stop(State::Closed);
        self.move_to(Place::Chat);
    }

    pub(crate) fn fail(self: &Rc<Self>, reason: String) {
        self.stop(State::Failed(reason));
    }

    /// Ends the View properly, and takes the App off the page.
    pub(crate) fn remove(self: &Rc<Self>) {
        self.page.forget(self);
        self.stop(State::Removed);
        // Nothing else holds the App while its View has its last word. The timer must outlive this call.
        let app = self.clone();
        Timeout::new(TEARDOWN_TIMEOUT.as_millis() as u32, move || app.discard()).forget();
    }

    /// Takes the App off the page at once.
    pub(crate) fn discard(&self) {
        self.abandon_view();
        self.state.replace(State::Removed);
        self.uncover_page();
        self.page.visibility.unobserve(&self.seat);
        self.seat.remove();
        if let Some(card) = self.card.get() {
            self.page.sizes.unobserve(&card.body);
            card.element.remove();
        }
    }

    /// The View keeps its document and gets a new handle. An App that failed tries again.
    pub(crate) fn handle_reconnection(self: &Rc<Self>) {
        if matches!(*self.state.borrow(), State::Failed(_)) {
            return self.suspend();
        }
        let Some(view) = self.view() else { return };
        let app = self.clone();
        spawn_local(async move {
            let was_logged = app.is_logged();
            let opened = app.open(false).await;
            let is_current = app.view().is_some_and(|current| Rc::ptr_eq(&current, &view));
            match opened {
                Ok(opened) if !is_current => app.close_handle(&opened),
                Ok(opened) if get(&opened, "origin") == get(&view.opened, "origin") => {
                    view.bind(&opened, was_logged)
                }
                Ok(opened) => {
                    app.close_handle(&opened);
                    app.suspend();
                }
                Err(cause) => view.give_up_on_host(cause),
            }
        });
    }

    /// What stands in the View's place, and the label of the button that brings it back.
    pub(super) fn notice(&self) -> Option<(String, &'static str)> {
        let retry = tr("Retry", "重试");
        match &*self.state.borrow() {
            State::Failed(reason) => Some((
                [tr("This App cannot be shown: ", "无法显示此应用："), reason].concat(),
                retry,
            )),
            State::Closed => Some((
                tr("This App has closed.", "此应用已关闭。").into(),
                tr("Open again", "重新打开"),
            )),
            State::Live(view) if view.is_silent() => Some((
                tr(
                    "This App has loaded but does not connect. Its log may say why.",
                    "此应用已加载但未能连接，原因可能在日志中。",
                )
                .into(),
                retry,
            )),
            _ => None,
        }
    }

    pub(super) fn has_frames(&self) -> bool {
        matches!(*self.state.borrow(), State::Live(_) | State::Closing(..))
    }

    pub(super) fn is_stopped(&self) -> bool {
        matches!(*self.state.borrow(), State::Failed(_) | State::Closed)
    }

    /// Drops the View with no last word, since its frames are about to be lost.
    pub(super) fn abandon_view(&self) {
        match self.state.take() {
            State::Live(view) | State::Closing(view, _) => view.finish(),
            other => drop(self.state.replace(other)),
        }
    }

    fn start(self: &Rc<Self>) {
        let token = Rc::new(());
        self.state.replace(State::Opening(token.clone()));
        let app = self.clone();
        let was_logged = self.is_logged();
        let is_fresh = self.wants_fresh_html.take();
        self.card();
        spawn_local(async move {
            let opened = app.open(is_fresh).await;
            let is_current = matches!(&*app.state.borrow(), State::Opening(current) if Rc::ptr_eq(current, &token));
            match opened {
                Ok(opened) if is_current => app.launch(opened, was_logged),
                Ok(opened) => app.close_handle(&opened),
                Err(reason) if is_current => app.fail(reason),
                Err(_) => {}
            }
        });
        self.arrange();
        self.page.enforce_limit();
    }

    async fn open(&self, is_fresh: bool) -> Result<JsValue, String> {
        // "Always" is said once. Said again after a reconnection, it would undo a revocation.
        let answers = self.answers.borrow().slice(0, u32::MAX);
        loop {
            let params = object! { "call": self.call(), "answers": &answers, "fresh": is_fresh };
            let answer = self.page.host.request("view/open", params).await?;
            let (opened, prompt) = (get(&answer, "opened"), get(&answer, "ask"));
            if opened.is_object() {
                return Ok(opened);
            }
            let dialog = consent::dialog(&self.page, &prompt)?;
            let button = dialog.answer();
            self.prompt.replace(Some(dialog));
            let answer = consent::answer_of(&button.await);
            self.prompt.take();
            let pair = |answer: &str| Array::of2(&get(&prompt, "kind"), &answer.into());
            answers.push(&pair(answer));
            self.answers.borrow().push(&pair(if answer == DENY { DENY } else { ALLOW }));
            if !self.is_running() {
                return Err(String::new());
            }
        }
    }

    fn launch(self: &Rc<Self>, opened: JsValue, was_logged: bool) {
        let hook = self.page.hook("opened");
        hook.map(|hook| hook.call2(&JsValue::NULL, &self.key.as_str().into(), &opened));
        // Only a call that the user watches arrive may take more room than its place in the chat.
        let preferred = DisplayMode::from_name(&text(&opened, "preferredMode"))
            .filter(|_| self.is_unopened() && get(&self.call(), "isNew").is_truthy());
        self.names.replace(Some((text(&opened, "title"), text(&opened, "server"))));
        self.card().describe(&opened);
        let Some(view) = View::new(self, opened.clone(), preferred) else {
            self.close_handle(&opened);
            return self.fail(tr("the browser refused its frames", "浏览器拒绝创建框架").into());
        };
        self.state.replace(State::Live(view.clone()));
        view.bind(&opened, was_logged);
        view.begin();
        self.draw();
    }

    /// Whether it has yet to have its first View.
    fn is_unopened(&self) -> bool {
        self.names.borrow().is_none()
    }

    fn close_handle(&self, opened: &JsValue) {
        self.page.host.close_view(get(opened, "handle"));
    }

    fn stop(self: &Rc<Self>, next: State) {
        self.prompt.take();
        let (view, is_closing) = match self.state.take() {
            State::Live(view) => (view, false),
            State::Closing(view, _) => (view, true),
            _ => return self.settle(next),
        };
        self.state.replace(State::Closing(view.clone(), Box::new(next)));
        if !is_closing {
            view.tear_down();
        }
    }

    /// The closing View has answered, or its time is up.
    pub(crate) fn handle_torn_down(self: &Rc<Self>) {
        match self.state.take() {
            State::Closing(view, next) => {
                view.finish();
                self.settle(*next);
            }
            other => drop(self.state.replace(other)),
        }
    }

    fn settle(self: &Rc<Self>, state: State) {
        if matches!(state, State::Removed) {
            return self.discard();
        }
        self.state.replace(state);
        self.arrange();
        self.start_if_wanted();
    }
}
