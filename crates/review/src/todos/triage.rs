//! The user's decisions on todos. Each goes to the log, and a rejection also into a lesson.

use cairn_knowledge::{
    DISMISSED, Draft, Edits, FindingStatus, KnowledgeBase, Ledger, Lessons, Priority, Revision,
    Status, Todo, Todos,
};
use cairn_operation::{
    CallContext, Caller, Error, Result, TextReply,
    arguments::given,
    clock::{timestamp, today},
    knowledge::{editing::change_notes, read_lessons},
};
use cairn_repo::redact;

use super::{
    ManageTodos, TodoOp,
    in_work::check_not_in_work,
    reply::{Decision, TodosData, TodosReply},
};

struct Triage<'a> {
    base: &'a KnowledgeBase,
    ledger: Ledger,
    lessons: Lessons,
    /// The description for an approval, or the reason for a rejection.
    comment: Option<&'a str>,
    /// Each todo's id, with what has happened to it.
    events: Vec<(String, String)>,
}

impl ManageTodos {
    pub(super) fn decide(&self, cx: &CallContext, base: &KnowledgeBase) -> Result<TodosReply> {
        // A session could otherwise dismiss what a review has found in its own work.
        if matches!(cx.connection.caller, Caller::Session { .. }) {
            return Err(Error::Refused(
                "a session does not decide on todos; the user does, with `cairn triage`".into(),
            ));
        }
        let comment = given(&self.text).map(|it| redact(it.trim()).0);
        let events =
            change_notes(cx, base, &format!("Triaged {}", self.ids.join(", ")), |edits| {
                let ledger = Ledger::read(base)?;
                let lessons = read_lessons(cx, base);
                let todos = Todos::read(base);
                let mut triage = Triage {
                    base,
                    ledger,
                    lessons,
                    comment: comment.as_deref(),
                    events: Vec::new(),
                };
                if matches!(self.op, TodoOp::Reject | TodoOp::Done) {
                    let known: Vec<&Todo> =
                        self.ids.iter().filter_map(|it| todos.find(it).ok()).collect();
                    check_not_in_work(cx, base, &known)?;
                }
                match self.op {
                    TodoOp::Describe => triage.describe(edits, &named(&self.ids, &todos)?)?,
                    TodoOp::Restore => triage.restore(edits, &self.ids, &todos)?,
                    TodoOp::Done => triage.close(edits, &undecided(&self.ids, &todos)?)?,
                    TodoOp::Reopen => triage.reopen(edits, &self.ids, &todos)?,
                    TodoOp::Reject => {
                        let rest = triage.dismiss_without_todos(&self.ids, &todos);
                        triage.reject(edits, &undecided(&rest, &todos)?)?;
                    }
                    _ => triage.approve(edits, &undecided(&self.ids, &todos)?, self.priority()?)?,
                }
                Ok(triage.events)
            })?;
        let text: String = events.iter().map(|(id, event)| format!("{id} {event}\n")).collect();
        let decisions =
            events.into_iter().map(|(id, decision)| Decision { id, decision }).collect();
        Ok(TextReply::new(text, TodosData::Decided { decisions }))
    }
}

fn named<'a>(ids: &[String], todos: &'a Todos) -> Result<Vec<&'a Todo>> {
    let mut named =
        ids.iter().map(|it| todos.find(it)).collect::<cairn_knowledge::Result<Vec<_>>>()?;
    named.sort_by_key(|it| &it.path);
    named.dedup_by_key(|it| &it.path);
    Ok(named)
}

fn undecided<'a>(ids: &[String], todos: &'a Todos) -> Result<Vec<&'a Todo>> {
    let named = named(ids, todos)?;
    match named.iter().find(|it| it.status == Status::Complete) {
        Some(done) => Err(Error::Refused(format!("{} is complete already", done.id))),
        None => Ok(named),
    }
}

impl Triage<'_> {
    fn approve(
        &mut self,
        edits: &mut Edits,
        todos: &[&Todo],
        priority: Option<Priority>,
    ) -> Result<()> {
        for todo in todos {
            if let Some(entry) = todo.finding.as_ref().and_then(|it| self.ledger.get_mut(it)) {
                entry.priority = priority.unwrap_or(entry.priority);
            }
            let rank = priority.or(todo.priority).map(|it| format!(" as {it}")).unwrap_or_default();
            self.events.push((todo.id.clone(), format!("approved{rank}: {}", todo.title)));
        }
        self.save(edits)?;
        let revision = Revision {
            status: Some(Status::Ready),
            priority,
            description: self.comment,
            action: "Approved in triage",
            ..Revision::default()
        };
        for todo in todos {
            edits.revise_todo(todo, &today(), &revision)?;
        }
        Ok(())
    }

    fn describe(&mut self, edits: &mut Edits, todos: &[&Todo]) -> Result<()> {
        let description = Some(self.comment.ok_or(Error::bad_call("the description is empty"))?);
        let revision =
            Revision { description, action: "Described by the user", ..Revision::default() };
        for todo in todos {
            self.events.push((todo.id.clone(), format!("described: {}", todo.title)));
            edits.revise_todo(todo, &today(), &revision)?;
        }
        self.save(edits)
    }

    fn close(&mut self, edits: &mut Edits, todos: &[&Todo]) -> Result<()> {
        let revision = Revision {
            status: Some(Status::Complete),
            resolution: self.comment,
            action: "Done by the user",
            ..Revision::default()
        };
        self.change(edits, todos, "done", FindingStatus::Fixed, &revision)
    }

    /// A reopened todo is pending, since it may never have been approved.
    fn reopen(&mut self, edits: &mut Edits, ids: &[String], todos: &Todos) -> Result<()> {
        let named = named(ids, todos)?;
        if let Some(open) = named.iter().find(|it| it.status != Status::Complete) {
            return Err(Error::Refused(format!("{} is {}, not complete", open.id, open.status)));
        }
        let revision = Revision {
            status: Some(Status::Pending),
            details: self.comment.unwrap_or_default(),
            action: "Reopened by the user",
            ..Revision::default()
        };
        self.change(edits, &named, "reopened", FindingStatus::Open, &revision)
    }

    /// Revises todos, and gives their findings `status`.
    fn change(
        &mut self,
        edits: &mut Edits,
        todos: &[&Todo],
        event: &str,
        status: FindingStatus,
        revision: &Revision,
    ) -> Result<()> {
        for todo in todos {
            if let Some(entry) = todo.finding.as_ref().and_then(|it| self.ledger.get_mut(it)) {
                entry.status = status;
            }
            self.events.push((todo.id.clone(), format!("{event}: {}", todo.title)));
        }
        self.save(edits)?;
        for todo in todos {
            edits.revise_todo(todo, &today(), revision)?;
        }
        Ok(())
    }

    /// Dismisses findings from CI, which have no todo. Returns the ids that name no such finding.
    fn dismiss_without_todos(&mut self, ids: &[String], todos: &Todos) -> Vec<String> {
        let mut rest = Vec::new();
        for typed in ids {
            let entry = self.ledger.named(typed, FindingStatus::Open);
            match entry.filter(|it| it.todo.as_ref().is_none_or(|id| todos.with_id(id).is_empty()))
            {
                Some(entry) => {
                    entry.status = FindingStatus::Dismissed;
                    entry.reason = self.comment.map(str::to_owned);
                    let id = entry.todo.clone().unwrap_or(entry.id.clone());
                    self.events.push((id, format!("rejected: {}", entry.title)));
                }
                None => rest.push(typed.clone()),
            }
        }
        rest
    }

    fn reject(&mut self, edits: &mut Edits, todos: &[&Todo]) -> Result<()> {
        for todo in todos {
            let path =
                self.ledger.reject(self.base, todo, self.comment, &today())?.place.path.clone();
            self.learn_dismissal(todo, path)?;
            let reason = self.comment.map(|it| format!(" ({it})")).unwrap_or_default();
            self.events.push((todo.id.clone(), format!("rejected: {}{reason}", todo.title)));
        }
        // The ledger must have each todo before its file is removed.
        self.save(edits)?;
        for todo in todos {
            edits.remove_todo(todo)?;
        }
        Ok(())
    }

    fn restore(&mut self, edits: &mut Edits, ids: &[String], todos: &Todos) -> Result<()> {
        for typed in ids {
            let entry = self.ledger.dismissed(typed)?;
            entry.status = FindingStatus::Open;
            entry.reason = None;
            // The file is there already if a rejection or a restore was cut off.
            if let Some((path, text)) = entry
                .rejected
                .take()
                .filter(|(path, _)| todos.todos.iter().all(|it| it.path != *path))
            {
                if !path.starts_with("todos/") || path.contains("..") {
                    return Err(Error::Refused(format!(
                        "the ledger would have it restored to {path}, which is not in todos/"
                    )));
                }
                edits.create(&path, &text)?;
            }
            let id = entry.todo.clone().unwrap_or(entry.id.clone());
            self.lessons.retract(&dismissal_key(&id));
            self.events.push((id, format!("restored: {}", entry.title)));
        }
        self.save(edits)
    }

    fn learn_dismissal(&mut self, todo: &Todo, path: String) -> Result<()> {
        let is_there = |path: &String| self.base.roots().resolve(path.as_ref()).is_ok();
        let draft = Draft {
            context: Some(cairn_repo::truncate(&todo.title, 400).to_owned()),
            action: Some("Do not report this.".to_owned()),
            rationale: self.comment.map(str::to_owned),
            category: Some(DISMISSED.to_owned()),
            source: Some(format!("triage of todo {}", todo.id)),
            paths: Some(path).filter(is_there).map(|it| vec![it]),
            ..Draft::default()
        };
        self.lessons.record(draft, &dismissal_key(&todo.id), &timestamp(), self.base.roots())?;
        Ok(())
    }

    fn save(&self, edits: &mut Edits) -> Result<()> {
        self.ledger.save(edits)?;
        self.lessons.save(edits)?;
        Ok(edits.log(&timestamp(), &self.events)?)
    }
}

fn dismissal_key(todo: &str) -> String {
    format!("{DISMISSED} {todo}")
}
