//! HTTP responses that the API and the sandbox share.

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;

/// A file that browsers keep but check on each use, so that its headers are always today's.
pub(crate) fn revalidated(
    request: &HeaderMap,
    etag: &str,
    content_type: &str,
    body: impl FnOnce() -> Bytes,
) -> Response {
    let headers = [
        (header::ETAG, etag),
        (header::CACHE_CONTROL, "no-cache"),
        (header::CONTENT_TYPE, content_type),
    ];
    if request.get(header::IF_NONE_MATCH).is_some_and(|known| known == etag) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    (headers, body()).into_response()
}
