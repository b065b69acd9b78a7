//! Makes the registry's entry for an operation, which converts its request and its reply.

use std::time::Instant;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Call, Effect, Error, Operation, OperationEntry, ReplyForm, Result, Tool, ToolEntry,
    ToolFailure, ToolOutput,
    arguments::SchemaValidator,
    call::run_and_log,
    results::{SLOW, deliver_reply},
    schema,
    seen::record_shown,
};

pub const fn served<O: Operation<Reply: Serialize> + DeserializeOwned>() -> OperationEntry {
    OperationEntry::Served {
        name: O::NAME,
        authority: O::AUTHORITY,
        serve: |call, request| {
            Ok(serde_json::to_value(call.run(serde_json::from_value::<O>(request)?)?)?)
        },
    }
}

pub const fn tool<T: Tool>() -> OperationEntry {
    OperationEntry::Tool(ToolEntry {
        name: T::NAME,
        description: T::DESCRIPTION.trim_ascii_end(),
        authority: T::AUTHORITY,
        effect: T::EFFECT,
        uses_models: T::USES_MODELS,
        schema: schema::of::<T>,
        audience: T::AUDIENCE,
        is_hosted: T::IS_HOSTED,
        run: run_tool::<T>,
    })
}

fn run_tool<T: Tool>(call: &Call, arguments: Value, form: ReplyForm) -> Result<ToolOutput> {
    let arguments = SchemaValidator::Arguments
        .validate(arguments, schema::of::<T>())
        .map_err(Error::BadCall)?;
    let request: T = serde_json::from_value(arguments)?;
    let cx = call.admit(&request)?;
    let start = Instant::now();
    // Only the host has enough callers to need a slot. A hosted tool may wait for a session.
    let engine = &call.connection.engine;
    let takes_slot =
        T::EFFECT == Effect::ReadOnly && !T::IS_HOSTED && engine.session_host().is_some();
    let _slot =
        if takes_slot { Some(engine.shared.reading.take(call.cancellation)?) } else { None };
    let reply = run_and_log(&cx, request)?;
    let is_costly = T::USES_MODELS || start.elapsed() >= SLOW;
    let (text, is_whole) = deliver_reply(&cx, T::NAME, reply.to_string(), is_costly);
    record_shown(&cx, is_whole)?;
    let (json, step_text) = match form {
        ReplyForm::Text => (Value::Null, None),
        ReplyForm::TextAndJson => (serde_json::to_value(&reply)?, T::step_text(&reply)),
    };
    let failure = T::failure(&reply);
    let has_failed = failure.is_some_and(|it| it != ToolFailure::Command);
    Ok(ToolOutput { text, json, has_failed, failure, step_text, change_id: cx.change_id() })
}
