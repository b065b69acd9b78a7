-- What each session wrote, in order. Kinds:
--   start      a turn that can write begins
--   mark       a step has taken the snapshot `before`
--   edit       `change`, in the journal
--   own        the session's agent made the difference between the snapshots `before` and `after`
--   uncertain  the session or someone else did
--   check      one of the project's checks or someone else did
CREATE TABLE writes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    folder BLOB NOT NULL, -- the top of the working tree
    kind TEXT NOT NULL CHECK (kind IN ('start', 'mark', 'edit', 'own', 'uncertain', 'check')),
    change INTEGER REFERENCES changes ON DELETE CASCADE,
    before TEXT,
    after TEXT, -- NULL while a command runs, or if it was cut off
    paths BLOB, -- only these files, each with a NUL after it; NULL for all
    unseen TEXT NOT NULL, -- JSON: paths that were there, and are not in `before`
    inside INTEGER, -- a write that covers all of this one
    undone_by INTEGER -- a change
) STRICT;
CREATE INDEX writes_by_session ON writes (session);
CREATE INDEX writes_by_folder ON writes (folder);
CREATE INDEX writes_by_change ON writes (change) WHERE change IS NOT NULL;
CREATE INDEX unfinished_writes ON writes (id) WHERE kind = 'uncertain' AND after IS NULL;

-- A turn had one pair of snapshots, which cannot tell the session's work from the user's.
INSERT INTO writes (id, session, folder, kind, unseen)
SELECT id * 2 - 1, session, folder, 'start', '[]' FROM turns;
INSERT INTO writes
SELECT id * 2, session, folder,
    iif(NOT is_doubtful AND after IS NOT NULL AND CAST(folder AS TEXT) IN (SELECT details ->> 'folder' FROM worktrees), 'own', 'uncertain'),
    NULL, before, after, NULL, unseen, inside * 2, undone_by
FROM turns WHERE before IS NOT after;
DROP TABLE turns;

-- If it is cut off, it is taken back when the engine next starts.
ALTER TABLE changes ADD COLUMN is_atomic INTEGER NOT NULL DEFAULT FALSE;
-- The merge that it follows from, and is undone with.
ALTER TABLE changes ADD COLUMN part_of INTEGER;
CREATE INDEX changes_by_whole ON changes (part_of) WHERE part_of IS NOT NULL;
CREATE INDEX cut_off_changes ON changes (id) WHERE state = 'pending';

-- The changes that brought a worktree's work into another working tree. They outlast the worktree.
CREATE TABLE merges (
    change INTEGER PRIMARY KEY REFERENCES changes ON DELETE CASCADE,
    source BLOB NOT NULL,
    target BLOB NOT NULL,
    last_write INTEGER NOT NULL -- the newest write that it can have brought
) STRICT;
CREATE INDEX merges_by_source ON merges (source);
INSERT OR IGNORE INTO merges
SELECT merge.value ->> 'change', CAST(details ->> 'folder' AS BLOB), CAST(merge.value ->> 'target' AS BLOB), (SELECT ifnull(max(id), 0) FROM writes)
FROM worktrees, json_each(details, '$.merges') AS merge
WHERE merge.value ->> 'change' IN (SELECT id FROM changes);

-- Where each repository was last seen, so that its sessions can follow it when it is renamed.
CREATE TABLE projects (
    identity TEXT PRIMARY KEY, -- of its git folder
    top BLOB NOT NULL
) STRICT;
