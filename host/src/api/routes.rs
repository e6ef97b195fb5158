//! Tells the API from the sandbox by `Host`, and checks who is asking.

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use porthole_protocol::limits::MAX_TOTAL_BYTES;
use porthole_protocol::methods::SUBPROTOCOL;
use serde_json::json;

use super::{Api, socket};
use crate::apps::{Error, Page};
use crate::assets;
use crate::http::revalidated;

type Refusal = (StatusCode, &'static str);

const NOT_FOUND: Refusal = (StatusCode::NOT_FOUND, "no such path");

pub(super) fn router(api: Api) -> Router {
    Router::new().fallback(route).with_state(api)
}

async fn route(State(api): State<Api>, request: Request) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let authority: Authority = text(&parts, header::HOST)
        .and_then(|host| host.parse().ok())
        .ok_or((StatusCode::BAD_REQUEST, "the Host header is missing or malformed"))?;
    let path = parts.uri.path().to_owned();
    if authority.host().ends_with(".localhost") {
        return Ok(sandbox(api, &authority, &path, &mut parts).await);
    }
    if !matches!(authority.host(), "127.0.0.1" | "localhost" | "[::1]") {
        return Err((StatusCode::FORBIDDEN, "the Host header must name loopback"));
    }
    let Some(operation) = path.strip_prefix("/api/") else { return file(&api, &path, &parts) };
    // Behind a forward, the page's number for the port is the one that its frames must use.
    let page =
        Page { port: authority.port_u16().unwrap_or(80), own_port: api.0.port, outbox: None };
    let response = match parts.method {
        Method::OPTIONS => preflight(),
        Method::GET if operation == "socket" => {
            authorize(&api, offered_secret(&parts), &parts)?;
            upgrade(&api, &mut parts)
                .await?
                .on_upgrade(move |socket| socket::serve_page(api, page, socket))
        }
        Method::POST => {
            // Also a refusal, so that a page can read why.
            let readable = [(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
            (readable, post(&api, &page, operation, &parts, body).await).into_response()
        }
        _ => return Err((StatusCode::METHOD_NOT_ALLOWED, "operations are POST requests")),
    };
    Ok(response)
}

async fn sandbox(api: Api, authority: &Authority, path: &str, parts: &mut Parts) -> Response {
    let is_own_page = text(parts, header::ORIGIN) == Some(&format!("http://{authority}"));
    if path == "/lane"
        && is_own_page
        && let Some(view) =
            offered_secret(parts).and_then(|ticket| api.0.apps.take_lane(authority.host(), ticket))
        && let Ok(upgrade) = upgrade(&api, parts).await
    {
        return upgrade.on_upgrade(move |socket| socket::serve_lane(api, view, socket));
    }
    api.0.sandbox.respond(authority.host(), path, &parts.headers)
}

/// The bridge and the panel are public code, and dsh's page loads them across origins.
fn file(api: &Api, path: &str, parts: &Parts) -> Result<Response, Refusal> {
    if let Some(asset) = path.strip_prefix("/assets/").and_then(assets::get) {
        let response =
            revalidated(&parts.headers, asset.etag, asset.content_type, || asset.bytes.into());
        return Ok(([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], response).into_response());
    }
    let (content_type, bytes) = api.0.pages.lock().get(path).cloned().ok_or(NOT_FOUND)?;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    Ok((headers, bytes).into_response())
}

/// Any page may ask; the request that follows has its token and origin checked.
fn preflight() -> Response {
    let headers = [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type"),
        (header::ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}

async fn post(
    api: &Api,
    page: &Page,
    operation: &str,
    parts: &Parts,
    body: Body,
) -> Result<Response, Refusal> {
    authorize(
        api,
        text(parts, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")),
        parts,
    )?;
    let answer = match receive(api, body).await {
        Err(error) => Err(error),
        Ok(body) => match str::from_utf8(&body) {
            Ok(params) => {
                api.dispatch(page, operation, if params.is_empty() { "{}" } else { params }).await
            }
            Err(error) => Err(Error::Invalid(error.to_string())),
        },
    };
    let (status, body) = match answer {
        Ok(answer) => (StatusCode::OK, answer),
        Err(error) => (status_of(&error), json!({ "error": error.to_rpc() }).to_string().into()),
    };
    let headers = [(header::CONTENT_TYPE, "application/json")];
    Ok((status, headers, Bytes::from_owner(body)).into_response())
}

/// A body counts at its stated length while it arrives, or at the limit if it states none.
async fn receive(api: &Api, body: Body) -> Result<Bytes, Error> {
    let limit = api.max_body_bytes();
    let length = body.size_hint().exact().map_or(limit, |length| length as usize);
    let share = length.min(limit).min(MAX_TOTAL_BYTES) as u32;
    let _arriving = api.0.arriving.try_acquire_many(share).map_err(|_| {
        Error::Limit(format!(
            "all POST requests together may have {MAX_TOTAL_BYTES} bytes arriving"
        ))
    })?;
    axum::body::to_bytes(body, limit).await.map_err(|_| Error::message_too_large(limit))
}

fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::NoSuchMethod(_) | Error::Closed => StatusCode::NOT_FOUND,
        Error::Refused(_) => StatusCode::FORBIDDEN,
        Error::Limit(_) => StatusCode::PAYLOAD_TOO_LARGE,
        Error::Server(_) | Error::BadResource(_) | Error::Failed(_) => StatusCode::BAD_GATEWAY,
        Error::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// A request without `Origin` comes from a program and not from a page, so the token alone decides.
fn authorize(api: &Api, token: Option<&str>, parts: &Parts) -> Result<(), Refusal> {
    let origin = token
        .and_then(|token| api.0.tokens.origin_of(token))
        .ok_or((StatusCode::UNAUTHORIZED, "the token is missing, wrong or expired"))?;
    match parts.headers.get(header::ORIGIN) {
        Some(sender) if sender != origin.as_str() => {
            Err((StatusCode::FORBIDDEN, "the token is for another origin"))
        }
        _ => Ok(()),
    }
}

/// A browser can add no header to a WebSocket, so the secret comes as a second subprotocol.
fn offered_secret(parts: &Parts) -> Option<&str> {
    text(parts, header::SEC_WEBSOCKET_PROTOCOL)?
        .split(',')
        .map(str::trim)
        .find(|&offer| offer != SUBPROTOCOL)
}

async fn upgrade(api: &Api, parts: &mut Parts) -> Result<WebSocketUpgrade, Refusal> {
    let upgrade = WebSocketUpgrade::from_request_parts(parts, &()).await;
    let upgrade = upgrade.map_err(|_| (StatusCode::BAD_REQUEST, "this path takes a WebSocket"))?;
    // Pages count UTF-16 units, of up to three bytes each. What they let through must fail alone, not end the socket.
    let hard_limit = api.max_body_bytes().saturating_mul(3);
    Ok(upgrade
        .protocols([SUBPROTOCOL])
        .read_buffer_size(16 * 1024)
        .max_frame_size(hard_limit)
        .max_message_size(hard_limit))
}

fn text(parts: &Parts, name: header::HeaderName) -> Option<&str> {
    parts.headers.get(name)?.to_str().ok()
}
