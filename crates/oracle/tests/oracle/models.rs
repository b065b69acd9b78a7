//! The scripted server as the user's provider. The tests of `engine` include this file too.
#![allow(dead_code, reason = "each test program uses a part")]

use cairn_context::Preset;
use cairn_oracle::commands::Ask;
use cairn_testkit::{ModelServer, Project, Received, Script};

/// As `cairn ask -f FILE… TEXT` makes it.
pub(crate) fn question(files: &[&str], text: &str) -> Ask<'static> {
    Ask {
        question: text.into(),
        files: files.iter().map(Into::into).collect(),
        takes_selection: false,
        chat: None,
        preset: Preset::Standard,
        roster: None,
        budget: None,
        explores: true,
        exports: false,
        listener: &|_| {},
    }
}

pub(crate) fn write_config(project: &Project, text: &str) {
    project.write(project.home().join("config.toml"), text);
}

/// The server is the provider `local`, and `rest` follows its table in the config.
pub(crate) fn serve(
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
pub(crate) fn sent_to(server: &ModelServer, model: &str) -> Vec<String> {
    server.requests().iter().rfind(|request| request.model() == model).expect("a request").texts()
}
