//! One web page, as text for a model.

use std::{fmt, time::Duration};

use reqwest::{Response, header};
use url::Url;

use crate::{
    Failure,
    failure::innermost,
    network::{block_on, cancelled, http_client},
};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 4 << 20;
const MAX_REDIRECTS: usize = 5;
const LINE_WIDTH: usize = 200;

pub struct Address(Url);

pub enum Fetched {
    Page(String),
    /// A redirect to another host, which is not followed: nobody has approved that one.
    Elsewhere(String),
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let url = Url::parse(text.trim()).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let url = url.ok_or("the address must start with http:// or https://")?;
        match url.username().is_empty() && url.password().is_none() {
            true => Ok(Self(url)),
            false => Err("the address may have no user or password"),
        }
    }

    /// With its port, unless that is the usual one.
    pub fn host(&self) -> String {
        self.0.authority().to_owned()
    }

    pub fn fetch(&self, is_cancelled: &dyn Fn() -> bool) -> Result<Fetched, String> {
        let fetching = async {
            tokio::select! {
                () = cancelled(is_cancelled) => Err("cancelled".to_owned()),
                outcome = tokio::time::timeout(TIMEOUT, self.follow()) => outcome.unwrap_or(Err(format!("it took over {} s", TIMEOUT.as_secs()))),
            }
        };
        block_on(async { fetching.await.map_err(Failure::Other) }).map_err(|it| it.to_string())
    }

    async fn follow(&self) -> Result<Fetched, String> {
        let mut url = self.0.clone();
        for _ in 0..=MAX_REDIRECTS {
            let request = http_client(&url)?
                .get(url.clone())
                .header(header::ACCEPT, "text/markdown, text/html, */*;q=0.5");
            let response = request.send().await.map_err(|error| innermost(&error))?;
            let location = response.headers().get(header::LOCATION).and_then(|it| it.to_str().ok());
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return read(response).await.map(Fetched::Page);
            };
            url = url.join(location).map_err(|_| "it redirects to a bad address")?;
            let loses_tls = response.url().scheme() == "https" && url.scheme() != "https";
            if loses_tls || !Self::parse(url.as_str()).is_ok_and(|next| next.host() == self.host())
            {
                return Ok(Fetched::Elsewhere(url.into()));
            }
        }
        Err("it redirects without end".to_owned())
    }
}

async fn read(mut response: Response) -> Result<String, String> {
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let kind = response.headers().get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let (kind, mut bytes) = (kind.unwrap_or_default().to_lowercase(), Vec::new());
    while bytes.len() <= MAX_BYTES
        && let Some(chunk) = response.chunk().await.map_err(|error| innermost(&error))?
    {
        bytes.extend(chunk);
    }
    if bytes.contains(&0) || kind.starts_with("application/pdf") {
        return Err(format!("it is not text, but {kind}"));
    }
    let encoding = kind
        .split_once("charset=")
        .and_then(|(_, it)| encoding_rs::Encoding::for_label(it.trim_matches('"').as_bytes()));
    let mut text = encoding.unwrap_or(encoding_rs::UTF_8).decode(&bytes).0.into_owned();
    if kind.contains("html") {
        let plain = html2text::config::plain()
            .raw_mode(true)
            .allow_width_overflow()
            .string_from_read(text.as_bytes(), LINE_WIDTH);
        text = plain.map_err(|error| format!("its HTML cannot be read: {error}"))?;
    }
    Ok(if bytes.len() > MAX_BYTES {
        format!("{text}\n[Cut here, at {} MiB]\n", MAX_BYTES >> 20)
    } else {
        text
    })
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
