-- Versions of a file share most of their bytes, so a long content is kept as chunks. The whole of a
-- content is its `bytes`, followed by its chunks.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    bytes BLOB NOT NULL
) STRICT;

CREATE TABLE content_chunks (
    content INTEGER NOT NULL REFERENCES contents ON DELETE CASCADE,
    position INTEGER NOT NULL,
    chunk INTEGER NOT NULL REFERENCES chunks,
    PRIMARY KEY (content, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX content_chunks_by_chunk ON content_chunks (chunk);

-- The text that the line numbers of a view's slices are for. An earlier view has it in its JSON.
ALTER TABLE selected ADD COLUMN base INTEGER REFERENCES contents;
CREATE INDEX selected_by_base ON selected (base) WHERE base IS NOT NULL;

-- A content or a chunk is deleted with its last use.
CREATE VIEW unused_contents AS SELECT id FROM contents
WHERE NOT EXISTS (SELECT 1 FROM steps WHERE before = contents.id)
    AND NOT EXISTS (SELECT 1 FROM steps WHERE after = contents.id)
    AND NOT EXISTS (SELECT 1 FROM selected WHERE base = contents.id);

CREATE TRIGGER steps_leave_no_contents AFTER DELETE ON steps BEGIN
    DELETE FROM contents WHERE id IN (SELECT id FROM unused_contents WHERE id IN (old.before, old.after));
END;
CREATE TRIGGER deleted_views_leave_no_contents AFTER DELETE ON selected WHEN old.base IS NOT NULL BEGIN
    DELETE FROM contents WHERE id IN (SELECT id FROM unused_contents WHERE id = old.base);
END;
CREATE TRIGGER changed_views_leave_no_contents AFTER UPDATE OF base ON selected WHEN old.base IS NOT NULL BEGIN
    DELETE FROM contents WHERE id IN (SELECT id FROM unused_contents WHERE id = old.base);
END;
CREATE TRIGGER contents_leave_no_chunks AFTER DELETE ON content_chunks BEGIN
    DELETE FROM chunks WHERE id = old.chunk AND NOT EXISTS (SELECT 1 FROM content_chunks WHERE chunk = old.chunk);
END;

-- These are looked up for each new session, or each call of one.
CREATE INDEX contexts_by_maker ON contexts (made_on);
CREATE INDEX contexts_that_expire ON contexts (used_at) WHERE NOT is_kept;
