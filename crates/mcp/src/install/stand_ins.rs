//! Puts variables in place of the secrets in a server's entry, so that none is copied or shown.

use std::sync::LazyLock;

use cairn_operation::config::servers::is_secret_name;
use cairn_repo::redact;
use regex::{Captures, Regex};

static PASSWORD_IN_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(://[^/:@\s]*:)([^/\s]+)@").expect("the pattern is valid"));
/// `--token=VALUE`, `?key=VALUE` and `Authorization: Bearer VALUE`.
static NAMED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\w[\w-]*)(: *(?:Bearer|Basic) |: +|=(?:Bearer |Basic )?)([^&;\s]+)")
        .expect("the pattern is valid")
});

pub(super) struct StandIns<'a> {
    pub(super) server: &'a str,
    /// The variables that were made up, which the user has to set.
    pub(super) variables: Vec<String>,
}

impl StandIns<'_> {
    pub(super) fn in_command(&mut self, command: &[String]) -> Vec<String> {
        let mut option = None;
        let mut words = Vec::new();
        for word in command {
            words.push(match option.take() {
                Some(name) if !word.starts_with('-') => self.in_own_value(name, word),
                _ => self.in_text(word),
            });
            if word.starts_with('-') && !word.contains('=') {
                option = Some(word.trim_start_matches('-'));
            }
        }
        words
    }

    /// For the value of a header or an option, whose variable is named after the server too.
    pub(super) fn in_own_value(&mut self, name: &str, value: &str) -> String {
        self.in_value(name, &format!("{}_{name}", self.server), value)
    }

    pub(super) fn in_value(&mut self, name: &str, variable: &str, value: &str) -> String {
        if !holds_secret(name) || value.contains("${") {
            return self.in_text(value);
        }
        let scheme = ["Bearer ", "Basic "].into_iter().find(|it| value.starts_with(it));
        scheme.unwrap_or_default().to_owned() + &self.add(variable)
    }

    pub(super) fn in_text(&mut self, text: &str) -> String {
        let server = self.server;
        let text = PASSWORD_IN_URL.replace_all(text, |found: &Captures| {
            format!("{}{}@", &found[1], self.unless_variable("password", &found[2]))
        });
        let text = NAMED_VALUE.replace_all(&text, |found: &Captures| match &found[1] {
            name if holds_secret(name) => {
                format!("{name}{}{}", &found[2], self.unless_variable(name, &found[3]))
            }
            // The value may have more of them, as in `--url=https://host/?key=VALUE`.
            name => format!("{name}{}{}", &found[2], self.in_text(&found[3])),
        });
        if redact(&text).0 == text {
            text.into_owned()
        } else {
            self.add(&format!("{server}_secret"))
        }
    }

    fn unless_variable(&mut self, name: &str, value: &str) -> String {
        if value.contains("${") {
            return value.to_owned();
        }
        self.add(&format!("{}_{name}", self.server))
    }

    fn add(&mut self, name: &str) -> String {
        let mut variable = variable_name(name);
        if self.variables.contains(&variable) {
            variable += &format!("_{}", self.variables.len() + 1);
        }
        self.variables.push(variable.clone());
        format!("${{{variable}}}")
    }
}

/// `--key-file` only says where a secret is.
fn holds_secret(name: &str) -> bool {
    let lower = name.to_lowercase();
    is_secret_name(name) && !["file", "path", "dir", "url"].iter().any(|it| lower.ends_with(it))
}

pub(super) fn variable_name(text: &str) -> String {
    text.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
