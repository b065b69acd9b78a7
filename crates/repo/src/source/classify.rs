//! Which files are noise or secrets, by name and by content.

use std::{path::Path, sync::LazyLock};

use regex::bytes::Regex;

use super::decode::decode_text;
use crate::{RepoPath, SkipReason, secrets, truncate};

const LOCK_FILES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum go.work.sum \
    packages.lock.json package.resolved .terraform.lock.hcl pylock.toml";
const LOCK_ENDINGS: &str = ".lock .lockb .lockfile";
const MINIFIED_ENDINGS: &str = ".min.js .min.mjs .min.cjs .min.css -min.js";
const GENERATED_ENDINGS: &str = ".js.map .mjs.map .cjs.map .css.map .ts.map .pb.go .pb.gw.go \
    .pb.cc .pb.h _pb2.py _pb2.pyi _pb2_grpc.py .g.dart .freezed.dart .g.cs .designer.cs \
    .tsbuildinfo .egg-info/sources.txt";
const SECRET_FILES: &str = ".envrc .netrc _netrc .pgpass pgpass.conf .pg_service.conf .my.cnf .mylogin.cnf .pypirc \
    .npmrc .htpasswd .git-credentials .dockercfg .dockerconfigjson id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk \
    id_ed25519_sk master.key .dev.vars .secret .secrets .s3cfg .boto .vault-token .vault_pass .vault_pass.txt \
    .vault-password .terraformrc terraform.rc credentials.tfrc.json kubeconfig .sentryclirc .databrickscfg rclone.conf \
    key.properties keystore.properties local.settings.json application_default_credentials.json .bash_history \
    .zsh_history .psql_history .mysql_history";
const SECRET_ENDINGS: &str = ".p12 .pfx .p8 .jks .keystore .ppk .kdbx .keytab .ovpn .kubeconfig .publishsettings \
    .tfstate .tfstate.backup .tfvars .tfvars.json .pkrvars.hcl _accesskeys.csv";
/// A file called `secrets` or `credentials` holds secrets if it has one of these extensions. With
/// any other, it is code.
const DATA_EXTENSIONS: [&str; 8] =
    ["json", "yml", "yaml", "toml", "ini", "properties", "csv", "txt"];
/// How the names of Google's downloaded JSON keys start.
const DOWNLOADED_KEYS: [&str; 4] =
    ["client_secret", "service-account", "service_account", "serviceaccountkey"];
/// Secret files that are known by their folder, since their names are ordinary.
const SECRET_PATHS: [&str; 8] = [
    ".aws/credentials",
    ".kube/config",
    ".docker/config.json",
    ".cargo/credentials.toml",
    ".cargo/credentials",
    ".gem/credentials",
    ".config/gh/hosts.yml",
    ".composer/auth.json",
];
/// A file with one of these extensions may hold a private key, or only a certificate.
const KEY_EXTENSIONS: [&str; 2] = ["pem", "key"];
/// What follows `.env.` in files that are made to be shared, or that are source code.
const SHARED_ENV_ENDINGS: &str = "example sample template dist defaults schema md js ts py";
const BINARY_EXTENSIONS: &str = "png jpg jpeg gif ico webp bmp tiff avif mp3 mp4 mov wav ogg \
    woff woff2 ttf otf eot zip gz tgz bz2 xz zst 7z jar whl pdf exe dll dylib pyc wasm";

const PACKAGE_OPENINGS: [&str; 7] = [
    "<file_map>\n",
    "<git_diff>\n",
    "# File map\n```",
    "# File map\nNote: ",
    "# Git diff\n```",
    r#"{"text":"<file_map>"#,
    r#"{"text":"<git_diff>"#,
];

const HEADER_BYTES: usize = 2000;
const HEADER_LINES: usize = 25;
const LONG_LINE_BYTES: usize = 1000;

/// Why a file of this name is left out, whatever it holds.
pub fn reason_from_name(path: &RepoPath) -> Option<SkipReason> {
    static LISTS: LazyLock<[Vec<&str>; 5]> = LazyLock::new(|| {
        [LOCK_FILES, LOCK_ENDINGS, MINIFIED_ENDINGS, GENERATED_ENDINGS, BINARY_EXTENSIONS]
            .map(|list| list.split_whitespace().collect())
    });
    let [locks, lock_ends, minified, generated, binary] = &*LISTS;
    let whole = path.as_str().to_ascii_lowercase();
    let name = &whole[whole.len() - path.name().len()..];
    let extension = &whole[whole.len() - path.extension().len()..];
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| whole.ends_with(ending));
    if is_secret_name(name) || ends_in(&SECRET_PATHS) {
        Some(SkipReason::Secret)
    } else if binary.contains(&extension) {
        Some(SkipReason::Binary)
    } else if locks.contains(&name) || ends_in(lock_ends) {
        Some(SkipReason::Lockfile)
    } else if ends_in(minified) {
        Some(SkipReason::Minified)
    } else {
        ends_in(generated).then_some(SkipReason::Generated)
    }
}

/// `name` is in lower case.
fn is_secret_name(name: &str) -> bool {
    static LISTS: LazyLock<[Vec<&str>; 3]> = LazyLock::new(|| {
        [SECRET_FILES, SECRET_ENDINGS, SHARED_ENV_ENDINGS]
            .map(|list| list.split_whitespace().collect())
    });
    let [names, endings, shared] = &*LISTS;
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_store = || stem.split('.').any(|it| it == "secrets" || it == "credentials");
    let is_secret = extension == "env"
        || name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_']))
        || names.contains(&name)
        || endings.iter().any(|it| name.ends_with(it))
        || DATA_EXTENSIONS.contains(&extension) && is_store()
        || extension == "json" && DOWNLOADED_KEYS.iter().any(|it| stem.starts_with(it));
    is_secret && !name.split(['.', '-', '_']).any(|part| shared.contains(&part))
}

/// Whether the path suggests that the file holds credentials. [`is_secret_file`] also checks the
/// content.
pub fn may_hold_credentials(native: &Path) -> bool {
    has_secret_path(native)
        || native.extension().is_some_and(|it| KEY_EXTENSIONS.iter().any(|own| it == *own))
}

pub fn is_secret_file(native: &Path) -> bool {
    let is_small = || native.metadata().is_ok_and(|it| it.is_file() && it.len() < 1 << 20);
    has_secret_path(native)
        || is_small()
            && std::fs::read(native)
                .is_ok_and(|bytes| secrets::holds_private_key(&decode_text(bytes)))
}

fn has_secret_path(native: &Path) -> bool {
    let name = native.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    is_secret_name(&name)
        || SECRET_PATHS.iter().any(|it| it.ends_with(&name) && native.ends_with(it))
}

/// Checks the absolute path, since the folder that marks a file as secret may be the root itself.
pub(crate) fn is_in_secret_location(native: &Path) -> bool {
    SECRET_PATHS.iter().any(|path| native.ends_with(path))
}

/// Whether Cairn wrote this text as a package.
fn is_package(text: &str) -> bool {
    PACKAGE_OPENINGS.iter().any(|opening| text.starts_with(opening))
}

pub(crate) fn reason_from_text(text: &str) -> Option<SkipReason> {
    // A package that was saved in the repository must not end up inside the next one.
    if is_package(text) || has_generated_header(text) {
        Some(SkipReason::Generated)
    } else {
        is_minified(text).then_some(SkipReason::Minified)
    }
}

pub(crate) fn is_key_file(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with("PuTTY-User-Key-File-")
        || (text.starts_with("-----BEGIN ") || text.starts_with("Bag Attributes"))
            && secrets::holds_private_key(text)
}

/// Looks only at the comments that open the file: a generator's own source has the same words
/// further down, and scaffolding that says "generated" but not "do not edit" is the user's code.
fn has_generated_header(text: &str) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let made = r"(auto\w*|machine)[- ]?generated|generated (by|from|with|using|auto\w*|file|code|header)|(file|code) (is |was |has been )?generated";
        let keep_off = r"(do not|don't|never) (\w+ )?(edit|modify)( *([^\w ]|$)| (this|it|by hand|manually|directly|below))|(changes|edits|modifications)\b.{0,60}be (lost|overwritten)";
        let tagged = r"[ #/*]@generated\b|<auto-?generated";
        let pattern = format!(r"(?is-u){tagged}|({made}).*({keep_off})|({keep_off}).*({made})");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    const COMMENT_OPENERS: [&str; 10] =
        ["#", "//", "/*", "*", "--", "<!", "<?", ";", "%", "\"\"\""];
    let head = truncate(text, HEADER_BYTES);
    let is_comment = |line: &&str| {
        let line = line.trim_start();
        line.is_empty() || COMMENT_OPENERS.iter().any(|opener| line.starts_with(opener))
    };
    let comments = head.split_inclusive('\n').take(HEADER_LINES).take_while(is_comment);
    let header = &head[..comments.map(str::len).sum()];
    (header.contains("enerated") || header.contains("ENERATED")) && MARK.is_match(header.as_bytes())
}

/// Whether the text is mostly very long lines with few spaces. Unwrapped prose has long lines too,
/// but many spaces.
fn is_minified(text: &str) -> bool {
    let bytes = text.as_bytes();
    if bytes.len() < 2 * LONG_LINE_BYTES {
        return false;
    }
    let lines = memchr::memchr_iter(b'\n', bytes).count() + 1;
    if bytes.len() / lines < 200 {
        return false;
    }
    let long: usize = text.lines().map(str::len).filter(|length| *length > LONG_LINE_BYTES).sum();
    let wordy = bytes.iter().filter(|byte| **byte == b' ' || !byte.is_ascii()).count();
    long * 2 > bytes.len() && wordy * 10 < bytes.len()
}
