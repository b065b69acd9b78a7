//! Which todos can be worked on, and in what order.

use std::collections::{BTreeMap, BTreeSet};

use super::{Priority, Status, Todo, Todos};

#[derive(Default)]
pub struct Schedule<'a> {
    /// Each todo comes after its dependencies, and otherwise the most severe comes first.
    pub order: Vec<&'a Todo>,
    /// The todos that cannot start, each with the reason.
    pub waiting: Vec<(&'a Todo, String)>,
    /// The ids in each dependency cycle, with the first again at the end.
    pub cycles: Vec<Vec<&'a str>>,
    /// Something is wrong with the files themselves: a cycle, or a duplicate id.
    pub has_faults: bool,
    pub warnings: Vec<String>,
}

impl Todos {
    /// Orders the `wanted` todos, which must be ready.
    pub fn schedule<'a>(&'a self, wanted: &[&'a Todo]) -> Schedule<'a> {
        let mut schedule = Schedule::default();
        let mut open: BTreeMap<&str, (&Todo, BTreeSet<&str>)> = BTreeMap::new();
        let mut dependants: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for todo in wanted {
            if let Err(shared) = self.find(&todo.id) {
                schedule.has_faults = true;
                schedule.waiting.push((todo, shared.to_string()));
                continue;
            }
            let mut needs = BTreeSet::new();
            for id in &todo.dependencies {
                match self.with_id(id) {
                    [] if self.unreadable.contains(id) => drop(needs.insert(id.as_str())),
                    // Finished todos are often deleted.
                    [] => schedule
                        .warnings
                        .push(format!("{} depends on {id}, which is no todo", todo.id)),
                    all if all.iter().all(|it| it.status == Status::Complete) => {}
                    _ => drop(needs.insert(id.as_str())),
                }
            }
            for id in &needs {
                dependants.entry(id).or_default().push(&todo.id);
            }
            open.insert(&todo.id, (todo, needs));
        }
        let rank = |todo: &'a Todo| {
            (todo.priority.unwrap_or(Priority::P3), todo.id.len(), todo.id.as_str())
        };
        let mut unblocked: BTreeSet<_> =
            open.values().filter(|it| it.1.is_empty()).map(|it| rank(it.0)).collect();
        while let Some((.., id)) = unblocked.pop_first() {
            schedule.order.extend(open.remove(id).map(|it| it.0));
            for dependant in dependants.get(id).into_iter().flatten() {
                if let Some((todo, needs)) = open.get_mut(dependant) {
                    needs.remove(id);
                    if needs.is_empty() {
                        unblocked.insert(rank(todo));
                    }
                }
            }
        }
        schedule.cycles = cycles(&open);
        schedule.has_faults |= !schedule.cycles.is_empty();
        for (todo, needs) in open.values() {
            let describe = |id: &&str| match self.with_id(id).first().map(|it| it.status) {
                _ if open.contains_key(id) => format!("{id}, which waits"),
                Some(Status::Ready) => format!("{id}, which is not among those chosen"),
                Some(status) => format!("{id}, which is {status}"),
                None => format!("{id}, which cannot be read"),
            };
            let why = match schedule.cycles.iter().find(|it| it.contains(&todo.id.as_str())) {
                Some(cycle) => format!("its dependencies form a cycle: {}", cycle.join(" → ")),
                None => format!(
                    "it depends on {}",
                    needs.iter().map(describe).collect::<Vec<_>>().join(", and ")
                ),
            };
            schedule.waiting.push((todo, why));
        }
        schedule
    }
}

fn cycles<'a>(open: &BTreeMap<&'a str, (&Todo, BTreeSet<&'a str>)>) -> Vec<Vec<&'a str>> {
    let mut cycles = Vec::new();
    let mut seen = BTreeSet::new();
    for (start, (_, needs)) in open {
        if !seen.insert(*start) {
            continue;
        }
        let mut path = vec![(*start, needs.iter())];
        while let Some((_, untried)) = path.last_mut() {
            match untried.next().map(|id| (*id, open.get(id))) {
                None => drop(path.pop()),
                Some((id, Some((_, needs)))) if seen.insert(id) => path.push((id, needs.iter())),
                Some((id, _)) => {
                    let around = path.iter().map(|it| it.0).skip_while(|it| *it != id);
                    let cycle: Vec<&str> = around.chain([id]).collect();
                    if cycle.len() > 1 {
                        cycles.push(cycle);
                    }
                }
            }
        }
    }
    cycles
}
