//! Checks a browser's host, origin and login, and sets the headers that restrict a page.

use askama::Template;
use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    response::{Html, IntoResponse, Response},
};

use super::{
    assets,
    logins::{LOGIN_SECONDS, Logins},
    render,
    request::Query,
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

const NOT_SIGNED_IN: &str = "This browser is not signed in.";

pub(super) enum Access {
    Granted,
    /// The request was refused, was a sign-in, or was for an asset.
    Answered(Response),
}

#[derive(Template)]
#[template(path = "refused.html")]
struct RefusedPage<'a> {
    why: &'a str,
    /// The page's script may find the key in the browser's storage.
    lacks_key: bool,
}

pub(super) fn check(logins: &Logins, port: u16, request: &Request, query: &Query) -> Access {
    let headers = request.headers();
    let is_get = request.method() == Method::GET;
    let refuse = |status: StatusCode, why: &str| {
        Access::Answered(match render(RefusedPage { why, lacks_key: why == NOT_SIGNED_IN }) {
            Ok(page) if is_get => (status, Html(page)).into_response(),
            _ => (status, why.to_owned()).into_response(),
        })
    };
    // A name that someone else has pointed at this machine would make their pages same-origin.
    let hosts = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{port}"));
    let Some(host) = header_text(headers, "host").filter(|it| hosts.iter().any(|own| own == it))
    else {
        return refuse(StatusCode::FORBIDDEN, "This is not Cairn's address.");
    };
    // A page on another port is the same site, so it gets the cookie sent.
    let is_foreign = header_text(headers, "sec-fetch-site")
        .is_some_and(|it| !matches!(it, "same-origin" | "none"))
        || header_text(headers, "origin").map_or(!is_get, |it| it != format!("http://{host}"));
    let prefix = format!("cairn_{port}=");
    let cookies: Vec<&str> = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|it| it.to_str().ok())
        .flat_map(|it| it.split(';'))
        .filter_map(|it| it.trim().strip_prefix(&prefix))
        .collect();
    let token = if is_get { query.get("token") } else { None };
    match token.map(|it| logins.exchange(it)) {
        Some(Ok(Some((cookie, key)))) => {
            let set_cookie = format!(
                "{prefix}{cookie}; Path=/; Max-Age={LOGIN_SECONDS}; HttpOnly; SameSite=Strict"
            );
            let redirect = redirect_home(query, Some(&key), is_foreign);
            Access::Answered(([(header::SET_COOKIE, set_cookie)], redirect).into_response())
        }
        Some(Err(error)) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &format!("{error}.")),
        _ if is_foreign => refuse(StatusCode::FORBIDDEN, "Another site may not open this."),
        Some(Ok(None)) if !cookies.is_empty() => {
            Access::Answered(redirect_home(query, None, false))
        }
        Some(Ok(None)) => {
            refuse(StatusCode::UNAUTHORIZED, "That address has been used, or has expired.")
        }
        None => match assets::respond(request.uri().path()) {
            Some(asset) if is_get => Access::Answered(asset),
            _ if cookies.iter().any(|it| logins.is_valid(it, &query.text("k"))) => Access::Granted,
            _ => refuse(StatusCode::UNAUTHORIZED, NOT_SIGNED_IN),
        },
    }
}

pub(super) fn with_security_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Sends the browser to the first page, without the token.
fn redirect_home(query: &Query, key: Option<&str>, is_foreign: bool) -> Response {
    let fields =
        [("w", query.get("w")), ("k", key)].into_iter().filter_map(|(name, it)| Some((name, it?)));
    let address = format!("/?{}", Query::encode(fields));
    if is_foreign {
        // A redirect that began on another site would get no cookie.
        ([("refresh", format!("0; url={address}"))], Html("")).into_response()
    } else {
        (StatusCode::SEE_OTHER, [(header::LOCATION, address)]).into_response()
    }
}

/// A header that is not text is returned as empty, so that it fails a check and does not skip it.
fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|it| it.to_str().unwrap_or_default())
}
