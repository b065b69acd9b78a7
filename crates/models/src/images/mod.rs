//! Images in a conversation. A message holds only a reference to one, as a line of its text, so that
//! whatever stores, forwards or summarises messages needs to know nothing of images.

mod fitting;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

pub const MAX_IMAGE_FILE_BYTES: usize = 32 << 20;
/// About what a provider counts for an image of the largest size that is sent.
pub const IMAGE_TOKENS: usize = 2000;
pub const IMAGE_SCHEME: &str = "cairn://images/";
/// An id cannot be guessed, so a text from elsewhere cannot name a stored image.
const HASH_DIGITS: usize = 32;
const MAX_NAME_CHARS: usize = 100;
const TYPES: [(&str, &str); 5] = [
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("webp", "image/webp"),
];

/// A folder of images, each named by its id.
#[derive(Clone, Debug, Default)]
pub struct ImageStore(pub Option<PathBuf>);

pub struct Image {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

pub fn has_image_extension(path: &Path) -> bool {
    media_type_of(path).is_some()
}

/// The ids that `text` refers to, in order.
pub fn image_ids(text: &str) -> impl Iterator<Item = &str> {
    text.split(IMAGE_SCHEME).skip(1).filter_map(|rest| {
        let id = rest.get(..HASH_DIGITS + ".png".len())?;
        let (hash, ending) = id.split_at_checked(HASH_DIGITS)?;
        let is_id =
            hash.bytes().all(|it| it.is_ascii_hexdigit()) && matches!(ending, ".png" | ".jpg");
        is_id.then_some(id)
    })
}

/// Whether `line` is a reference and nothing else.
pub fn is_image_line(line: &str) -> bool {
    let line = line.trim();
    line.starts_with("[Image ") && image_ids(line).any(|id| line.ends_with(&format!("{id}]")))
}

/// Whether the user has just sent an image. One that is further up has been dealt with.
pub fn ends_with_image(text: &str) -> bool {
    text.lines().next_back().is_some_and(is_image_line)
}

impl ImageStore {
    /// Stores an image at a size that every provider takes. Returns the line that refers to it, or why
    /// it cannot be used.
    pub fn add(&self, name: &str, bytes: &[u8]) -> Result<String, String> {
        if bytes.len() > MAX_IMAGE_FILE_BYTES {
            return Err(format!("an image may have at most {} MiB", MAX_IMAGE_FILE_BYTES >> 20));
        }
        let (bytes, extension) = fitting::fit(bytes)?;
        let hash: String = Sha256::digest(&bytes).iter().map(|it| format!("{it:02x}")).collect();
        let id = format!("{}.{extension}", &hash[..HASH_DIGITS]);
        self.write(&id, &bytes).map_err(|error| format!("it cannot be stored: {error}"))?;
        let name = name.chars().filter(|c| !c.is_control() && !"[]".contains(*c));
        Ok(format!(
            "[Image {} at {IMAGE_SCHEME}{id}]",
            name.take(MAX_NAME_CHARS).collect::<String>()
        ))
    }

    pub fn add_base64(&self, name: &str, data: &str) -> Result<String, String> {
        self.add(name, &BASE64_STANDARD.decode(data.trim()).map_err(|_| "it is not in base64")?)
    }

    pub fn load(&self, id: &str) -> Option<Image> {
        let path = self.path_of(id)?;
        Some(Image { media_type: media_type_of(&path)?, bytes: fs::read(path).ok()? })
    }

    /// The stored images that `text` refers to.
    pub fn images_in(&self, text: &str) -> Vec<Image> {
        image_ids(text).filter_map(|id| self.load(id)).collect()
    }

    /// `None` unless there is such an image.
    pub fn path_of(&self, id: &str) -> Option<PathBuf> {
        let is_id = image_ids(&format!("{IMAGE_SCHEME}{id}")).next() == Some(id);
        Some(self.0.as_ref()?.join(id)).filter(|path| is_id && path.is_file())
    }

    fn write(&self, id: &str, bytes: &[u8]) -> io::Result<()> {
        let folder = self.0.as_ref().ok_or(io::Error::other("there is no data folder"))?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        io::Write::write_all(&mut file, bytes)?;
        file.as_file().sync_all()?;
        Ok(file.persist(folder.join(id)).map(drop)?)
    }
}

impl Image {
    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.bytes)
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64())
    }
}

fn media_type_of(path: &Path) -> Option<&'static str> {
    let extension = path.extension()?;
    TYPES
        .iter()
        .find(|(it, _)| extension.eq_ignore_ascii_case(it))
        .map(|(_, media_type)| *media_type)
}
