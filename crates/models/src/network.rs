//! The HTTP client and the runtime, for requests to providers and for pages alike.

use std::{sync::LazyLock, time::Duration};

use reqwest::Response;
use tokio::runtime::{Builder, Runtime};
use url::{Host, Url};

use crate::{Failure, failure::root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const CANCELLATION_POLL: Duration = Duration::from_millis(25);

/// Builds a client for `url` alone. It follows no redirect, which could carry a key to another host.
pub fn http_client(url: &Url) -> Result<reqwest::Client, String> {
    // This fails only if a provider is installed already.
    #[expect(
        deprecated,
        reason = "the other provider needs more than a C compiler to build everywhere"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if is_local(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    let builder = builder.user_agent(concat!("cairn/", env!("CARGO_PKG_VERSION")));
    builder.connect_timeout(CONNECT_TIMEOUT).build().map_err(|it| root_cause(&it))
}

pub(crate) fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

/// Runs `work` on a shared runtime, whose one thread keeps connections alive between requests.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());
    RUNTIME
        .as_ref()
        .map_err(|cause| Failure::Other(format!("cannot start a thread: {cause}")))?
        .block_on(work)
}

/// As [`block_on`], but gives `None` soon after `is_cancelled` returns true.
pub(crate) fn block_on_unless<T>(
    is_cancelled: &dyn Fn() -> bool,
    work: impl Future<Output = Result<T, Failure>>,
) -> Option<Result<T, Failure>> {
    let outcome = block_on(async {
        tokio::select! {
            biased;
            () = cancelled(is_cancelled) => Ok(None),
            outcome = work => outcome.map(Some),
        }
    });
    outcome.transpose()
}

/// Reads a body until it ends, or has gone past `bytes`.
pub(crate) async fn read_up_to(mut response: Response, bytes: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= bytes
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(body)
}

async fn cancelled(is_cancelled: &dyn Fn() -> bool) {
    while !is_cancelled() {
        tokio::time::sleep(CANCELLATION_POLL).await;
    }
}
