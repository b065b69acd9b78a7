//! One call of a server's tool: its approval, its changes to files, and its result.

use std::path::Path;

use cairn_agents::ToolReply;
use cairn_mcp_client::{Part, Reply};
use cairn_operation::{CallContext, Error, Result, results::deliver_reply};
use cairn_repo::{is_secret_file, real_path};
use cairn_sessions::Request;
use serde_json::Value;

use super::full_name;
use crate::sessions::{
    active::ActiveSession,
    questions::get_approval,
    watch::{cause::WriteCause, commands::watch_command},
};

impl ActiveSession {
    pub(crate) fn call_server(
        &self,
        cx: &CallContext,
        name: &str,
        arguments: Value,
    ) -> Result<ToolReply> {
        let mut usable = self.usable_tools().into_iter();
        let (slot, tool) = usable
            .find(|(slot, tool)| full_name(&slot.name, &tool.name) == name)
            .ok_or_else(|| Error::Refused(format!("you have no tool {name} here")))?;
        let Value::Object(arguments) = arguments else {
            return Err(Error::bad_call("the arguments must be a JSON object"));
        };
        if let Some(path) = arguments.values().find_map(|it| secret_file_in(it, &self.run.folder)) {
            return Err(Error::Refused(format!(
                "{path} is a secret file, which no tool may read or change"
            )));
        }
        if !slot.entry.allows(&tool.name) {
            let arguments = serde_json::to_string_pretty(&arguments)?;
            get_approval(
                cx,
                name,
                Request::ServerTool {
                    server: slot.name.clone(),
                    tool: tool.name.clone(),
                    arguments,
                },
            )?;
        }
        // What a server writes in the workspace can be undone as a command's changes can.
        let watched = if tool.only_reads { None } else { watch_command(cx, WriteCause::Command) };
        let reply = slot.call(&tool.name, arguments, &|| cx.cancellation.check().is_err());
        if let Some(watched) = watched {
            watched.end(cx);
        }
        let clean = |text: &str| self.without_secrets(&cairn_repo::redact(text).0);
        let Reply { parts, has_failed } = reply.map_err(|why| Error::Refused(clean(&why)))?;
        let mut texts = Vec::new();
        let mut images = Vec::new();
        for part in parts {
            match part {
                Part::Text(text) => texts.push(clean(&text)),
                Part::Image(data) => images.push(
                    cx.connection
                        .engine
                        .images()
                        .add_base64(&tool.name, &data)
                        .unwrap_or_else(|why| format!("[An image was left out, since {why}]")),
                ),
            }
        }
        let text = deliver_reply(cx, name, texts.join("\n"), false).0;
        let text = match [text, images.join("\n")].join("\n").trim() {
            "" => "[It returned nothing]".to_owned(),
            text => text.to_owned(),
        };
        if has_failed { Err(Error::Refused(text)) } else { Ok(ToolReply { text, has_failed }) }
    }
}

/// A server could show such a file to the model, or destroy it where no snapshot has it.
fn secret_file_in<'a>(argument: &'a Value, folder: &Path) -> Option<&'a str> {
    match argument {
        Value::String(text) => {
            let path = folder.join(text.strip_prefix("file://").unwrap_or(text));
            (path.is_file() && is_secret_file(&real_path(&path))).then_some(text)
        }
        Value::Array(items) => items.iter().find_map(|it| secret_file_in(it, folder)),
        Value::Object(fields) => fields.values().find_map(|it| secret_file_in(it, folder)),
        _ => None,
    }
}
