-- What the user has answered "always" to. `project` is the top of their checkout.
CREATE TABLE rules (
    project BLOB NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (project, kind, text)
) STRICT, WITHOUT ROWID;
