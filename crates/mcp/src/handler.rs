//! From MCP requests to calls on the engine.

use std::{collections::VecDeque, path::PathBuf, time::Duration};

use axum::http::request::Parts;
use cairn_operation::Operation;
use cairn_operation::{Call, Caller, ClientLimits, Connection, Effect, Reach, ToolEntry};
use cairn_repo::{NoProgress, Roots};
use cairn_tools::read_file::ReadFile;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam,
        ContentBlock, GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult,
        ListToolsResult, MetaObject, PaginatedRequestParams, RequestId, ServerCapabilities,
        ServerConfig, Tool, ToolAnnotations,
    },
    service::NotificationContext,
};
use tokio::sync::Mutex;

use crate::{
    Request, Server,
    consent::{self, Consent},
    limits, prompts,
    tool_call::{self, Failure},
};

/// How long to wait for a cancellation's reason, which arrives apart from the cancellation.
const REASON_DELAY: Duration = Duration::from_millis(100);
const MAX_TIMED_OUT: usize = 100;

pub(crate) struct Handler {
    server: Server,
    /// Names the one connection of a server on standard input. Over HTTP there is none.
    sole_connection: Option<String>,
    /// What the client said when it was last asked for its roots, if that still holds.
    client_roots: Mutex<Option<Vec<PathBuf>>>,
    /// The repositories that the client's user has agreed to.
    consented: Mutex<Vec<PathBuf>>,
    /// Calls that the client cancelled only because it had waited too long.
    timed_out: Mutex<VecDeque<RequestId>>,
}

impl Handler {
    pub(crate) fn new(server: Server, sole_connection: Option<String>) -> Self {
        Self {
            server,
            sole_connection,
            client_roots: Mutex::default(),
            consented: Mutex::default(),
            timed_out: Mutex::default(),
        }
    }

    /// The name of the connection, and who is on it.
    fn identify(&self, request: &Request) -> Result<(String, Caller), ErrorData> {
        let client = |name, is_read_only| Caller::Client {
            name,
            is_read_only: is_read_only || self.server.is_read_only,
        };
        if let Some(discovery) = &self.server.discovery {
            return Ok(discovery.clone());
        } else if let Some(id) = &self.sole_connection {
            let name = request.client_info().map_or("unnamed".to_owned(), |client| client.name);
            return Ok((format!("stdio {id}"), client(name, false)));
        }
        let http = request.extensions.get::<Parts>();
        let Some(Caller::Client { name, is_read_only }) = http.and_then(|it| it.extensions.get())
        else {
            return Err(ErrorData::invalid_request("the request has no token", None));
        };
        // The newest protocol has no sessions; there, all who hold one token are one connection.
        let session = http.and_then(|it| it.headers.get("mcp-session-id")?.to_str().ok());
        Ok((
            format!("http {name} {}", session.unwrap_or_default()),
            client(name.clone(), *is_read_only),
        ))
    }

    /// Runs work that needs neither progress nor a cancellation of its own.
    async fn run_blocking<T: Send + 'static>(
        &self,
        connection: Connection,
        work: impl FnOnce(Call) -> cairn_operation::Result<T> + Send + 'static,
    ) -> Result<T, ErrorData> {
        let cancellation = self.server.cancellation.clone();
        let work = move || {
            work(Call {
                connection: &connection,
                progress: &NoProgress,
                cancellation: &cancellation,
            })
        };
        match tokio::task::spawn_blocking(work).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(cairn_operation::Error::BadCall(why))) => {
                Err(ErrorData::invalid_params(why, None))
            }
            Ok(Err(error)) => Err(ErrorData::internal_error(error.to_string(), None)),
            Err(error) => Err(ErrorData::internal_error(error.to_string(), None)),
        }
    }

    async fn client_roots(&self, request: &Request) -> Vec<PathBuf> {
        let mut known = self.client_roots.lock().await;
        if known.is_none() {
            *known = Some(consent::announced_roots(request).await);
        }
        known.clone().unwrap_or_default()
    }

    async fn run_tool(
        &self,
        call: &CallToolRequestParams,
        request: &Request,
    ) -> Result<Result<String, Failure>, ErrorData> {
        let connection = self.connect(request).await?;
        let cancellation = self.server.cancellation.child();
        // An answer that has been paid for is finished and stored, for the client to fetch.
        let uses_models =
            connection.engine.operations.find_tool(&call.name).is_ok_and(|tool| tool.uses_models);
        let should_finish = async {
            tokio::time::sleep(REASON_DELAY).await;
            uses_models && self.timed_out.lock().await.contains(&request.id)
        };
        let tool = call.name.to_string();
        let arguments = call.arguments.clone().unwrap_or_default().into();
        Ok(tool_call::run(connection, tool, arguments, cancellation, should_finish, request).await)
    }

    async fn connect(&self, request: &Request) -> Result<Connection, ErrorData> {
        let (name, caller) = self.identify(request)?;
        let start = match &self.server.start {
            Some(roots) => Some(roots.clone()),
            None => {
                let folders = self.client_roots(request).await;
                if folders.is_empty() { None } else { Roots::open(&folders).ok() }
            }
        };
        let Server { engine, mut reach, .. } = self.server.clone();
        if let Reach::Repositories { consented, .. } = &mut reach {
            consented.extend(self.consented.lock().await.iter().cloned());
            consented.extend(self.client_roots.lock().await.iter().flatten().cloned());
        }
        let mut limits = limits::of_client(request);
        if let Some(reply_bytes) = self.server.reply_bytes {
            limits = ClientLimits { reply_bytes, reply_lines: usize::MAX, ..limits };
        }
        Ok(Connection { engine, name, caller, start, reach, context: None, limits })
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_prompts().enable_tools().build())
            .with_server_info(Implementation::new("cairn", env!("CARGO_PKG_VERSION")))
            .with_instructions(include_str!("../instructions.md").trim_end())
    }

    async fn on_cancelled(
        &self,
        notice: CancelledNotificationParam,
        _context: NotificationContext<RoleServer>,
    ) {
        let reason = notice.reason.unwrap_or_default().to_lowercase();
        if ["timed out", "timeout", "deadline"].iter().any(|sign| reason.contains(sign)) {
            let mut timed_out = self.timed_out.lock().await;
            timed_out.truncate(MAX_TIMED_OUT);
            if let Some(id) = notice.request_id {
                timed_out.push_front(id);
            }
        }
    }

    async fn on_roots_list_changed(&self, _notice: NotificationContext<RoleServer>) {
        *self.client_roots.lock().await = None;
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListToolsResult, ErrorData> {
        let (name, caller) = self.identify(&request)?;
        let Server { engine, reach, .. } = self.server.clone();
        let connection = Connection {
            engine,
            name,
            caller,
            start: None,
            reach,
            context: None,
            limits: ClientLimits::default(),
        };
        let tools = self.run_blocking(connection, |call| call.tools()).await?;
        Ok(ListToolsResult::with_all_items(tools.into_iter().map(describe).collect()))
    }

    async fn list_prompts(
        &self,
        _page: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(
            self.run_blocking(self.connect(&request).await?, prompts::list).await?,
        ))
    }

    async fn get_prompt(
        &self,
        wanted: GetPromptRequestParams,
        request: Request,
    ) -> Result<GetPromptResponse, ErrorData> {
        Ok(self
            .run_blocking(self.connect(&request).await?, |call| prompts::get(call, wanted))
            .await?
            .into())
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        request: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        let outcome = loop {
            let outcome = self.run_tool(&call, &request).await?;
            let Err(Failure { needs_consent: Some(repository), .. }) = &outcome else {
                break outcome;
            };
            // Most calls never need the client's roots, so they are asked for only now.
            if self.client_roots.lock().await.is_none() {
                self.client_roots(&request).await;
                continue;
            }
            match consent::ask(repository, &call, &request).await {
                Consent::Given => self.consented.lock().await.push(repository.clone()),
                Consent::Withheld => break outcome,
                Consent::ToBeAsked(question) => return Ok(question.into()),
            }
        };
        // Text alone: where there is structured content too, some clients show only that.
        let result = match outcome {
            Ok(text) => {
                // Other tools may quote a transcript, whose images nobody has asked for.
                let shown = if call.name == ReadFile::NAME { text.as_str() } else { "" };
                let images = self.server.engine.images().images_in(shown);
                let images =
                    images.iter().map(|it| ContentBlock::image(it.base64(), it.media_type));
                CallToolResult::success(
                    [ContentBlock::text(text)].into_iter().chain(images).collect(),
                )
            }
            Err(Failure { message, .. }) => {
                CallToolResult::error(vec![ContentBlock::text(message)])
            }
        };
        Ok(result.into())
    }
}

fn describe(tool: &ToolEntry) -> Tool {
    let annotations = ToolAnnotations::new().open_world(tool.uses_models);
    let annotations = match tool.effect {
        Effect::ReadOnly => annotations.read_only(true),
        effect => annotations.read_only(false).destructive(effect == Effect::Destructive),
    };
    // Without it, Claude Code hides the tool behind a search.
    let always_load = [("anthropic/alwaysLoad".to_owned(), true.into())];
    Tool::new(tool.name, tool.description, (tool.schema)().clone())
        .with_annotations(annotations)
        .with_meta(MetaObject(always_load.into_iter().collect()))
}
