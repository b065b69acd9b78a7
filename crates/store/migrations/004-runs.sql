-- What the steps of a workflow's run have given so far.
CREATE TABLE run_entries (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    run TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, -- JSON
    PRIMARY KEY (session, run, key)
) STRICT;

-- The files that unfinished runs have written, or are going to.
CREATE TABLE run_claims (
    path BLOB PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE
) STRICT;
CREATE INDEX run_claims_by_session ON run_claims (session);
