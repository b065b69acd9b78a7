//! One call of a server's tool: its approval, its changes to files, and its result.

use cairn_agents::ToolReply;
use cairn_mcp_client::{Part, Reply};
use cairn_operation::{CallContext, Error, Result, results::deliver_reply};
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
