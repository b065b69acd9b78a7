//! Keeps credentials out of a command's environment, and out of the settings that it reads.

use std::{borrow::Cow, sync::LazyLock};

use cairn_repo::redact;
use regex::Regex;

use crate::Variables;

/// These mark a name as a secret's when they are a whole word of it, between underscores.
const SECRET_WORDS: &str = "AUTH AUTHORIZATION BEARER COOKIE CREDS DSN JWT KEY KEYS NETRC PASS PAT PW PWD SALT \
    SESSION WEBHOOK";
/// These mark a name as a secret's anywhere in it, as in `PGPASSWORD`.
const SECRET_PARTS: &str = "TOKEN SECRET PASSWORD PASSWD PASSPHRASE APIKEY ACCESSKEY PRIVATEKEY LICENSEKEY \
    CREDENTIAL CONNECTION_STRING CONNECTIONSTRING DATABASE_URL DATABASE_URI";
const HARMLESS: [&str; 5] =
    ["PWD", "CAIRN_SESSION", "TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_", "XDG_SESSION_"];
/// Without its private index, a package manager would take a package of the same name from the
/// public one. So variables with these words lose only their credentials.
const SOURCES: [&str; 5] = ["INDEX", "REGISTRY", "GOPROXY", "MIRROR", "FIND_LINKS"];

/// Removes the variables that look like secrets and are not `allowed`, and returns their names.
pub(crate) fn withhold_secrets(variables: &mut Variables, allowed: &[String]) -> Vec<String> {
    let mut withheld = Vec::new();
    variables.retain(|name, value| {
        let upper = name.to_uppercase();
        if allowed.contains(name) || HARMLESS.iter().any(|it| name.starts_with(it)) {
            return true;
        } else if SOURCES.iter().any(|it| upper.contains(it)) {
            *value = without_logins(value).into_owned();
        }
        let has_login = without_logins(value) != *value;
        let is_secret = names_a_secret(&upper) && !is_switch(&upper, value)
            || has_login
            || !redact(value).1.is_empty();
        if is_secret {
            withheld.push(name.clone());
        }
        !is_secret
    });
    // Git refuses a numbered setting that has no value.
    for name in withheld.iter().filter(|it| it.starts_with("GIT_CONFIG_VALUE_")) {
        variables.insert(name.clone(), String::new());
    }
    withheld
}

/// Addresses lose their logins, and other lines that hold a credential are left out.
pub(crate) fn without_credentials(settings: &str) -> String {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| crate::pattern(r#"^[^=]*?([\w.-]+)["']?\s*(?:=|: |>[^<\s]|[ \t]"\w)"#));
    let is_secret = |line: &str| {
        let key = KEY.captures(line).map(|it| it[1].to_uppercase());
        key.is_some_and(|it| {
            names_a_secret(&it) || it.ends_with("EXTRAHEADER") || it.ends_with("AUTHIDENT")
        }) || !redact(line).1.is_empty()
    };
    let lines = settings.split_inclusive('\n').map(without_logins);
    lines.filter(|it| !is_secret(it)).collect()
}

/// Whether the value is a flag or a small number, as in `MAX_TOKENS=100` or `AUTH_ENABLED=true`.
fn is_switch(upper: &str, value: &str) -> bool {
    let is_word = ["", "true", "false", "yes", "no", "on", "off"]
        .iter()
        .any(|it| value.eq_ignore_ascii_case(it));
    let is_password = ["PASS", "PASSWORD", "PWD"].iter().any(|it| upper.ends_with(it));
    is_word || !is_password && value.len() <= 6 && value.bytes().all(|it| it.is_ascii_digit())
}

fn names_a_secret(upper: &str) -> bool {
    let mut words = upper.split(['_', '-', '.']);
    words.any(|word| SECRET_WORDS.split(' ').any(|it| it == word))
        || SECRET_PARTS.split(' ').any(|it| upper.contains(it))
}

/// Removes `user:password@` from URLs. In an HTTP URL a lone `user@` goes too, as it may be a token.
fn without_logins(text: &str) -> Cow<'_, str> {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| crate::pattern(r#"(https?://)[^\s/@"']+@|(://)[^\s/@:"']*:[^\s@"']+@"#));
    LOGIN.replace_all(text, "$1$2")
}
