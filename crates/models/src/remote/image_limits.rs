//! Which of a conversation's images a request carries.

use crate::{IMAGE_SCHEME, ImageStore, Message, image_ids};

/// Anthropic takes fewer pixels for each image past this many, and Gemini no larger request.
const MAX_IMAGES: usize = 20;
const MAX_BYTES: u64 = 12 << 20;
const NOT_SEEN: &str =
    "(error: this model cannot see images, so it was not sent; say so, and do not guess)";
const TOO_OLD: &str = "(no longer sent, since there are many newer images)";

/// Replaces the reference to each image that is not to be sent with the reason. Returns how many are left.
pub(super) fn limit_images(messages: &mut [Message], store: &ImageStore, is_blind: bool) -> usize {
    let (mut count, mut bytes) = (0, 0);
    let mut limit = |text: &mut String| {
        let ids: Vec<String> = image_ids(text).map(str::to_owned).collect();
        for id in ids.iter().rev() {
            let Some(Ok(file)) = store.path_of(id).map(|path| path.metadata()) else { continue };
            bytes += file.len();
            if !is_blind && count < MAX_IMAGES && bytes <= MAX_BYTES {
                count += 1;
            } else {
                let reason = if is_blind { NOT_SEEN } else { TOO_OLD };
                *text = text.replacen(&format!("{IMAGE_SCHEME}{id}"), reason, 1);
            }
        }
    };
    for message in messages.iter_mut().rev() {
        match message {
            Message::User(text) => limit(text),
            Message::Results(results) => {
                results.iter_mut().rev().for_each(|it| limit(&mut it.text))
            }
            Message::Assistant(_) => {}
        }
    }
    count
}
