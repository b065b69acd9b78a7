//! A client for the MCP servers that the user has set up. Internal to Cairn: no public API.
//!
//! A [`Server`] is one connection, over a program's pipes or HTTP. Its calls block, and each has a
//! time limit and can be cancelled. Dropping it ends the program. It knows nothing of who may call what.

mod connecting;
mod schemas;

use std::{collections::BTreeMap, ffi::OsString, sync::LazyLock, time::Duration};

use cairn_agents::process::ProcessEnv;
use connecting::{Connection, connect};
use rmcp::{
    ServiceError,
    model::{CallToolRequestParams, ContentBlock, EmbeddedResource, ResourceContents},
};
use serde_json::{Map, Value};
use tokio::runtime::{Builder, Runtime};

const CANCELLATION_POLL: Duration = Duration::from_millis(25);
const MAX_TOOL_PAGES: usize = 50;

#[derive(Clone, PartialEq)]
pub enum Launch {
    Program { command: Vec<OsString>, process_env: ProcessEnv },
    Http { url: String, headers: BTreeMap<String, String> },
}

pub struct Server {
    connection: Connection,
    pub tools: Vec<ServerTool>,
}

#[derive(Clone)]
pub struct ServerTool {
    pub name: String,
    pub description: String,
    /// In a form that every model API takes.
    pub schema: Value,
    /// The server's own claim.
    pub only_reads: bool,
}

pub struct Reply {
    pub parts: Vec<Part>,
    pub has_failed: bool,
}

pub enum Part {
    Text(String),
    /// In base64.
    Image(String),
}

/// Each text is the rest of a sentence that starts with the server's name.
pub enum CallError {
    /// The server is well, and has refused this call.
    Refused(String),
    /// The server has ended or does not answer, so it is of no further use.
    Lost(String),
    Cancelled,
}

impl Server {
    /// The error is the rest of a sentence that starts with the server's name.
    pub fn start(
        launch: &Launch,
        limit: Duration,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Self, String> {
        let starting = async {
            let connection = connect(launch).await?;
            let tools = match connection.client.list_all_tools_with_max_pages(MAX_TOOL_PAGES).await
            {
                Ok(tools) => tools.items,
                Err(error) => {
                    return Err(connection
                        .explain(&format!("did not list its tools: {error}"))
                        .await);
                }
            };
            let tools = tools.into_iter().map(|tool| ServerTool {
                only_reads: tool.annotations.is_some_and(|it| it.read_only_hint == Some(true)),
                schema: schemas::portable((*tool.input_schema).clone()),
                description: tool.description.unwrap_or_default().into_owned(),
                name: tool.name.into_owned(),
            });
            Ok(Self { tools: tools.collect(), connection })
        };
        block_on(starting, limit, is_cancelled).unwrap_or_else(|error| match error {
            CallError::Refused(why) | CallError::Lost(why) => Err(why),
            CallError::Cancelled => Err("was stopped while it started".to_owned()),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.connection.client.is_transport_closed()
    }

    pub fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        limit: Duration,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Reply, CallError> {
        let calling = async {
            let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
            match self.connection.client.call_tool(request).await {
                Ok(result) => Ok(result),
                Err(ServiceError::McpError(error)) => {
                    Err(CallError::Refused(format!("refused the call: {}", error.message)))
                }
                Err(ServiceError::TransportClosed) => {
                    Err(CallError::Lost(self.connection.explain("ended during the call").await))
                }
                Err(error) => {
                    Err(CallError::Lost(self.connection.explain(&format!("failed: {error}")).await))
                }
            }
        };
        let result = block_on(calling, limit, is_cancelled)??;
        let mut parts: Vec<Part> = result.content.into_iter().map(Part::from).collect();
        if parts.is_empty() {
            parts.extend(result.structured_content.map(|it| Part::Text(it.to_string())));
        }
        Ok(Reply { parts, has_failed: result.is_error == Some(true) })
    }
}

impl From<ContentBlock> for Part {
    fn from(block: ContentBlock) -> Self {
        match block {
            ContentBlock::Text(it) => Self::Text(it.text),
            ContentBlock::Image(it) => Self::Image(it.data),
            ContentBlock::ResourceLink(it) => Self::Text(format!("{}: {}", it.name, it.uri)),
            ContentBlock::Resource(EmbeddedResource {
                resource: ResourceContents::TextResourceContents { text, .. },
                ..
            }) => Self::Text(text),
            _ => Self::Text("[A part that is neither text nor an image was left out.]".to_owned()),
        }
    }
}

/// Runs `work` on a runtime whose one thread serves all connections between calls.
fn block_on<T>(
    work: impl Future<Output = T>,
    limit: Duration,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<T, CallError> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());
    let runtime =
        RUNTIME.as_ref().map_err(|cause| CallError::Lost(format!("has no thread: {cause}")))?;
    let cancelled = async {
        while !is_cancelled() {
            tokio::time::sleep(CANCELLATION_POLL).await;
        }
    };
    runtime.block_on(async {
        tokio::select! {
            () = cancelled => Err(CallError::Cancelled),
            outcome = tokio::time::timeout(limit, work) => outcome.map_err(|_| {
                CallError::Lost(format!("did not answer within {} s, which its `timeout` in the config can raise", limit.as_secs()))
            }),
        }
    })
}
