//! From all that a panel reports to what is worth a second opinion.

use serde::{Deserialize, Serialize};

use super::{ALIKE_TITLES, Files, Finding, Ledger, Standing};

/// It is journalled, so its serialised form must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sifted {
    /// Verified, and not in the ledger unless they were thought fixed. The gravest come first.
    pub fresh: Vec<Finding>,
    /// Each with its id in the ledger, where it is open.
    pub known: Vec<(String, Finding)>,
    pub dropped: Vec<Dropped>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dropped {
    pub title: String,
    pub path: String,
    pub reviewers: Vec<String>,
    pub flaw: Flaw,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    /// Its quote is not in its file.
    Unquoted,
    Duplicate,
    Dismissed,
    /// The second opinion was against it.
    Refuted,
}

pub fn sift(reported: Vec<Finding>, ledger: &Ledger, files: &mut Files) -> Sifted {
    let (mut sifted, mut distinct) = (Sifted::default(), Vec::<Finding>::new());
    for finding in reported {
        let Some(place) = files.verify(&finding.place) else {
            sifted.dropped.push(Dropped::of(&finding, Flaw::Unquoted, None));
            continue;
        };
        let finding = Finding { place, ..finding };
        // One reviewer's two titles for a line are two faults. Two reviewers' are mostly one.
        let is_twin = |it: &&mut Finding| {
            it.place.overlaps(&finding.place)
                && (finding.title_likeness(&it.title) >= ALIKE_TITLES
                    || it.place.has_lines_of(&finding.place) && !finding.is_by_any(&it.reviewers))
        };
        match distinct.iter_mut().find(is_twin) {
            Some(twin) => {
                sifted.dropped.push(Dropped::of(&finding, Flaw::Duplicate, None));
                twin.absorb(finding);
            }
            None => distinct.push(finding),
        }
    }
    distinct.sort_by_key(|it| it.priority);
    for finding in distinct {
        match ledger.recognise(&finding, files).map(|it| (it.status, it)) {
            Some((Standing::Dismissed, entry)) => {
                sifted.dropped.push(Dropped::of(&finding, Flaw::Dismissed, entry.reason.clone()));
            }
            Some((Standing::Open, entry)) => sifted.known.push((entry.id.clone(), finding)),
            _ => sifted.fresh.push(finding),
        }
    }
    sifted
}

impl Dropped {
    pub fn of(finding: &Finding, flaw: Flaw, reason: Option<String>) -> Self {
        let (title, path) = (finding.title.clone(), finding.place.path.clone());
        Self { title, path, reviewers: finding.reviewers.clone(), flaw, reason }
    }
}
