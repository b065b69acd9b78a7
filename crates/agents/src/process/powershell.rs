//! Lets Windows PowerShell 5.1, which is the one that Windows comes with, run commands with `&&`.

/// Replaces each `&&` outside quotes and comments with a statement that ends a failed script.
pub fn for_powershell(script: &str) -> String {
    let mut translated = String::new();
    let mut rest = script.chars().peekable();
    // The character that ends the quotation or the comment that is open.
    let mut closer = None;
    while let Some(next) = rest.next() {
        if next == '&' && closer.is_none() && rest.next_if_eq(&'&').is_some() {
            translated += "; if (-not $?) { exit 1 };";
            continue;
        }
        let starts_word = translated.chars().next_back().is_none_or(char::is_whitespace);
        translated.push(next);
        match (closer, next) {
            (None | Some('"'), '`') => translated.extend(rest.next()),
            (None, '"' | '\'') => closer = Some(next),
            (None, '#') if starts_word => closer = Some('\n'),
            _ if closer == Some(next) => closer = None,
            _ => {}
        }
    }
    translated
}
