-- A lesson was put before a reader. For one task on one day, that counts once.
CREATE TABLE lesson_uses (
    base BLOB NOT NULL, -- the folder that has `.knowledge/`
    lesson TEXT NOT NULL,
    day TEXT NOT NULL,
    task BLOB NOT NULL, -- a hash
    PRIMARY KEY (base, lesson, day, task)
) STRICT, WITHOUT ROWID;
