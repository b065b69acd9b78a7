//! Sets or removes some keys in a config file, and keeps all else in it.

use std::path::Path;

use cairn_repo::{Content, Step, apply_steps, real_path};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::{
    comments::{comments_of, updated_list},
    file,
};
use crate::{Error, Result, arguments::plain};

#[derive(Default)]
pub struct Changes(Vec<(Vec<String>, Option<Value>)>);

impl Changes {
    pub fn set(&mut self, keys: &[&str], value: impl Into<Value>) {
        self.0.push((keys.iter().map(|key| (*key).to_owned()).collect(), Some(value.into())));
    }

    pub fn remove(&mut self, keys: &[&str]) {
        self.0.push((keys.iter().map(|key| (*key).to_owned()).collect(), None));
    }

    pub fn write(self, path: &Path) -> Result<()> {
        let bad = |problem: String| Error::BadConfig { path: path.to_owned(), problem };
        let real = real_path(path);
        let before = Content::at(&real)?;
        let mut text = file::read(&real)?.unwrap_or_default();
        for (keys, value) in self.0 {
            let mut document: DocumentMut =
                text.parse().map_err(|_| bad("it is not valid TOML".into()))?;
            let orphaned = set(document.as_table_mut(), &keys, value)
                .ok_or_else(|| bad(format!("cannot set {}", keys.join("."))))?;
            let changed = document.to_string();
            text = with_comments(&text, changed, &orphaned);
        }
        let had_crlf = matches!(&before, Content::File { bytes, .. } if bytes.contains(&b'\r'));
        let text = text.replace('\n', if had_crlf { "\r\n" } else { "\n" });
        file::parse(path, &text)?;
        let after = Content::File { bytes: text.into(), mode: None };
        Ok(apply_steps(&[Step::Replace { path: real, before, after }])?)
    }
}

/// Puts `comments` where `new` first differs from `old`, which is where their entry was.
fn with_comments(old: &str, mut new: String, comments: &str) -> String {
    let pairs = old.split_inclusive('\n').zip(new.split_inclusive('\n'));
    let same: usize = pairs.take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum();
    // Blank lines above an entry have gone with it, and those that are left are the next one's.
    let last = old[..same].trim_end().len();
    let place = old[last..same].find('\n').filter(|_| last > 0).map_or(0, |at| last + at + 1);
    let blank_lines = old[place..].split_inclusive('\n').take_while(|it| it.trim().is_empty());
    let gap: usize = blank_lines.map(str::len).sum();
    if !comments.is_empty() {
        new.insert_str(place, &format!("{}{comments}", &old[place..place + gap]));
    }
    new
}

/// A key that is there keeps its spelling and its comments. Returns the comments of a removed entry.
fn set(table: &mut dyn TableLike, keys: &[String], value: Option<Value>) -> Option<String> {
    let (wanted, rest) = keys.split_first()?;
    let written = table.iter().map(|(key, _)| key).find(|key| plain(key) == plain(wanted));
    let key = written.unwrap_or(wanted).to_owned();
    let comments =
        table.get_key_value(&key).map(|(key, item)| comments_of(key, item)).unwrap_or_default();
    match (table.get_mut(&key), rest, value) {
        (Some(Item::Value(old)), [], Some(mut value)) => {
            if let Some(list) =
                old.as_array().filter(|it| value.is_array() || it.to_string().contains('#'))
            {
                let wanted = value.as_array().cloned().unwrap_or_else(|| Array::from_iter([value]));
                value = updated_list(list, &wanted).into();
            }
            value.decor_mut().clone_from(old.decor());
            *old = value;
        }
        (_, [], Some(value)) => {
            table.insert(&key, value.into());
            return Some(comments);
        }
        (_, [], None) | (None, _, None) => {
            table.remove(&key);
            return Some(comments);
        }
        (Some(inner), _, value) => return set(inner.as_table_like_mut()?, rest, value),
        (None, _, value) => {
            let mut inner = Table::new();
            inner.set_implicit(true);
            set(&mut inner, rest, value)?;
            table.insert(&key, Item::Table(inner));
        }
    }
    Some(String::new())
}
