//! The templates, with what they may call. All that they print is escaped unless it is marked safe.

use cairn_operation::{Error, Result};
use minijinja::{
    Environment, State, UndefinedBehavior, Value, escape_formatter,
    syntax::SyntaxConfig,
    value::{Kwargs, Serde},
};

use super::{Query, assets, text};

#[derive(rust_embed::Embed)]
#[folder = "templates"]
struct Sources;

pub(super) struct Templates(Environment<'static>);

impl Templates {
    pub(super) fn new() -> Self {
        let mut all = Environment::new();
        all.set_loader(|name| {
            Ok(Sources::get(name).map(|it| String::from_utf8_lossy(&it.data).into_owned()))
        });
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
        all.set_syntax(syntax.unwrap_or_default());
        all.set_undefined_behavior(UndefinedBehavior::Chainable);
        all.set_formatter(|out, state, value| match value.is_none() {
            true => Ok(()),
            false => escape_formatter(out, state, value),
        });
        all.add_global("assets", assets::FOLDER.as_str());
        all.add_function("url", url);
        all.add_filter("markdown", |it: Option<&str>| {
            Value::from_safe_string(text::markdown(it.unwrap_or_default()))
        });
        all.add_filter("diff_files", |it: &str| Value::from(Serde(text::diff_files(it))));
        all.add_filter("visible", |it: Option<&str>| text::visible(it.unwrap_or_default()));
        all.add_filter("last_name", |it: &str| {
            it.rsplit(['/', '\\']).find(|it| !it.is_empty()).unwrap_or(it).to_owned()
        });
        all.add_filter("sentence", sentence);
        all.add_filter("grouped", grouped);
        all.add_filter("counted", |count: u64, noun: &str| {
            format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
        });
        all.add_filter("dollars", |it: f64| format!("${it:.0$}", if it < 0.1 { 4 } else { 2 }));
        all.add_filter("time", time);
        Self(all)
    }

    pub(super) fn render(&self, name: &str, page: &serde_json::Value) -> Result<String> {
        let html = self.0.get_template(name).and_then(|it| it.render(Serde(page)));
        html.map_err(|error| {
            Error::Refused(format!("a fault in Cairn keeps this from being shown: {error}"))
        })
    }
}

/// In the page's workspace, unless `w` gives another. What is none is left out.
fn url(state: &State, path: &str, query: Kwargs) -> std::result::Result<String, minijinja::Error> {
    let mut pairs = Vec::new();
    for name in query.args() {
        pairs.extend(query.get::<Option<Value>>(name)?.map(|it| (name, it.to_string())));
    }
    pairs.extend(state.lookup("w").filter(|_| !query.has("w")).map(|it| ("w", it.to_string())));
    pairs.extend(state.lookup("k").map(|it| ("k", it.to_string())));
    Ok(format!("{path}?{}", Query::encode(pairs.iter().map(|(name, it)| (*name, it.as_str())))))
}

/// The built-in `capitalize` would lower the rest, names and all.
fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

fn time(seconds: i64) -> String {
    let now = jiff::ZonedDateTime::now();
    let then = jiff::Timestamp::from_second(seconds)
        .unwrap_or_default()
        .to_zoned_datetime(now.time_zone().clone());
    then.strftime(if then.date() == now.date() { "%H:%M" } else { "%-d %b %Y, %H:%M" }).to_string()
}
