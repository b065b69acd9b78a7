//! Tells a value that is a secret from the names, templates and placeholders that stand in its place.

/// Where a text comes from. The same words are a password in a config, and an example in a test.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Config,
    Code,
    /// Tests, docs and examples.
    Sample,
    /// Any other text, such as a command's output.
    Unknown,
}

/// How much a value looks like a secret, from least to most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Strength {
    Placeholder,
    /// Letters alone, or too few of anything.
    Weak,
    /// The value was chosen to be hard to guess.
    Chosen,
    Random,
}

const CONFIG_EXTENSIONS: &str =
    "yml yaml toml ini cfg conf cnf config properties json jsonc json5 xml plist tf hcl service";
const PROSE_EXTENSIONS: &str = "md mdx rst txt adoc rdoc po pot snap";
const SCRIPT_EXTENSIONS: &str = "sh bash zsh ps1 bat mk";
/// The parts of a path that mark a file as a test, a doc or an example.
const SAMPLE_WORDS: &str = "test tests testing testdata spec specs fixture fixtures mock mocks example examples sample \
    samples doc docs guides locale locales i18n lang translations conftest e2e";
/// A file that is named after one of these languages holds labels, such as
/// `"password": "Kennwort"`.
const LANGUAGES: &str = "en de fr es it pt nl pl ru ja ko zh sv da fi tr cs";
/// A value with one of these in it asks to be replaced.
const PLACEHOLDER_PARTS: &str = "example changeme change-me change_me changethis changeit placeholder dummy redacted your \
    replace insert xxxx **** ... {{ ${ $( #{ %s %( <% {0 {} todo fake notreal";
/// Nobody relies on a value that is made of these words alone.
const PLAIN_WORDS: &str = "password passwd passw0rd pass pwd secret token key api access auth test testing admin root user \
    postgres mysql guest demo dev local default foo bar baz qux abcdef abc my some new old wrong invalid valid super top \
    the true false null none nil undefined string required optional write read inherit bearer basic";

impl Origin {
    pub(super) fn of(path: &str) -> Self {
        let lower = path.to_ascii_lowercase();
        let name = path.rsplit('/').next().unwrap_or(path);
        let extension = lower.rsplit('.').next().unwrap_or_default();
        let is_sample = lower.split(['/', '.', '_', '-']).any(|it| is_among(SAMPLE_WORDS, it))
            || ["Test.", "Tests.", "Spec."].iter().any(|it| name.contains(it));
        let is_translation =
            name.split(['.', '-', '_']).next().is_some_and(|it| is_among(LANGUAGES, it));
        if is_sample || is_translation {
            Self::Sample
        } else if is_among(CONFIG_EXTENSIONS, extension) || name.starts_with("Dockerfile") {
            Self::Config
        } else if is_among(PROSE_EXTENSIONS, extension)
            || is_among(SCRIPT_EXTENSIONS, extension)
            || !name.trim_start_matches('.').contains('.')
        {
            Self::Unknown
        } else {
            Self::Code
        }
    }
}

impl Strength {
    pub(super) fn of(value: &str) -> Self {
        let lower = value.to_ascii_lowercase();
        let bytes = value.as_bytes();
        let count = |class: fn(&u8) -> bool| bytes.iter().filter(|it| class(it)).count();
        let (letters, digits) = (count(u8::is_ascii_alphabetic), count(u8::is_ascii_digit));
        let marks = count(|it| b"!@#$%^&*+=?~".contains(it));
        let is_reference = value
            .starts_with(['$', '%', '{', '<', '[', '(', '@', '*', '!', '&', '\\', '^'])
            && (digits == 0
                || value.ends_with(['}', '>', ']', ')', '%', '@'])
                || value == value.to_uppercase()
                || value.starts_with('$'))
            || value.starts_with(['/', '.', '~']) && !is_random(value)
            || ["://", "ENC[", "ENC(", "arn:", "vault:", "env:"]
                .iter()
                .any(|it| value.contains(it));
        let is_placeholder = value.len() < 6
            || letters == 0
            || !value.is_ascii()
            || value.contains(' ')
            || is_reference
            || PLACEHOLDER_PARTS.split(' ').any(|it| lower.contains(it))
            || is_plain(&lower);
        if is_placeholder {
            Self::Placeholder
        } else if is_random(value) {
            Self::Random
        } else if value.len() >= 8 && digits + marks > 0 {
            Self::Chosen
        } else {
            Self::Weak
        }
    }
}

/// Whether the value reads as a name in code: `user.password2`, `X-Auth-Token`, `HMAC_SHA256_KEY`.
pub(super) fn is_name(value: &str) -> bool {
    let is_word = |part: &str| {
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        part.len() - letters.len() <= 3 && letters.bytes().all(|it| it.is_ascii_alphabetic())
    };
    value.split(['.', '_', '-', ':', '/', '#']).all(is_word) && !is_random(value)
}

/// Random text changes between digits, capitals and small letters far more often than words do.
fn is_random(value: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let classes: Vec<_> =
        value.as_bytes().iter().filter(|it| it.is_ascii_alphanumeric()).map(class).collect();
    // A capital before a small letter starts a word.
    let is_change =
        |it: &&[(bool, bool)]| it[0] != it[1] && (it[0], it[1]) != ((false, true), (false, false));
    let changes = classes.windows(2).filter(is_change).count();
    let has_digit = classes.iter().any(|it| it.0);
    classes.len() >= 16
        && changes * if has_digit { 4 } else { 3 }
            >= classes.len() - 1 - usize::from(!has_digit) * 3
}

/// Whether nothing is left without the plain words, and the digits that count up from one.
fn is_plain(lower: &str) -> bool {
    let mut rest = lower;
    loop {
        rest = rest.trim_start_matches(['-', '_', '.', '!', ':', '/']);
        let digits = rest.len() - rest.trim_start_matches(|c: char| c.is_ascii_digit()).len();
        let counts = digits == 1 || digits > 0 && "01234567890".contains(&rest[..digits]);
        let word = PLAIN_WORDS.split(' ').filter(|it| rest.starts_with(it)).map(str::len).max();
        match word.or(counts.then_some(digits)) {
            Some(length) => rest = &rest[length..],
            None => return rest.is_empty(),
        }
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}
