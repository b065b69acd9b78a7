use tiktoken::CoreBpe;

/// The vocabulary that every count is exact for. Other models' counts differ.
pub const TOKENIZER: &str = "o200k_base";

/// Special markers such as `<|endoftext|>` count as the ordinary text that they are here.
pub fn count_tokens(text: &str) -> usize {
    vocabulary().count(text)
}

/// Starts unpacking the vocabulary, so that it is ready when the first text is.
pub(crate) fn preload() {
    static STARTED: std::sync::Once = std::sync::Once::new();
    // Without a thread, the first count simply loads it.
    STARTED.call_once(|| drop(std::thread::Builder::new().spawn(vocabulary)));
}

fn vocabulary() -> &'static CoreBpe {
    tiktoken::get_encoding(TOKENIZER).expect("the vocabulary is compiled in")
}
