ALTER TABLE sessions ADD COLUMN pin INTEGER; -- its place among the pinned
ALTER TABLE sessions ADD COLUMN is_archived INTEGER NOT NULL DEFAULT FALSE;
CREATE INDEX sessions_by_pin ON sessions (pin) WHERE pin IS NOT NULL;

-- A row stays when the mode ends, with what has been spent in it.
CREATE TABLE overseers (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    is_on INTEGER NOT NULL,
    details TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX overseers_that_are_on ON overseers (session) WHERE is_on;

CREATE TABLE links (
    overseer TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    target TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    scope TEXT, -- it ends with this one
    details TEXT NOT NULL, -- JSON
    PRIMARY KEY (overseer, target)
) STRICT;
CREATE INDEX links_by_target ON links (target);
CREATE INDEX links_by_scope ON links (scope) WHERE scope IS NOT NULL;

-- A row stays when its scope is released: its limits go on holding for what was begun under it.
CREATE TABLE scopes (
    id TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    is_live INTEGER NOT NULL,
    details TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX live_scopes ON scopes (holder) WHERE is_live;

-- What an overseer has done under an idempotency key.
CREATE TABLE receipts (
    sender TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (sender, key)
) STRICT, WITHOUT ROWID;

-- It outlasts the sessions that it names.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    actor TEXT NOT NULL,
    target TEXT,
    details TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX audit_by_actor ON audit (actor);
CREATE INDEX audit_by_target ON audit (target);
