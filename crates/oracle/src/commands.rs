//! The operations behind `cairn context`, `ask` and `chats`. They work where the caller started.

use std::ffi::OsString;

use cairn_context::{ContextRequest, Format, Preset, Selection, Slice, View};
use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::load_config,
    contexts::{MAX_FILES, load_selection, with_slices},
    workspace::in_workspace,
};
use cairn_repo::{Access, Lines, Roots, Skipped};
use serde::Deserialize;

use crate::{
    answer::Exchange,
    builder::{BuildRequest, Built, build_context},
    chat::{Chat, chats_on},
    consult::{Listener, Question, consult},
    reply::Asked,
};

const DEFAULT_BUDGET: usize = 60_000;

/// Finds the code that a task needs, and has the Oracle answer from it.
pub struct BuildContext<'a> {
    pub request: ContextRequest,
    /// If this is false, not even the config is read.
    pub uses_models: bool,
    pub listener: Listener<'a>,
}

/// Asks the Oracle.
pub struct Ask<'a> {
    pub question: String,
    pub files: Vec<OsString>,
    /// Take the caller's selection too. With no files, no selection and no chat, they are found.
    pub takes_selection: bool,
    pub chat: Option<String>,
    pub preset: Preset,
    /// A named roster.
    pub roster: Option<String>,
    pub budget: Option<usize>,
    pub explores: bool,
    pub exports: bool,
    pub listener: Listener<'a>,
}

/// Returns every question and answer of a chat.
pub struct ShowChat {
    pub id: String,
}

/// Returns the id of the chat that was used last in these roots.
pub struct LatestChat;

/// Deletes a chat.
#[derive(Deserialize)]
pub struct DeleteChat {
    pub id: String,
}

impl Operation for BuildContext<'_> {
    const NAME: &'static str = "context";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Built;

    fn authority(&self) -> Authority {
        if self.uses_models { Authority::User } else { Self::AUTHORITY }
    }

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let Self { request, uses_models, listener } = self;
        let roots = &cx.start()?;
        if !uses_models {
            let context = in_workspace(cx, roots, |workspace| workspace.context(&request))?;
            return Ok(Built { context, discovery: None, consultation: None });
        }
        let config = &load_config(cx, roots)?;
        let oracle = match config.oracle_names() {
            names if names.is_empty() || request.preset == Preset::Standard => None,
            names => Some((config.roster(&names)?, Chat::new()?)),
        };
        let build = BuildRequest {
            request,
            config,
            roots,
            explores: true,
            fits_reply: false,
            selects: None,
            oracle,
            listener,
        };
        build_context(cx, build)
    }
}

impl Operation for Ask<'_> {
    const NAME: &'static str = "ask";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Asked;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let Self { preset, listener, explores, .. } = self;
        if self.question.trim().is_empty() {
            return Err(Error::bad_call("the question is empty"));
        }
        let roots = &if self.takes_selection { cx.roots()?.clone() } else { cx.start()? };
        let config = &load_config(cx, roots)?;
        let chat = match &self.chat {
            Some(id) => cx.store()?.read(|tx| Chat::load(cx, tx, roots, id))?,
            None => Chat::new()?,
        };
        let roster = config.roster_for(self.roster.as_deref(), &chat.roster, true)?;
        let question = self.question;
        let mut asked = if self.files.is_empty() && !self.takes_selection && self.chat.is_none() {
            let budget = self.budget.unwrap_or(DEFAULT_BUDGET);
            let task = question.clone();
            let request =
                ContextRequest { task, budget, preset, format: Format::Xml, compare: None };
            let oracle = Some((roster, chat));
            let build = BuildRequest {
                request,
                config,
                roots,
                explores,
                fits_reply: false,
                selects: None,
                oracle,
                listener,
            };
            let Built { context, discovery, consultation } = build_context(cx, build)?;
            let consultation = consultation.ok_or_else(|| config.no_model())?;
            Asked { discovery, ..Asked::new(consultation, context.package) }
        } else {
            let selected =
                if self.takes_selection { load_selection(cx)? } else { Selection::default() };
            let mut selection = Selection {
                prompt: question.clone(),
                solutions: None,
                preset,
                budget: self.budget,
                ..selected
            };
            let skipped = add_files(roots, &self.files, &mut selection)?;
            let question = Question { config, roots, roster: &roster, chat, selection, listener };
            let (consultation, mut package) = consult(cx, question)?;
            package.skipped.extend(skipped);
            Asked::new(consultation, package)
        };
        if self.exports {
            asked.export(cx, config, preset, &question);
        }
        Ok(asked)
    }
}

impl Operation for ShowChat {
    const NAME: &'static str = "chats show";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<Exchange>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let roots = cx.start()?;
        Ok(cx.store()?.read(|tx| Chat::load(cx, tx, &roots, &self.id))?.exchanges)
    }
}

impl Operation for LatestChat {
    const NAME: &'static str = "chats latest";
    const AUTHORITY: Authority = Authority::User;
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<String> {
        let roots = cx.start()?;
        let latest = cx.store()?.read(|tx| chats_on(cx, tx, &roots, ""))?.into_iter().next();
        latest.map(|it| it.id).ok_or(Error::Refused(
            "this project has no chat yet; `cairn ask QUESTION` starts one".into(),
        ))
    }
}

impl Operation for DeleteChat {
    const NAME: &'static str = "chats delete";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let roots = cx.start()?;
        cx.store()?.write(|tx| Ok(tx.delete_context(&Chat::load(cx, tx, &roots, &self.id)?.id)?))
    }
}

/// Returns the files that were left out of folders. A named file that cannot be sent is an error.
fn add_files(roots: &Roots, typed: &[OsString], selection: &mut Selection) -> Result<Vec<Skipped>> {
    if typed.is_empty() {
        return Ok(Vec::new());
    }
    let mut located = roots.locate(typed)?;
    if located.targets.len() > MAX_FILES {
        return Err(Error::SelectionTooLarge(MAX_FILES));
    }
    for target in located.targets {
        let view = match roots.read(&target.path, target.access) {
            Ok(_) if target.ranges.is_empty() => View::Full,
            Ok(file) => {
                let ranges = Lines::new(&file.text).clamp(&file.path, &target.ranges)?;
                with_slices(None, &file.text, ranges.into_iter().map(Slice::from))
            }
            Err(skipped) if target.access == Access::Named => return Err(skipped.into()),
            Err(skipped) => {
                located.skipped.push(skipped);
                continue;
            }
        };
        selection.files.insert(target.path, view);
    }
    Ok(located.skipped)
}
