//! The View's own WebSocket to the host, which spares its server requests the hop through dsh's page.

use std::cell::{Cell, RefCell};

use gloo_events::EventListener;
use js_sys::{Array, JSON, Set};
use porthole_browser::{failure, get, text};
use porthole_protocol::methods::{self, CANCELLED, REFUSED, SUBPROTOCOL};
use wasm_bindgen::prelude::*;
use web_sys::{MessageEvent, WebSocket};

use crate::{to_bridge, to_view, window};

// The bindings of web-sys and js-sys would copy each text into wasm and out again.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = JSON)]
    fn parse(text: &JsValue) -> Result<JsValue, JsValue>;

    type TextSocket;

    #[wasm_bindgen(method)]
    fn send(this: &TextSocket, text: &JsValue);
}

/// Requests are held while a lane is on its way, or later ones could overtake them.
#[derive(Default)]
enum Lane {
    /// Everything goes through the bridge.
    #[default]
    None,
    /// The same, in a handshake. Only its first `initialized` brings word of a lane.
    Greeting,
    Expected {
        held: Vec<JsValue>,
    },
    /// Many Views never ask their server anything, so the socket waits for a first request.
    Granted {
        grant: JsValue,
    },
    Connecting {
        socket: Socket,
        held: Vec<JsValue>,
    },
    Open {
        socket: Socket,
        unanswered: Set,
    },
}

struct Socket {
    socket: WebSocket,
    max_length: u32,
    _listeners: [EventListener; 3],
}

thread_local! {
    static LANE: RefCell<Lane> = RefCell::default();
    static IS_CLOSING: Cell<bool> = const { Cell::new(false) };
}

/// Sends one message of the View on its way.
pub(crate) fn route(method: &str, message: JsValue) {
    if methods::is_initialize(method) {
        // The View has reloaded, and its new ids must not meet old answers.
        LANE.set(Lane::Greeting);
    }
    let is_cancel = method == CANCELLED;
    LANE.with_borrow_mut(|lane| match lane {
        Lane::Greeting if methods::is_initialized(method) => {
            *lane = Lane::Expected { held: Vec::new() };
            to_bridge(&message);
        }
        _ if !is_cancel && !methods::is_server_request(method) => to_bridge(&message),
        Lane::None | Lane::Greeting => to_bridge(&message),
        // The bridge waits for a View's last words, so it must see them.
        _ if IS_CLOSING.get() && !is_cancel => to_bridge(&message),
        Lane::Expected { held } | Lane::Connecting { held, .. } => held.push(message),
        Lane::Granted { grant } => match Socket::connect(grant) {
            Some(socket) => *lane = Lane::Connecting { socket, held: vec![message] },
            None => to_bridge(&message),
        },
        Lane::Open { socket, unanswered } if is_cancel => {
            if unanswered.delete(&get(&get(&message, "params"), "requestId")) {
                let _ = socket.send(&message);
            } else {
                to_bridge(&message);
            }
        }
        Lane::Open { socket, unanswered } => {
            let id = get(&message, "id");
            match socket.send(&message) {
                _ if id.is_undefined() => {}
                Ok(()) => drop(unanswered.add(&id)),
                Err(cause) => to_view(&failure(id, REFUSED, cause)),
            }
        }
    });
}

/// The View is being asked to finish.
pub(crate) fn handle_teardown() {
    IS_CLOSING.set(true);
}

/// The bridge's word after each handshake and each reconnection: a ticket, or none.
pub(crate) fn handle_grant(grant: &JsValue) {
    change_to(if get(grant, "ticket").is_string() {
        Lane::Granted { grant: grant.clone() }
    } else {
        Lane::None
    });
}

/// What the old lane had sent fails once and is never sent again. What it only held goes on.
fn change_to(next: Lane) {
    match LANE.replace(next) {
        Lane::Expected { held } | Lane::Connecting { held, .. } => release(held),
        Lane::Open { unanswered, .. } => {
            for id in Array::from(&unanswered).iter() {
                to_view(&failure(
                    id,
                    REFUSED,
                    "the connection to Porthole was lost during this request",
                ));
            }
        }
        Lane::None | Lane::Greeting | Lane::Granted { .. } => {}
    }
}

fn release(held: Vec<JsValue>) {
    for message in held {
        route(&text(&message, "method"), message);
    }
}

fn handle_open() {
    if let Lane::Connecting { socket, held } = LANE.take() {
        LANE.set(Lane::Open { socket, unanswered: Set::default() });
        release(held);
    }
}

fn handle_answer(event: &MessageEvent) {
    let Ok(message) = parse(&event.data()) else { return };
    LANE.with_borrow(|lane| {
        if let Lane::Open { unanswered, .. } = lane {
            unanswered.delete(&get(&message, "id"));
        }
    });
    to_view(&message);
}

impl Socket {
    fn connect(grant: &JsValue) -> Option<Self> {
        let url = ["ws://", &window().location().host().ok()?, "/lane"].concat();
        let socket = WebSocket::new_with_str_sequence(
            &url,
            &Array::of2(&SUBPROTOCOL.into(), &get(grant, "ticket")),
        )
        .ok()?;
        let listeners = [
            EventListener::new(&socket, "open", |_| handle_open()),
            EventListener::new(&socket, "message", |event| handle_answer(event.unchecked_ref())),
            EventListener::new(&socket, "close", |_| change_to(Lane::None)),
        ];
        Some(Self {
            socket,
            max_length: get(grant, "maxBodyBytes").as_f64()? as u32,
            _listeners: listeners,
        })
    }

    fn send(&self, message: &JsValue) -> Result<(), &'static str> {
        let json = JSON::stringify(message).map_err(|_| "the message is not JSON")?;
        if json.length() > self.max_length {
            return Err("the message is larger than maxBodyBytes");
        }
        self.socket.unchecked_ref::<TextSocket>().send(&json);
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.socket.close();
    }
}
