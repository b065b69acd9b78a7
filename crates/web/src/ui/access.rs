//! Who gets in, and what a browser may do with what it is given.

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use serde_json::json;

use super::{Query, Ui, assets, passes::PASS_SECONDS};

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

pub(super) enum Admission {
    Granted,
    Answered(Response),
}

impl Ui {
    pub(super) fn admit(&self, port: u16, request: &Request, query: &Query) -> Admission {
        let (headers, is_read) = (request.headers(), request.method() == Method::GET);
        let refuse = |status: StatusCode, why: &str| {
            let page = self
                .templates
                .render("refused.html", &json!({ "why": why, "lacks_key": why == NOT_SIGNED_IN }));
            Admission::Answered(match page {
                Ok(page) if is_read => (status, Html(page)).into_response(),
                _ => (status, why.to_owned()).into_response(),
            })
        };
        // A name that someone else has pointed at this machine would make their pages same-origin.
        let hosts = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{port}"));
        let Some(host) = text_of(headers, "host").filter(|it| hosts.iter().any(|own| own == it))
        else {
            return refuse(StatusCode::FORBIDDEN, "This is not Cairn's address.");
        };
        // A page on another port is the same site, so it gets the cookie sent.
        let is_foreign = text_of(headers, "sec-fetch-site")
            .is_some_and(|it| !matches!(it, "same-origin" | "none"))
            || text_of(headers, "origin").map_or(!is_read, |it| it != format!("http://{host}"));
        let cookie = format!("cairn_{port}=");
        let cookies: Vec<_> =
            headers.get_all(header::COOKIE).iter().filter_map(|it| it.to_str().ok()).collect();
        let mut passes = cookies
            .iter()
            .flat_map(|it| it.split(';'))
            .filter_map(|it| it.trim().strip_prefix(&cookie));
        let has_cookie = passes.clone().next().is_some();
        let has_pass = passes.any(|it| self.passes.is_valid(it, &query.text("k")));
        match query.get("token").filter(|_| is_read).map(|it| self.passes.exchange(it)) {
            Some(Ok(Some((pass, key)))) => {
                let set = format!(
                    "{cookie}{pass}; Path=/; Max-Age={PASS_SECONDS}; HttpOnly; SameSite=Strict"
                );
                Admission::Answered(
                    ([(header::SET_COOKIE, set)], onward(query, Some(&key), is_foreign))
                        .into_response(),
                )
            }
            Some(Err(error)) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &format!("{error}.")),
            _ if is_foreign => refuse(StatusCode::FORBIDDEN, "Another site may not open this."),
            Some(Ok(None)) if has_cookie => Admission::Answered(onward(query, None, false)),
            Some(Ok(None)) => {
                refuse(StatusCode::UNAUTHORIZED, "That address has been used, or has expired.")
            }
            None => match assets::answer(request.uri().path()).filter(|_| is_read) {
                Some(asset) => Admission::Answered(asset),
                None if has_pass => Admission::Granted,
                None => refuse(StatusCode::UNAUTHORIZED, NOT_SIGNED_IN),
            },
        }
    }
}

pub(super) fn guarded(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// To the first page, without the token. A redirect that began on another site would get no cookie.
fn onward(query: &Query, key: Option<&str>, is_foreign: bool) -> Response {
    let fields =
        [("w", query.get("w")), ("k", key)].into_iter().filter_map(|(name, it)| Some((name, it?)));
    let address = format!("/?{}", Query::encode(fields));
    match is_foreign {
        true => ([("refresh", format!("0; url={address}"))], Html("")).into_response(),
        false => (StatusCode::SEE_OTHER, [(header::LOCATION, address)]).into_response(),
    }
}

/// One that is not text is given as empty, so that it fails a check and does not skip it.
fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|it| it.to_str().unwrap_or_default())
}
