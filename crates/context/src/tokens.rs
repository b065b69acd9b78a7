use tiktoken::CoreBpe;

/// The vocabulary that every count is exact for. Other models' counts differ.
pub const TOKENIZER: &str = "o200k_base";

/// Special markers such as `<|endoftext|>` count as the ordinary text that they are here.
pub fn count_tokens(text: &str) -> usize {
    vocabulary().count(text)
}

/// The longest run of whole lines from the start of `text` that has at most `tokens` tokens, to
/// within a few lines. The vocabulary is not needed for a short text: no token is under a byte.
pub fn lines_within(text: &str, tokens: usize) -> &str {
    // Starting here avoids counting all of a huge text. Ordinary code has some four bytes to a
    // token.
    let mut end = text.len().min(tokens.saturating_mul(8));
    loop {
        let prefix = if end == text.len() {
            text
        } else {
            &text[..memchr::memrchr(b'\n', &text.as_bytes()[..end]).map_or(0, |at| at + 1)]
        };
        if prefix.len() <= tokens {
            return prefix;
        }
        let count = count_tokens(prefix);
        if count <= tokens {
            return prefix;
        }
        end = (prefix.len() * tokens / count) * 99 / 100;
    }
}

/// Starts unpacking the vocabulary, so that it is ready when the first text is.
pub fn preload_vocabulary() {
    static STARTED: std::sync::Once = std::sync::Once::new();
    // Without a thread, the first count simply loads it.
    STARTED.call_once(|| drop(std::thread::Builder::new().spawn(vocabulary)));
}

fn vocabulary() -> &'static CoreBpe {
    tiktoken::get_encoding(TOKENIZER).expect("the vocabulary is compiled in")
}
