//! Sets up the scripted server as the user's provider.

use crate::{ModelServer, Project, Received, Script};

/// Writes the user's config.
pub fn write_config(project: &Project, text: &str) {
    project.write(project.home().join("cairn/config.toml"), text);
}

/// The server is the provider `local`, and `rest` follows its table in the config.
pub fn serve(
    project: &Project,
    rest: &str,
    script: impl Fn(&Received) -> Script + Send + Sync + 'static,
) -> ModelServer {
    let server = ModelServer::start(script);
    write_config(
        project,
        &format!("[providers.local]\napi = 'openai-chat'\nbase_url = '{}'\n{rest}", server.url),
    );
    server
}

/// The texts of the last request to `model`.
#[track_caller]
pub fn sent_to(server: &ModelServer, model: &str) -> Vec<String> {
    server.requests().iter().rfind(|request| request.model() == model).expect("a request").texts()
}
