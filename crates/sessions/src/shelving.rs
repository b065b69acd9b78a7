//! Where a session stands in lists: pinned, in a group, or archived.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Session, SessionId, Sessions};

/// It is stored, so its serialised form must stay readable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Shelving {
    /// The session's place among the pinned.
    pub pin: Option<i64>,
    pub group: Option<String>,
    pub is_archived: bool,
}

/// A change of [`Shelving`]. A field that is `None` stays as it is.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reshelving {
    pub is_pinned: Option<bool>,
    /// Empty for none.
    pub group: Option<String>,
    pub is_archived: Option<bool>,
}

impl Shelving {
    pub fn notes(&self) -> Vec<String> {
        let pinned = self.pin.map(|_| "pinned");
        let archived = self.is_archived.then_some("archived");
        let group = self.group.iter().map(|it| format!("group {it:?}"));
        pinned.into_iter().chain(archived).map(str::to_owned).chain(group).collect()
    }
}

impl Sessions {
    /// A session that is archived loses its pin. A running session cannot be archived.
    pub fn reshelve(&self, id: &SessionId, wanted: Reshelving) -> Result<()> {
        let session = self.store.write(|tx| {
            let session = Session::load(tx, id)?;
            let next = tx.next_pin()?;
            if wanted.is_archived == Some(true) && self.run_of(&session.id).is_some() {
                return Err(Error::Busy(session.id));
            }
            Session::change(tx, id, |Session { shelving: own, .. }| {
                own.is_archived = wanted.is_archived.unwrap_or(own.is_archived);
                let is_pinned = wanted.is_pinned.unwrap_or(own.pin.is_some()) && !own.is_archived;
                own.pin = is_pinned.then(|| own.pin.unwrap_or(next));
                own.group = wanted.group.or(own.group.take()).filter(|it| !it.is_empty());
            })
        })?;
        self.signals.announce(session.tree());
        Ok(())
    }

    /// The sessions take each other's places in this order, so no other session moves.
    pub fn reorder_pins(&self, ids: &[SessionId]) -> Result<()> {
        self.store.write(|tx| {
            let place = |id: &SessionId| {
                let pin = Session::load(tx, id)?.shelving.pin;
                pin.ok_or_else(|| Error::BadResponse(format!("session {id} is not pinned")))
            };
            let mut places = ids.iter().map(place).collect::<Result<Vec<_>>>()?;
            places.sort_unstable();
            if places.windows(2).any(|it| it[0] == it[1]) {
                return Err(Error::BadResponse("name each session once".into()));
            }
            for (id, pin) in ids.iter().zip(places) {
                Session::change(tx, id, |it| it.shelving.pin = Some(pin))?;
            }
            Ok(())
        })?;
        self.wake_all();
        Ok(())
    }
}
