//! A chat in the store. It has a context of its own, so that its slices follow their code.

use cairn_context::Selection;
use cairn_operation::{
    CallContext, Error, Result, contexts,
    contexts::{MADE_BY_CHAT, in_context},
    folders::{folders, top_of},
    ids::random_id,
};
use cairn_repo::{Roots, truncate};
use cairn_sessions::now;
use cairn_store::{StoredContext, Transaction};

use crate::{
    answer::{Exchange, ModelAnswer, Sent},
    history,
};

const TITLE_BYTES: usize = 80;
const MAX_CHATS: u32 = 500;

pub(crate) struct Chat {
    pub(crate) id: String,
    /// Empty for a new chat.
    pub(crate) roster: Vec<String>,
    pub(crate) exchanges: Vec<Exchange>,
    /// The context that gets this chat as its latest.
    asked_from: Option<String>,
    pub(super) selection: Selection,
}

/// The chats whose ids start with `start`, the last used first. A chat belongs to its roots, and is
/// not found from others. Only the user also finds those on subfolders of the same repository.
pub(crate) fn chats_on(
    cx: &CallContext,
    tx: &Transaction,
    roots: &Roots,
    start: &str,
) -> Result<Vec<cairn_store::Chat>> {
    let top = top_of(roots.first_folder());
    let mut chats = tx.chats(&folders(roots), cx.is_user() && top.is_some(), start, MAX_CHATS)?;
    chats.retain(|chat| chat.roots.first().and_then(|root| top_of(root)) == top);
    Ok(chats)
}

impl Chat {
    /// A chat is not stored until its first question.
    pub(crate) fn new() -> Result<Self> {
        let (roster, exchanges, asked_from, selection) = Default::default();
        Ok(Self { id: random_id(6)?, roster, exchanges, asked_from, selection })
    }

    /// `id` may be shortened.
    pub(crate) fn load(
        cx: &CallContext,
        tx: &Transaction,
        roots: &Roots,
        id: &str,
    ) -> Result<Self> {
        let start = id.trim().to_ascii_lowercase();
        let mut found = chats_on(cx, tx, roots, &start)?;
        let missing = || Error::NoChat(truncate(id, 40).to_owned());
        let chat = found.pop().filter(|_| !start.is_empty()).ok_or_else(missing)?;
        if !found.is_empty() {
            return Err(Error::Refused(format!(
                "several chats start with {start}; give more of the id"
            )));
        }
        let context = tx.context(&chat.id)?.ok_or_else(missing)?;
        let parse = |cairn_store::Exchange { question, sent, answers }| {
            let answers = answers
                .iter()
                .map(|answer| serde_json::from_str(answer))
                .collect::<serde_json::Result<_>>();
            let sent = sent.as_deref().map(serde_json::from_str).transpose()?;
            Ok(Exchange { question, answers: answers?, sent })
        };
        let mut selection = contexts::load(tx, &context, roots)?;
        // The paths of a diff start at the chat's own root.
        if let ([root], Some(diff)) = (&chat.roots[..], &mut selection.diff)
            && root != roots.first_folder()
        {
            diff.paths = diff.paths.iter().map(|path| root.join(path)).collect();
        }
        Ok(Self {
            roster: serde_json::from_str(&chat.roster)?,
            exchanges: tx.exchanges(&chat.id)?.into_iter().map(parse).collect::<Result<_>>()?,
            selection,
            id: chat.id,
            asked_from: None,
        })
    }

    /// Makes this the chat that the caller's next question goes to, unless it names another.
    pub(crate) fn asked_from(self, cx: &CallContext) -> Result<Self> {
        Ok(Self { asked_from: Some(in_context(cx, |_, context| Ok(context.id))?), ..self })
    }

    /// Whether a question that the models are still sent has `text` in it.
    pub(crate) fn has_asked(&self, text: &str) -> bool {
        history::without_retries(&self.exchanges).any(|exchange| exchange.question.contains(text))
    }

    /// The answers in the roster's order, with a placeholder for each pending one. Empty if none came.
    pub(crate) fn last_answers(&self) -> Vec<ModelAnswer> {
        let Some(last) = self.exchanges.last().filter(|last| !last.answers.is_empty()) else {
            return Vec::new();
        };
        let answer = |model: &String| last.answers.iter().find(|it| it.model == *model).cloned();
        self.roster
            .iter()
            .map(|model| answer(model).unwrap_or_else(|| ModelAnswer::pending(model)))
            .collect()
    }

    /// What the chat has seen never shrinks, since its earlier answers rest on it.
    pub(super) fn merge_selection(&mut self, roots: &Roots, new: Selection) {
        let own = &mut self.selection;
        own.older =
            own.files.keys().filter(|path| !new.files.contains_key(*path)).cloned().collect();
        let of_review = new.effective_diff();
        for (path, view) in new.files {
            own.widen(roots, path, view);
        }
        // A follow-up to a review is still about the diff.

        own.diff = new.diff.or(own.diff.take()).or(of_review);
        (own.prompt, own.solutions, own.preset) = (new.prompt, new.solutions, new.preset);
    }

    /// Stores the question before any model is asked, and returns its id.
    pub(super) fn record_question(
        &self,
        cx: &CallContext,
        roots: &Roots,
        sent: &Sent,
        text: &str,
    ) -> Result<i64> {
        let context = StoredContext {
            id: self.id.clone(),
            owner: cx.connection.caller.to_string(),
            made_on: MADE_BY_CHAT.to_owned(),
            roots: folders(roots),
            settings: "{}".to_owned(),
            is_kept: true,
            used_at: now(),
        };
        let prompt = cairn_repo::redact(&self.selection.prompt).0;
        let title = truncate(prompt.trim().lines().next().unwrap_or_default(), TITLE_BYTES);
        let files = Selection {
            files: self.selection.files.clone(),
            diff: self.selection.diff.clone(),
            ..Selection::default()
        };
        cx.store()?.write(|tx| {
            tx.save_context(&context)?;
            let before = contexts::load(tx, &context, roots)?;
            contexts::save(tx, context, roots, &before, &files)?;
            let models = serde_json::to_string(&sent.models)?;
            tx.save_chat(&self.id, title, &models, self.asked_from.as_deref())?;
            Ok(tx.add_question(&self.id, text, &serde_json::to_string(sent)?, now())?)
        })
    }
}
