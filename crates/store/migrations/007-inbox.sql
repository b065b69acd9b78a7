-- The inbox is drawn at each change, so it must not read every session.
CREATE INDEX paused_sessions ON sessions (recency) WHERE details ->> 'status' = 'waiting_for_input';
CREATE INDEX sessions_by_worktree ON sessions (details ->> 'worktree');
