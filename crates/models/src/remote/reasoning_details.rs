//! OpenRouter's reasoning blocks, which genai sends back but does not collect from a stream.

use std::sync::{Mutex, PoisonError};

use genai::chat::{ChatFrameSink, ContentPart, FrameCtx, RawFrameRef};
use serde_json::Value;

const FIELD: &str = "reasoning_details";

#[derive(Default)]
pub(crate) struct ReasoningDetails(Mutex<Vec<Value>>);

impl ReasoningDetails {
    pub(crate) fn take(&self) -> impl Iterator<Item = ContentPart> {
        let blocks = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        blocks.into_iter().map(|block| ContentPart::from_custom(block, None))
    }
}

impl ChatFrameSink for ReasoningDetails {
    fn on_frame(&self, _context: &FrameCtx, frame: RawFrameRef<'_>) {
        if !frame.data.contains(FIELD) {
            return;
        }
        let Some(chunk) = frame.json() else { return };
        let mut blocks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for piece in chunk["choices"][0]["delta"][FIELD].as_array().into_iter().flatten() {
            // Readable reasoning comes word by word, then its signature. Encrypted blocks come whole.
            let is_continued = |block: &&mut Value| {
                ["type", "index"].iter().all(|key| block[key] == piece[key])
                    && piece["type"] != "reasoning.encrypted"
            };
            match (blocks.last_mut().filter(is_continued), piece.as_object()) {
                (Some(block), Some(fields)) => {
                    for (key, new) in fields {
                        extend(&mut block[key], key, new);
                    }
                }
                (None, Some(_)) => blocks.push(piece.clone()),
                (_, None) => {}
            }
        }
    }
}

fn extend(old: &mut Value, key: &str, new: &Value) {
    match (old, new.as_str()) {
        (Value::String(text), Some(more)) if matches!(key, "text" | "summary") => {
            text.push_str(more)
        }
        (old, _) if !new.is_null() && new != "" => *old = new.clone(),
        _ => {}
    }
}
