//! Opens the connection to a server, in whichever version of the protocol it speaks.

use std::{
    collections::{BTreeMap, HashMap},
    process::Stdio,
    time::Duration,
};

use cairn_models::http_client;
use rmcp::{
    RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, Command},
    sync::watch,
};
use url::Url;

use crate::Launch;

/// How long a program has to end by itself once its input has closed.
const GRACE_MILLISECONDS: u64 = 500;
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const KEPT_ERROR_BYTES: usize = 1500;
/// How long a program's last words are waited for.
const LAST_WORDS: Duration = Duration::from_millis(300);

pub(crate) struct Connection {
    pub(crate) client: RunningService<RoleClient, ClientConfig>,
    errors: Errors,
}

/// The end of what a program has written to stderr.
#[derive(Clone, Default)]
struct Errors(Option<watch::Receiver<Vec<u8>>>);

struct Failure {
    why: String,
    /// The server has answered, so it may know only the newer way to start.
    was_refused: bool,
}

/// Servers that know only the older start may crash on the newer one, so the older is tried first.
pub(crate) async fn connect(launch: &Launch) -> Result<Connection, String> {
    match attempt(launch, ClientLifecycleMode::Initialize).await {
        Err(Failure { why, was_refused: true }) => {
            let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
            attempt(launch, ClientLifecycleMode::Discover { preferred_versions })
                .await
                .map_err(|_| why)
        }
        outcome => outcome.map_err(|failure| failure.why),
    }
}

async fn attempt(launch: &Launch, mode: ClientLifecycleMode) -> Result<Connection, Failure> {
    let failed = |why: String| Failure { why, was_refused: false };
    let own = ClientConfig::new(
        ClientCapabilities::default(),
        Implementation::new("cairn", env!("CARGO_PKG_VERSION")),
    );
    let (outcome, errors) = match launch {
        Launch::Http { url, headers } => {
            let transport = over_http(url, headers).map_err(failed)?;
            (own.serve_with_lifecycle(transport, mode).await, Errors::default())
        }
        Launch::Program { command, process_env } => {
            let mut command = Command::from(process_env.command(command, Some(GRACE_MILLISECONDS)));
            let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
            let mut child =
                child.map_err(|cause| failed(format!("could not be started: {cause}")))?;
            let pipes = child.stdout.take().zip(child.stdin.take());
            let (output, input) = pipes.ok_or_else(|| failed("has no pipes".to_owned()))?;
            let errors = Errors(child.stderr.take().map(follow));
            // The guard ends when its input closes, which dropping the transport does.
            tokio::spawn(async move { child.wait().await });
            let transport =
                AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
            (own.serve_with_lifecycle(transport, mode).await, errors)
        }
    };
    let error = match outcome {
        Ok(client) => return Ok(Connection { client, errors }),
        Err(error) => error,
    };
    let was_refused = matches!(error, ClientInitializeError::JsonRpcError(_))
        || matches!(launch, Launch::Http { .. });
    let why = match (&error, launch) {
        _ if error.is_authorization_required() => {
            "wants a login; give it a token under `headers`, since Cairn cannot sign in through a browser".to_owned()
        }
        (ClientInitializeError::JsonRpcError(refusal), _) => format!("refused to start: {}", refusal.message),
        (_, Launch::Program { .. }) => "ended or gave no MCP answer as it started".to_owned(),
        // The address may hold a key.
        (_, Launch::Http { url, .. }) => {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            format!("cannot be reached: {}", cause.replace(url.as_str(), "its address"))
        }
    };
    Err(Failure { why: errors.explain(&why).await, was_refused })
}

fn over_http(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let parsed = Url::parse(url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
    let client =
        http_client(&parsed.ok_or("has a `url` that does not start with http:// or https://")?)?;
    let mut parsed = HashMap::new();
    for (name, value) in headers {
        let bad = || format!("has a header {name} that is not one line of ASCII text");
        parsed.insert(name.parse().map_err(|_| bad())?, value.trim().parse().map_err(|_| bad())?);
    }
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(parsed);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// Reads on to the end, since a program stops when its pipe is full.
fn follow(mut pipe: ChildStderr) -> watch::Receiver<Vec<u8>> {
    let (sender, receiver) = watch::channel(Vec::new());
    tokio::spawn(async move {
        let mut buffer = vec![0; 1 << 14];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            sender.send_modify(|kept| {
                kept.extend(&buffer[..length]);
                kept.drain(..kept.len().saturating_sub(KEPT_ERROR_BYTES));
            });
        }
    });
    receiver
}

impl Connection {
    /// Adds the end of the program's stderr to `problem`.
    pub(crate) async fn explain(&self, problem: &str) -> String {
        self.errors.clone().explain(problem).await
    }
}

impl Errors {
    async fn explain(self, problem: &str) -> String {
        let Some(mut errors) = self.0 else { return problem.to_owned() };
        let _ = tokio::time::timeout(LAST_WORDS, async { while errors.changed().await.is_ok() {} })
            .await;
        let text = String::from_utf8_lossy(&errors.borrow()).into_owned();
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        match &lines[lines.len().saturating_sub(5)..] {
            [] => problem.to_owned(),
            last => format!("{problem}\nIts last lines on stderr:\n  {}", last.join("\n  ")),
        }
    }
}
