//! Small files in the user's cache folder. A cache may be missing, damaged, read-only or written by another process
//! at any time, so nothing here fails: an entry is either returned whole or not at all.

use std::io::Write;
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_128;

use crate::data::hash_of;

#[derive(Debug, Clone, Default)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// The cache of one driver and one release. `driver` is everything that tells drivers apart.
    pub fn open(driver: &impl std::hash::Hash) -> Self {
        let name = format!("{:016x}", hash_of(&(env!("CARGO_PKG_VERSION"), driver)));
        Self { folder: dirs::cache_dir().map(|folder| folder.join("fragconv").join(name)) }
    }

    pub fn is_open(&self) -> bool {
        self.folder.is_some()
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let file = std::fs::read(self.folder.as_ref()?.join(name)).ok()?;
        let (checksum, contents) = file.split_first_chunk()?;
        (*checksum == checksum_of(name, contents)).then(|| contents.to_vec())
    }

    pub fn write(&self, name: &str, contents: &[u8]) {
        let Some(folder) = &self.folder else { return };
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&[&checksum_of(name, contents), contents].concat())?;
            file.persist(folder.join(name))?;
            Ok(())
        };
        if let Err(cause) = write() {
            log::debug!("nothing is cached in {}: {cause}", folder.display());
        }
    }
}

/// Covers the name too, so that one entry cannot pass for another.
fn checksum_of(name: &str, contents: &[u8]) -> [u8; 16] {
    (xxh3_128(name.as_bytes()) ^ xxh3_128(contents)).to_le_bytes()
}
