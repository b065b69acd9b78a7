//! A repository's address, as people copy or type it.

use crate::{Error, Result};

const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

#[derive(Debug, PartialEq)]
pub struct RemoteAddress {
    pub(super) url: String,
    /// A branch, a tag or a commit. In a link to a forge's page, a path may follow it.
    pub(super) reference: Option<String>,
    pub(super) is_page: bool,
}

impl RemoteAddress {
    /// Whether `text` has the form `SCHEME://…` or `USER@HOST:PATH`.
    pub fn is_url(text: &str) -> bool {
        let is_like_scp = |(user_and_host, path): (&str, &str)| {
            let starts_with_line =
                path.starts_with(|c: char| c.is_ascii_digit()) && !path.contains('/');
            user_and_host.find('@').is_some_and(|at| at > 0)
                && !user_and_host.contains('/')
                && !starts_with_line
        };
        match text.split_once("://") {
            Some((scheme, _)) => SCHEMES.contains(&scheme),
            None => text.split_once(':').is_some_and(is_like_scp),
        }
    }

    /// Whether `text` is a URL that cannot be the link to an issue or another page.
    pub fn is_git_url(text: &str) -> bool {
        Self::is_url(text)
            && !text.contains(char::is_whitespace)
            && (!text.starts_with("http") || split_reference(text).0.ends_with(".git"))
    }

    /// Takes `URL`, `URL#REF`, `URL@REF`, a forge's `URL/tree/REF/FOLDER`, or GitHub's `OWNER/NAME`.
    pub fn parse(text: &str, reference: Option<&str>) -> Result<Self> {
        let (url, fragment) = split_reference(text.trim());
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let url = match url.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => {
                format!("https://github.com/{url}")
            }
            _ if Self::is_url(url) && !url.starts_with('-') => url.trim_end_matches('/').to_owned(),
            _ => {
                return Err(Error::BadRemote(
                    "give a URL that starts with https://, ssh://, git://, file:// or USER@HOST:, or GitHub's OWNER/NAME",
                ));
            }
        };
        let (url, page) = split_page(&url);
        if reference
            .zip(fragment.filter(|_| page.is_none()))
            .is_some_and(|(one, other)| one != other)
        {
            return Err(Error::BadRemote("it has two refs; give one after # or with --ref"));
        }
        let chosen = reference.or(fragment.filter(|_| page.is_none())).filter(|it| !it.is_empty());
        let reference = chosen.or(page);
        if reference.is_some_and(|it| {
            it.starts_with(['-', '+'])
                || it.contains([':', '*', '^', '~', ' '])
                || it.contains("..")
        }) {
            return Err(Error::BadRemote("the ref must be a branch, a tag or a commit's whole id"));
        }
        let is_page = chosen.is_none() && page.is_some();
        Ok(Self { url: url.to_owned(), reference: reference.map(str::to_owned), is_page })
    }

    /// The URL without any user and password, which may be a token.
    pub fn public_url(&self) -> String {
        match self.credentials() {
            Some(credentials) => self.url.replacen(&format!("{credentials}@"), "", 1),
            None => self.url.clone(),
        }
    }

    pub(super) fn credentials(&self) -> Option<&str> {
        let authority = self.url.strip_prefix("http")?.split_once("://")?.1.split('/').next()?;
        Some(authority.rsplit_once('@')?.0).filter(|it| !it.is_empty())
    }

    /// The repository's name, fit for a folder.
    pub(super) fn name(&self) -> String {
        let last =
            self.url.trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':', '@']).next();
        let name =
            last.unwrap_or_default().chars().filter(|c| c.is_alphanumeric() || "-_.".contains(*c));
        let name: String = name.skip_while(|c| *c == '.').take(60).collect();
        if name.is_empty() { "repository".to_owned() } else { name }
    }
}

/// Splits off a ref after `#`, as npm takes it, or after `@`, as pip and Go do.
fn split_reference(text: &str) -> (&str, Option<&str>) {
    if let Some((url, reference)) = text.split_once('#') {
        return (url, Some(reference));
    }
    // A folder's name may have an `@`, as may a branch or a path in the link to a page.
    if text.starts_with("file:") || split_page(text).1.is_some() {
        return (text, None);
    }
    let path = match text.split_once("://") {
        Some((_, rest)) => rest.find('/').map(|at| text.len() - rest.len() + at),
        None => text.find([':', '/']),
    };
    let Some(path) = path else { return (text, None) };
    // An `@` before the path follows a user's name, and one after a separator starts a folder's.
    match text.match_indices('@').find(|(at, _)| *at > path && !text[..*at].ends_with(['/', ':'])) {
        Some((at, _)) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}

/// Splits the link to a page of GitHub or GitLab into the repository and what follows `tree`.
fn split_page(url: &str) -> (&str, Option<&str>) {
    if !url.starts_with("http") {
        return (url, None);
    }
    let url = url.split('?').next().unwrap_or(url);
    // An owner or a repository may be called `tree` too.
    let after_name = url.match_indices('/').nth(4).map_or(url.len(), |(at, _)| at);
    for marker in ["/-/tree/", "/-/commit/", "/tree/", "/commit/"] {
        if let Some((rest, page)) = url[after_name..].split_once(marker) {
            return (&url[..after_name + rest.len()], Some(page));
        }
    }
    (url, None)
}
