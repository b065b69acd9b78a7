//! The order among the items of a list, from their `id` and `depends_on`.

use std::collections::HashMap;

use serde_json::Value;

const MAX_ITEMS: usize = 1000;

pub(crate) struct Order {
    /// For each item: its id, or else its number.
    pub(crate) labels: Vec<String>,
    /// For each item, the positions of the items that it waits for.
    pub(crate) needs: Vec<Vec<usize>>,
}

impl Order {
    pub(crate) fn of(items: &[Value]) -> Result<Self, String> {
        if items.len() > MAX_ITEMS {
            return Err(format!(
                "a list may have at most {MAX_ITEMS} items, and this has {}",
                items.len()
            ));
        }
        let label =
            |(number, item): (usize, &Value)| id_text(&item["id"]).unwrap_or(number.to_string());
        let labels: Vec<String> = (1..).zip(items).map(label).collect();
        let mut positions = HashMap::new();
        for (at, label) in labels.iter().enumerate() {
            if positions.insert(label, at).is_some() {
                return Err(format!("two items have the id `{label}`"));
            }
        }
        let needs_of = |(item, label): (&Value, &String)| {
            let named = &item["depends_on"];
            let named = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice);
            let position = |id: String| {
                positions
                    .get(&id)
                    .copied()
                    .ok_or(format!("`{label}` depends on `{id}`, which is no item"))
            };
            named.iter().filter_map(id_text).map(position).collect()
        };
        let needs = items.iter().zip(&labels).map(needs_of).collect::<Result<_, String>>()?;
        let order = Self { labels, needs };
        order.check_for_cycles()?;
        Ok(order)
    }

    fn check_for_cycles(&self) -> Result<(), String> {
        let mut is_done = vec![false; self.needs.len()];
        while let Some(next) = (0..is_done.len())
            .find(|at| !is_done[*at] && self.needs[*at].iter().all(|it| is_done[*it]))
        {
            is_done[next] = true;
        }
        let stuck: Vec<&str> =
            self.labels.iter().zip(is_done).filter(|it| !it.1).map(|it| it.0.as_str()).collect();
        if stuck.is_empty() {
            Ok(())
        } else {
            Err(format!("these items wait for each other in a circle: {}", stuck.join(", ")))
        }
    }
}

fn id_text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or(value.as_number().map(ToString::to_string))
}
