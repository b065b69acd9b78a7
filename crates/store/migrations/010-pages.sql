-- What went to the models with a question, as JSON. It is NULL for an earlier question.
ALTER TABLE questions ADD COLUMN sent TEXT;
-- For the inbox. A session that is stored as running may have been cut off.
CREATE INDEX unfinished_sessions ON sessions (recency)
    WHERE details ->> 'status' IN ('failed', 'interrupted', 'running');
