CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    lineage TEXT NOT NULL UNIQUE, -- the ids from the top of its tree down to itself, each with a slash after it
    starter TEXT NOT NULL, -- of its tree
    home BLOB NOT NULL, -- the user's folder, also if it works in a worktree
    tokens INTEGER NOT NULL,
    recency INTEGER NOT NULL, -- higher for a later change
    details TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX sessions_by_recency ON sessions (recency, starter, lineage, home);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    made_at INTEGER NOT NULL,
    is_checkpoint INTEGER NOT NULL, -- the conversation needs nothing before it
    body TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX events_by_session ON events (session, id, is_checkpoint);

-- Trigrams find a part of an identifier, and words in scripts without spaces.
CREATE VIRTUAL TABLE event_words USING fts5 (text, tokenize = 'trigram', content = '', contentless_delete = 1, detail = none);
CREATE VIRTUAL TABLE event_trigrams USING fts5vocab (event_words, row);
CREATE TRIGGER events_leave_no_words AFTER DELETE ON events BEGIN
    DELETE FROM event_words WHERE rowid = old.id;
END;

-- Messages that are acknowledged, and not yet in the conversation.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    steers INTEGER NOT NULL,
    body TEXT NOT NULL -- JSON: the event that it will be
) STRICT;
CREATE INDEX inbox_by_session ON inbox (session);

-- A row goes when its answer is acted on.
CREATE TABLE interactions (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    tool TEXT NOT NULL,
    request TEXT NOT NULL, -- JSON
    answer TEXT -- JSON
) STRICT;
CREATE INDEX interactions_by_session ON interactions (session);

-- The files before and after a turn that could write, as trees in git.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    folder BLOB NOT NULL,
    before TEXT NOT NULL,
    unseen TEXT NOT NULL, -- JSON: the paths that were there, and are not in that tree
    after TEXT, -- NULL while it runs, or if it was cut off
    is_doubtful INTEGER NOT NULL, -- it may hold others' work
    inside INTEGER, -- an ancestor's turn that covers all of it
    undone_by INTEGER -- a change
) STRICT;
CREATE INDEX turns_by_session ON turns (session);

CREATE TABLE touched (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    path TEXT NOT NULL, -- from the session's folder
    PRIMARY KEY (session, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE worktrees (
    name TEXT PRIMARY KEY,
    details TEXT NOT NULL -- JSON
) STRICT;
