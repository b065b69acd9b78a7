//! Filters a panel's findings down to those that are worth a second opinion.

use serde::{Deserialize, Serialize};

use super::{CodeQuote, Entry, Files, Finding, FindingStatus, Ledger, SIMILAR_TITLES};

/// A panel's findings, sorted out. Runs journal this, so older forms must stay readable.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FilteredFindings {
    /// Verified findings that are new, or in the ledger as fixed or unvalidated. Most severe first.
    pub fresh: Vec<Finding>,
    /// Findings that are open in the ledger, each with its id there.
    pub known: Vec<(String, Finding)>,
    pub dropped: Vec<Dropped>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dropped {
    pub title: String,
    pub path: String,
    pub reviewers: Vec<String>,
    pub flaw: DropReason,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DropReason {
    /// The quoted code is not in the file.
    Unquoted,
    Duplicate,
    Dismissed,
    /// The second opinion was against the finding.
    Refuted,
}

/// `before` has the files that the change deletes.
pub fn sift(
    reported: Vec<Finding>,
    ledger: &Ledger,
    files: &mut Files,
    before: &mut Files,
) -> FilteredFindings {
    let mut sifted = FilteredFindings::default();
    for finding in reported {
        let verified = files.verify(&finding.place).or_else(|| {
            let deleted = before.verify(&finding.place).filter(|it| !files.has(&it.path))?;
            Some(CodeQuote { is_deleted: true, ..deleted })
        });
        let Some(place) = verified else {
            sifted.dropped.push(Dropped::of(&finding, DropReason::Unquoted, None));
            continue;
        };
        // Look it up before merging duplicates, or a new fault could pass for a known one.
        let finding = Finding { place, ..finding };
        let entry = ledger.recognise(&finding, files);
        sifted.take(Finding { known_as: entry.map(|it| it.id.clone()), ..finding }, entry);
    }
    sifted.fresh.sort_by_key(|it| it.priority);
    sifted
}

impl FilteredFindings {
    fn take(&mut self, finding: Finding, entry: Option<&Entry>) {
        let open = entry.filter(|it| it.status == FindingStatus::Open && !it.unvalidated);
        let duplicate = match (entry, open) {
            (Some(Entry { status: FindingStatus::Dismissed, reason, .. }), _) => {
                return self.dropped.push(Dropped::of(
                    &finding,
                    DropReason::Dismissed,
                    reason.clone(),
                ));
            }
            (_, Some(open)) => self.known.iter_mut().find(|it| it.0 == open.id).map(|it| &mut it.1),
            // One reviewer's two titles for a line are two faults. Two reviewers' are mostly one.
            _ => self.fresh.iter_mut().find(|it| {
                it.place.overlaps(&finding.place)
                    && (finding.title_similarity(&it.title) >= SIMILAR_TITLES
                        || it.place.has_lines_of(&finding.place)
                            && !finding.is_by_any(&it.reviewers))
            }),
        };
        match (duplicate, open) {
            (Some(duplicate), _) => {
                self.dropped.push(Dropped::of(&finding, DropReason::Duplicate, None));
                duplicate.absorb(finding);
            }
            (None, Some(open)) => self.known.push((open.id.clone(), finding)),
            (None, None) => self.fresh.push(finding),
        }
    }
}

impl Dropped {
    pub fn of(finding: &Finding, flaw: DropReason, reason: Option<String>) -> Self {
        let (title, path) = (finding.title.clone(), finding.place.path.clone());
        Self { title, path, reviewers: finding.reviewers.clone(), flaw, reason }
    }
}
