//! Secrets that are known by what stands before them: a key's name, or the rest of an address.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    compile,
    values::{Origin, Strength, is_name},
};

/// No secret is longer, and a line may be.
const MAX_BYTES: usize = 2000;
/// What may stand before `key` in the name of one that is secret.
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

/// The end of a key's name, and all from there to its value.
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let name = "pass(?:word|wd|phrase)?|pwd|secret|token|key(?:_base)?|auth(?:orization)?|credentials?|dockerconfigjson";
    let ways = [
        // With a type, as in `KEY: &str = `.
        r#"["'\]]*(?:: ?[\w&' ]{1,14})?[ \t]*(?:=>|:=|=)[ \t]*"#,
        // In YAML it may be on the next line.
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
    compile(&format!("(?i)(?:{name})(?:{})", ways.join("|")))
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
        let place = found.iter().skip(1).flatten().next()?.range();
        let (password, user) =
            (text.get(place.clone())?, &text[found.get_match().start()..place.start]);
        let host = crate::truncate(&text[place.end..], 60).split(['/', ':', ' ', '\n']).next()?;
        // In `http://host:8080/@name` it is a port and a path.
        let is_path =
            password.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['/', '?', '#']);
        let is_example = ["://user:", "://username:"].contains(&user)
            && password.to_lowercase().starts_with("pass")
            || ["@localhost", "@127.", "example"].iter().any(|it| host.contains(it))
                && is_name(password)
            || is_name_of_secret(password);
        let least = match origin {
            Origin::Sample => Strength::Random,
            _ if origin == Origin::Config
                || password.len() >= 12 && password != password.to_lowercase() =>
            {
                Strength::Weak
            }
            _ => Strength::Chosen,
        };
        (!is_path && !is_example && Strength::of(password) >= least).then_some(place)
    })
}

fn value_after(text: &str, key: Range<usize>, origin: Origin) -> Option<Range<usize>> {
    let (before, rest) = (
        &text[text.ceil_char_boundary(key.start.saturating_sub(200))..key.start],
        &text[key.end..],
    );
    let before = before.rsplit('\n').next()?;
    let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let (word, way) = text[key.clone()]
        .split_at(text[key.clone()].find(|c: char| !c.is_ascii_alphabetic() && c != '_')?);
    let is_password = names_a_password(&before[lead.len()..], word)?;
    let line = crate::truncate(rest, MAX_BYTES).lines().next()?;
    let (start, value, is_bare) = match line.find(['"', '\'', '`']) {
        _ if way.contains(',') && word != word.to_uppercase() => return None,
        _ if way.contains(',') => (0, line.split(['"', '\'']).next()?, false),
        _ if way == ">" => (0, line.split_once("</").filter(|_| lead.ends_with('<'))?.0, false),
        Some(at) if at == 0 || matches!(&line[..at], "b" | "r" | "u" | "@") => {
            (at + 1, line[at + 1..].split_once(&line[at..=at])?.0, false)
        }
        _ => (0, bare_value(lead, way, line, origin)?, true),
    };
    let scheme =
        ["Bearer ", "Basic ", "Token ", "base64:"].iter().find(|it| value.starts_with(**it));
    let (start, value) = scheme.map_or((start, value), |it| (start + it.len(), &value[it.len()..]));
    let could_be_code = is_bare
        && origin != Origin::Config
        && (way.contains(' ') || word.ends_with(char::is_lowercase));
    let least = match origin {
        // Tests make up their passwords and tokens, but people paste real keys into them.
        Origin::Sample
            if word.eq_ignore_ascii_case("key") && is_for_a_service(&before[lead.len()..]) =>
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
    (Strength::of(value) >= least).then(|| key.end + start..key.end + start + value.len())
}

/// `word` ends the name, and `start` is the rest of it. `Some(false)` for a token or a key, of which
/// there are many that are no secret, and `None` if the name is not a secret's.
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

/// Such as `db-password` or `GITHUB_TOKEN`, which say where a secret is.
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

/// One with no quotes: in a connection string, or the rest of a config's or a script's line.
fn bare_value<'a>(lead: &str, way: &str, line: &'a str, origin: Origin) -> Option<&'a str> {
    let is_setting = |it: &str| ["host=", "dbname=", "user="].iter().any(|name| it.contains(name));
    let in_connection = lead.ends_with([';', '&', '?'])
        || lead.ends_with(' ') && !lead.ends_with(", ") && is_setting(lead);
    let after_scheme = ["Bearer ", "Basic ", "Token "].iter().find(|it| line.starts_with(**it));
    let end_at = |start: usize, ends: &str| {
        let length = line[start..].find(|c: char| c.is_whitespace() || ends.contains(c));
        &line[..length.map_or(line.len(), |it| start + it)]
    };
    if let Some(scheme) = after_scheme {
        return Some(end_at(scheme.len(), "\"'`\\"));
    } else if way == "=" && lead.ends_with(['"', '\'']) && origin != Origin::Code {
        return Some(end_at(0, "\"';&"));
    } else if way == "=" && in_connection {
        return Some(end_at(0, if lead.ends_with(';') { ";\"'`<\\" } else { ";&\"'`<\\" }));
    }
    let value = end_at(0, "");
    let after = line[value.len()..].trim_start();
    let is_variable = way == "=" && (lead.is_empty() || lead.ends_with([' ', '\t', '+']));
    let ends_line = after.is_empty()
        || after.starts_with('#')
        || is_variable && !after.starts_with(['=', '+', '*', '(']);
    let is_expression = value.ends_with([',', ';', ')', '(', '[', ']', '{', '}', ':', '>'])
        || value.contains(['"', '\'', '(']);
    (origin != Origin::Code && ends_line && !is_expression).then_some(value)
}
