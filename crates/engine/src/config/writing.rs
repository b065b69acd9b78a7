//! Sets or removes some keys in a config file, and keeps all else in it.

use std::path::Path;

use cairn_repo::{Content, Step, carry_out, real_path};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::file;
use crate::{Error, Result, arguments::plain};

#[derive(Default)]
pub(crate) struct Changes(Vec<(Vec<String>, Option<Value>)>);

impl Changes {
    pub(crate) fn set(&mut self, keys: &[&str], value: impl Into<Value>) {
        self.0.push((keys.iter().map(|key| (*key).to_owned()).collect(), Some(value.into())));
    }

    pub(crate) fn remove(&mut self, keys: &[&str]) {
        self.0.push((keys.iter().map(|key| (*key).to_owned()).collect(), None));
    }

    pub(crate) fn write(self, path: &Path) -> Result<()> {
        let bad = |problem: String| Error::BadConfig { path: path.to_owned(), problem };
        let real = real_path(path);
        let (before, text) = (Content::at(&real)?, file::read(&real)?.unwrap_or_default());
        let mut document: DocumentMut =
            text.parse().map_err(|_| bad("it is not valid TOML".into()))?;
        for (keys, value) in self.0 {
            set(document.as_table_mut(), &keys, value)
                .ok_or_else(|| bad(format!("cannot set {}", keys.join("."))))?;
        }
        let had_crlf = matches!(&before, Content::File { bytes, .. } if bytes.contains(&b'\r'));
        let text = document.to_string().replace('\n', if had_crlf { "\r\n" } else { "\n" });
        file::parse(path, &text)?;
        Ok(carry_out(&[Step::Replace {
            path: real,
            before,
            after: Content::File { bytes: text.into(), mode: None },
        }])?)
    }
}

/// A key that is there keeps its spelling and its comment.
fn set(table: &mut dyn TableLike, keys: &[String], value: Option<Value>) -> Option<()> {
    let (wanted, rest) = keys.split_first()?;
    let key = table
        .iter()
        .map(|(key, _)| key)
        .find(|key| plain(key) == plain(wanted))
        .unwrap_or(wanted)
        .to_owned();
    match (table.get_mut(&key), rest, value) {
        (Some(Item::Value(old)), [], Some(mut value)) => {
            value.decor_mut().clone_from(old.decor());
            *old = value;
        }
        (_, [], Some(value)) => drop(table.insert(&key, value.into())),
        (_, [], None) | (None, _, None) => drop(table.remove(&key)),
        (Some(inner), _, value) => set(inner.as_table_like_mut()?, rest, value)?,
        (None, _, value) => {
            let mut inner = Table::new();
            inner.set_implicit(true);
            set(&mut inner, rest, value)?;
            table.insert(&key, Item::Table(inner));
        }
    }
    Some(())
}
