//! Chooses the ids of new todos.

use std::collections::HashSet;

use crate::{
    KnowledgeBase, Ledger, Result, Todos,
    base::{TODOS, WORK_LOG, entries},
    todo_id::{is_named_as_todo, leading_id},
};

impl Todos {
    /// Yields ids that are higher than any in the folder, the ledger, the log or git's history.
    pub fn new_ids(
        base: &KnowledgeBase,
        ledger: &Ledger,
    ) -> Result<impl Iterator<Item = String> + use<>> {
        let mut names = Vec::new();
        let mut folders = vec![TODOS.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in entries(base.folder(), &folder) {
                let name = entry.file_name().to_string_lossy().into_owned();
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    folders.push(format!("{folder}/{name}"));
                } else {
                    names.push(name);
                }
            }
        }
        names.extend(base.roots.names_in_history(TODOS)?);
        names.retain(|it| is_named_as_todo(it));
        names.extend(ledger.entries().filter_map(|it| it.todo.clone()));
        let log = base.read_list(WORK_LOG)?;
        let logged = log.lines().filter_map(|it| it.split_once(" todo ")?.1.split(' ').next());
        // A finding without a todo is logged by its hash, which may be all digits.
        let findings: HashSet<&str> = ledger.entries().map(|it| it.id.as_str()).collect();
        names.extend(logged.filter(|it| !findings.contains(it)).map(str::to_owned));
        let numbers = names.iter().filter_map(|it| leading_id(it)?.parse::<u64>().ok());
        let highest = u128::from(numbers.max().unwrap_or(0));
        Ok((highest + 1..).map(|number| format!("{number:03}")))
    }
}
