//! The contents of files, each stored once. Versions of a file share the chunks that they have in
//! common. The schema's triggers delete a content when its last user goes.

use cairn_repo::{Content, path_from_bytes};
use fastcdc::v2020::FastCDC;
use rusqlite::params;
use sha2::{Digest, Sha256};

use crate::{Result, Transaction, columns::blob};

/// The least, the usual and the greatest size of a chunk. A shorter content is not cut up.
const MIN_CHUNK_BYTES: usize = 1 << 10;
const USUAL_CHUNK_BYTES: usize = 4 << 10;
const MAX_CHUNK_BYTES: usize = 32 << 10;

impl Transaction<'_> {
    /// Returns the content's id. What is absent has none.
    pub(crate) fn add_content(&self, content: &Content) -> Result<Option<i64>> {
        match content {
            Content::Absent => Ok(None),
            Content::File { bytes, mode } => self.add_bytes("file", *mode, bytes),
            Content::Link(leads_to) => self.add_bytes("link", None, blob(leads_to)),
            Content::Folder => self.add_bytes("folder", None, &[]),
        }
    }

    pub(crate) fn add_text(&self, text: &str) -> Result<Option<i64>> {
        if text.is_empty() { Ok(None) } else { self.add_bytes("file", None, text.as_bytes()) }
    }

    pub(crate) fn content(&self, id: Option<i64>) -> Result<Content> {
        let sql = "SELECT kind, mode, bytes FROM contents WHERE id = ?";
        let row = self.one(sql, [id], |row| <(String, _, Vec<u8>)>::try_from(row))?;
        let Some((kind, mode, mut bytes)) = row else { return Ok(Content::Absent) };
        let sql = "SELECT bytes FROM content_chunks JOIN chunks ON id = chunk
            WHERE content = ? ORDER BY position";
        self.all(sql, [id], |row| Ok(row.get_ref(0)?.as_blob().map(|it| bytes.extend(it))?))?;
        Ok(match kind.as_str() {
            "folder" => Content::Folder,
            "link" => Content::Link(path_from_bytes(&bytes)),
            _ => Content::File { bytes, mode },
        })
    }

    fn add_bytes(&self, kind: &str, mode: Option<u32>, bytes: &[u8]) -> Result<Option<i64>> {
        let (whole, to_cut) =
            if bytes.len() < MIN_CHUNK_BYTES { (bytes, &[][..]) } else { (&[][..], bytes) };
        let cuts = FastCDC::new(to_cut, MIN_CHUNK_BYTES, USUAL_CHUNK_BYTES, MAX_CHUNK_BYTES);
        let chunks = cuts.map(|cut| &to_cut[cut.offset..cut.offset + cut.length]);
        let chunks: Vec<_> = chunks.map(|chunk| (Sha256::digest(chunk), chunk)).collect();
        let heading = format!("{kind} {} {}\n", mode.map_or(-1, i64::from), chunks.len());
        let start = Sha256::new().chain_update(heading).chain_update(whole);
        let hash = chunks.iter().fold(start, |all, (hash, _)| all.chain_update(hash)).finalize();

        let sql = "INSERT OR IGNORE INTO contents VALUES (NULL, ?, ?, ?, ?)";
        let is_new = self.execute(sql, params![&hash[..], kind, mode, whole])? > 0;
        let id =
            self.one("SELECT id FROM contents WHERE hash = ?", [&hash[..]], |row| row.get(0))?;
        for (position, (hash, chunk)) in (0u32..).zip(&chunks).filter(|_| is_new) {
            self.execute("INSERT OR IGNORE INTO chunks VALUES (NULL, ?, ?)", [&hash[..], chunk])?;
            let sql = "INSERT INTO content_chunks SELECT ?, ?, id FROM chunks WHERE hash = ?";
            self.execute(sql, params![id, position, &hash[..]])?;
        }
        Ok(id)
    }
}
