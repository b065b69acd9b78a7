//! The `bind_context` tool.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
};

use cairn_operation::{
    Audience, Authority, CallContext, Effect, Error, Operation, Result, Tool,
    arguments::given,
    clock::ago,
    contexts::{MADE_BY_CHAT, Settings, bind_roots, file_count, in_context},
    folders::folders,
    notes::counted,
    results,
};
use cairn_repo::{Roots, escape_controls, redact, truncate};
use cairn_store::{StoredContext, Transaction};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reach::check_reach;

const MAX_LISTED: usize = 50;
const LISTED_RESULTS: u32 = 5;
const PROMPT_START_BYTES: usize = 80;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BindContext {
    op: Option<Op>,
    /// For bind: folders to make your roots
    working_dirs: Vec<String>,
    /// For bind: a context to share
    context_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    List,
    Status,
    Bind,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Binding {
    One {
        #[serde(flatten)]
        context: ContextSummary,
        results: Vec<StoredResult>,
        #[serde(skip)]
        named_roots: String,
    },
    List {
        contexts: Vec<ContextSummary>,
        not_listed: usize,
    },
}

#[derive(Serialize)]
pub struct ContextSummary {
    context_id: String,
    owner: String,
    roots: Vec<String>,
    files: usize,
    /// Only the start of the prompt.
    prompt: String,
    used_at: i64,
    bound: bool,
}

#[derive(Serialize)]
pub struct StoredResult {
    path: String,
    tool: String,
    made_at: i64,
}

impl Tool for BindContext {
    const DESCRIPTION: &'static str = include_str!("../descriptions/bind_context.md");
    const AUDIENCE: Audience = Audience::Outsiders;
    const EFFECT: Effect = Effect::Additive;
}

impl Operation for BindContext {
    const NAME: &'static str = "bind_context";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Binding;

    fn run(self, cx: &CallContext) -> Result<Binding> {
        let context = match (self.op, given(&self.context_id), self.working_dirs.as_slice()) {
            (Some(Op::List), ..) => return list(cx),
            (Some(Op::Status), ..) | (None, None, []) => in_context(cx, |_, context| Ok(context))?,
            (_, Some(id), []) => share(cx, id)?,
            (_, None, folders @ [_, ..]) => open(cx, folders)?,
            _ => return Err(Error::bad_call("bind needs either `working_dirs` or `context_id`")),
        };
        let named_roots = describe_roots(&Roots::open(&context.roots)?);
        cx.store()?.read(|tx| {
            let results = tx.results(&context.roots, LISTED_RESULTS)?.into_iter().map(|result| {
                StoredResult {
                    path: format!("{}{}", results::PREFIX, result.id),
                    tool: result.tool,
                    made_at: result.made_at,
                }
            });
            Ok(Binding::One {
                context: describe(tx, &context, true)?,
                results: results.collect(),
                named_roots,
            })
        })
    }
}

pub(super) fn describe_roots(roots: &Roots) -> String {
    let line = |(name, folder): (&cairn_repo::RepoPath, &Path)| {
        let folder = escape_controls(&folder.to_string_lossy(), &[]).into_owned();
        match name.as_str() {
            "" => format!("Root: {folder}\n"),
            _ => format!("Root: {folder} (its paths start with {name}/)\n"),
        }
    };
    roots.names().zip(roots.folders()).map(line).collect()
}

fn list(cx: &CallContext) -> Result<Binding> {
    cx.store()?.read(|tx| {
        let own = tx.context_of(&cx.connection.id())?.map(|context| context.id);
        let mut all = tx.contexts()?;
        // Each session has a context, and most have the same roots.
        let mut reachable = HashMap::new();
        all.retain(|context| {
            context.made_on != MADE_BY_CHAT
                && *reachable
                    .entry(context.roots.clone())
                    .or_insert_with(|| is_in_reach(cx, context))
        });
        // This project's contexts come first.
        let start = cx.connection.start.as_ref().map(folders).unwrap_or_default();
        all.sort_by_key(|context| !context.roots.iter().any(|root| start.contains(root)));
        let described =
            |context: &StoredContext| describe(tx, context, own.as_ref() == Some(&context.id));
        let contexts = all.iter().take(MAX_LISTED).map(described).collect::<Result<_>>()?;
        Ok(Binding::List { contexts, not_listed: all.len().saturating_sub(MAX_LISTED) })
    })
}

fn share(cx: &CallContext, id: &str) -> Result<StoredContext> {
    cx.store()?.write(|tx| {
        let context = tx.context(id)?.filter(|context| is_in_reach(cx, context));
        let context = context.ok_or_else(|| Error::NoContext(truncate(id, 40).to_owned()))?;
        Roots::open(&context.roots)?;
        tx.bind(&cx.connection.id(), &context.id)?;
        Ok(context)
    })
}

fn open(cx: &CallContext, typed: &[String]) -> Result<StoredContext> {
    let start = cx.connection.start.as_ref();
    let base = start.map_or(Path::new(""), Roots::first_folder);
    let inside = |folder: &str| {
        start.and_then(|start| Some(start.native(&start.resolve(folder.as_ref()).ok()?)))
    };
    let places: Vec<PathBuf> =
        typed.iter().map(|folder| inside(folder).unwrap_or(base.join(folder))).collect();
    if places.iter().any(|place| place.is_relative()) {
        return Err(Error::bad_call("`working_dirs` must be absolute paths"));
    }
    let roots = Roots::open(&places)?;
    for folder in roots.folders() {
        check_reach(cx.connection, folder)?;
    }
    cx.store()?.write(|tx| bind_roots(cx, tx, &roots))
}

fn is_in_reach(cx: &CallContext, context: &StoredContext) -> bool {
    context.roots.iter().all(|root| check_reach(cx.connection, root).is_ok())
}

fn describe(tx: &Transaction, context: &StoredContext, bound: bool) -> Result<ContextSummary> {
    let Settings { prompt, .. } = serde_json::from_str(&context.settings)?;
    let first_line = redact(prompt.trim().lines().next().unwrap_or_default()).0;
    Ok(ContextSummary {
        context_id: context.id.clone(),
        owner: context.owner.clone(),
        roots: context.roots.iter().map(|root| root.to_string_lossy().into_owned()).collect(),
        files: file_count(tx, context)?,
        prompt: truncate(&first_line, PROMPT_START_BYTES).to_owned(),
        used_at: context.used_at,
        bound,
    })
}

impl fmt::Display for Binding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One { context, results, named_roots } => {
                write!(out, "Context {context}\n{named_roots}")?;
                for StoredResult { path, tool, made_at } in results {
                    writeln!(out, "For read_file: {path} ({tool}, {})", ago(*made_at))?;
                }
                Ok(())
            }
            Self::List { contexts, .. } if contexts.is_empty() => writeln!(out, "No contexts yet."),
            Self::List { contexts, not_listed } => {
                for context in contexts {
                    let roots = context.roots.join(", ");
                    let mark = if context.bound { " (yours)" } else { "" };
                    writeln!(out, "{context}; in {}{mark}", escape_controls(&roots, &[]))?;
                }
                if *not_listed > 0 { writeln!(out, "And {not_listed} more.") } else { Ok(()) }
            }
        }
    }
}

impl fmt::Display for ContextSummary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { context_id, owner, files, prompt, used_at, .. } = self;
        let files = counted(*files, "file");
        write!(out, "{context_id}: {files}, made by {owner}, used {}", ago(*used_at))?;
        if prompt.is_empty() { Ok(()) } else { write!(out, ", prompt {prompt:?}") }
    }
}
