//! Secrets that are known by what stands before them: a key's name, or the rest of an address.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    compile,
    values::{Origin, Strength, is_name},
};

/// Only this much of a line is examined, since no secret is longer.
const MAX_BYTES: usize = 2000;
/// The words that mark a `key` as secret when they come before it, as in `api_key`.
const KEY_KINDS: [&str; 16] = [
    "api",
    "access",
    "secret",
    "private",
    "auth",
    "signing",
    "encryption",
    "master",
    "account",
    "license",
    "app",
    "client",
    "service",
    "admin",
    "subscription",
    "jwt",
];

/// Matches the end of a key's name, and everything from there to its value.
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let name = "pass(?:word|wd|phrase)?|pwd|secret|token|key(?:_base)?|auth(?:orization)?|credentials?|dockerconfigjson";
    let separators = [
        // With a type, as in `KEY: &str = `.
        r#"["'\]]*(?:: ?[\w&' ]{1,14})?[ \t]*(?:=>|:=|=)[ \t]*"#,
        // In YAML the value may be on the next line.
        r#"["']?[ \t]*:[ \t]*(?:[>|]-?\r?\n[-+ ]?[ \t]+)?"#,
        // As the default for a variable.
        r#"["'\])]* (?:\|\||\?\?) "#,
        // As in `define('DB_PASSWORD', '…')`, and in XML.
        r#"["'], ?["']"#,
        r#"" +value="#,
        ">",
        // As Kubernetes sets a variable.
        r#"["']?\r?\n[-+ ]?[ \t]+value: +"#,
    ];
    compile(&format!("(?i)(?:{name})(?:{})", separators.join("|")))
});

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let password = r#"([^\s"'`<>\\@]{1,200}(?:@[^\s"'`<>\\@/]{1,40})?)"#;
    let forms = [
        r"://[\w.%+@-]*:§@[\w.\[-]",
        r"jdbc:oracle:\w+:\w+/§@",
        r#":([^\s"'`<>\\:]{6,80})@(?:tcp|unix)\("#,
        // In SQL, on a command line and in a Dockerfile.
        r"(?:PASSWORD|IDENTIFIED BY|ith password|dentified by) '([^\s']{1,200})'",
        r#"(?:--password |--requirepass |sshpass -p ?|curl(?: -\w+)* (?:-u|--user) ["']?\w+:)["']?([^\s"'`]{1,200})"#,
        r#"ENV \w*(?:PASSWORD|SECRET|TOKEN|_KEY) +["']?([^\s"']{1,200})"#,
    ];
    compile(&forms.join("|").replace('§', password))
});

pub(super) fn values(text: &str, origin: Origin) -> impl Iterator<Item = Range<usize>> {
    KEY.find_iter(text.as_bytes()).filter_map(move |found| value_after(text, found.range(), origin))
}

pub(super) fn passwords_in_addresses(
    text: &str,
    origin: Origin,
) -> impl Iterator<Item = Range<usize>> {
    ADDRESS.captures_iter(text.as_bytes()).filter_map(move |found| {
        let range = found.iter().skip(1).flatten().next()?.range();
        let password = text.get(range.clone())?;
        let user = &text[found.get_match().start()..range.start];
        let host = crate::truncate(&text[range.end..], 60).split(['/', ':', ' ', '\n']).next()?;
        // In `http://host:8080/@name`, what looks like a password is a port and a path.
        let is_path =
            password.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['/', '?', '#']);
        let is_example = ["://user:", "://username:"].contains(&user)
            && password.to_lowercase().starts_with("pass")
            || ["@localhost", "@127.", "example"].iter().any(|it| host.contains(it))
                && is_name(password)
            || is_name_of_secret(password);
        let min_strength = match origin {
            Origin::Sample => Strength::Random,
            _ if origin == Origin::Config
                || password.len() >= 12 && password != password.to_lowercase() =>
            {
                Strength::Weak
            }
            _ => Strength::Chosen,
        };
        (!is_path && !is_example && Strength::of(password) >= min_strength).then_some(range)
    })
}

fn value_after(text: &str, key: Range<usize>, origin: Origin) -> Option<Range<usize>> {
    let before = &text[text.ceil_char_boundary(key.start.saturating_sub(200))..key.start];
    let rest = &text[key.end..];
    let before = before.rsplit('\n').next()?;
    let prefix = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let (word, separator) = text[key.clone()]
        .split_at(text[key.clone()].find(|c: char| !c.is_ascii_alphabetic() && c != '_')?);
    let is_password = names_a_password(&before[prefix.len()..], word)?;
    let line = crate::truncate(rest, MAX_BYTES).lines().next()?;
    let (start, value, is_bare) = match line.find(['"', '\'', '`']) {
        _ if separator.contains(',') && word != word.to_uppercase() => return None,
        _ if separator.contains(',') => (0, line.split(['"', '\'']).next()?, false),
        _ if separator == ">" && !prefix.ends_with('<') => return None,
        _ if separator == ">" => (0, line.split_once("</")?.0, false),
        Some(at) if at == 0 || matches!(&line[..at], "b" | "r" | "u" | "@") => {
            (at + 1, line[at + 1..].split_once(&line[at..=at])?.0, false)
        }
        _ => (0, bare_value(prefix, separator, line, origin)?, true),
    };
    let scheme =
        ["Bearer ", "Basic ", "Token ", "base64:"].iter().find(|it| value.starts_with(**it));
    let (start, value) = scheme.map_or((start, value), |it| (start + it.len(), &value[it.len()..]));
    let could_be_code = is_bare
        && origin != Origin::Config
        && (separator.contains(' ') || word.ends_with(char::is_lowercase));
    let min_strength = match origin {
        // Tests make up their passwords and tokens, but people paste real keys into them.
        Origin::Sample
            if word.eq_ignore_ascii_case("key") && is_for_a_service(&before[prefix.len()..]) =>
        {
            Strength::Random
        }
        Origin::Sample => return None,
        _ if !is_password && (is_name(value) || value.len() < 12) => return None,
        _ if could_be_code && is_name(value) && value.contains(['.', '_', ':']) => return None,
        Origin::Config if is_password && !is_name_of_secret(value) => Strength::Weak,
        _ if is_password && is_name_of_secret(value) => return None,
        _ if is_password && value.len() >= 16 && value.matches('-').count() >= 2 => Strength::Weak,
        _ => Strength::Chosen,
    };
    (Strength::of(value) >= min_strength).then(|| key.end + start..key.end + start + value.len())
}

/// Classifies a name that is `start` followed by `word`. Returns `Some(true)` for a password,
/// `Some(false)` for a token or a key (many of which are not secret), and `None` for any other
/// name.
fn names_a_password(start: &str, word: &str) -> Option<bool> {
    let kind = start.trim_end_matches(['_', '-', '.']).to_ascii_lowercase();
    let starts_a_word =
        kind.len() < start.len() || start.is_empty() || word.starts_with(char::is_uppercase);
    match word.to_ascii_lowercase().as_str() {
        "key" | "key_base" => {
            let is_variable = word == "KEY"
                && start.ends_with('_')
                && !kind.contains("pub")
                && !kind.ends_with("gpg");
            (is_variable || KEY_KINDS.iter().any(|it| kind.ends_with(it)))
                .then(|| kind.ends_with("secret"))
        }
        "pass" | "pwd" => {
            (starts_a_word && (word != "PWD" || start.ends_with('_'))).then_some(true)
        }
        "auth" => starts_a_word.then_some(false),
        "token"
            if ["authenticity", "csrf", "xsrf", "page", "next", "continuation"]
                .iter()
                .any(|it| kind.ends_with(it)) =>
        {
            None
        }
        "token" | "authorization" | "credential" | "credentials" | "dockerconfigjson" => {
            Some(false)
        }
        _ => Some(!["existing", "has", "is", "use", "show"].contains(&&*kind)),
    }
}

fn is_for_a_service(start: &str) -> bool {
    let kind = start.trim_end_matches(['_', '-']).to_ascii_lowercase();
    kind.ends_with("api") || kind.ends_with("access")
}

/// Whether the value only says where a secret is, as `db-password` and `GITHUB_TOKEN` do.
fn is_name_of_secret(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let has_word =
        ["password", "secret", "token", "credential"].iter().any(|it| lower.contains(it));
    let is_constant = value.contains('_') && value == value.to_uppercase();
    is_name(value)
        && (is_constant
            || has_word
                && (value.contains(['.', '/']) || !value.contains(|c: char| c.is_ascii_digit())))
}

/// Finds a value without quotes: in a connection string, or as the rest of a line in a config or a
/// script.
fn bare_value<'a>(prefix: &str, separator: &str, line: &'a str, origin: Origin) -> Option<&'a str> {
    let is_setting = |it: &str| ["host=", "dbname=", "user="].iter().any(|name| it.contains(name));
    let in_connection = prefix.ends_with([';', '&', '?'])
        || prefix.ends_with(' ') && !prefix.ends_with(", ") && is_setting(prefix);
    let after_scheme = ["Bearer ", "Basic ", "Token "].iter().find(|it| line.starts_with(**it));
    let end_at = |start: usize, ends: &str| {
        let length = line[start..].find(|c: char| c.is_whitespace() || ends.contains(c));
        &line[..length.map_or(line.len(), |it| start + it)]
    };
    if let Some(scheme) = after_scheme {
        return Some(end_at(scheme.len(), "\"'`\\"));
    } else if separator == "=" && prefix.ends_with(['"', '\'']) && origin != Origin::Code {
        return Some(end_at(0, "\"';&"));
    } else if separator == "=" && in_connection {
        return Some(end_at(0, if prefix.ends_with(';') { ";\"'`<\\" } else { ";&\"'`<\\" }));
    }
    let value = end_at(0, "");
    let after = line[value.len()..].trim_start();
    let is_variable = separator == "=" && (prefix.is_empty() || prefix.ends_with([' ', '\t', '+']));
    let ends_line = after.is_empty()
        || after.starts_with('#')
        || is_variable && !after.starts_with(['=', '+', '*', '(']);
    let is_expression = value.ends_with([',', ';', ')', '(', '[', ']', '{', '}', ':', '>'])
        || value.contains(['"', '\'', '(']);
    (origin != Origin::Code && ends_line && !is_expression).then_some(value)
}
