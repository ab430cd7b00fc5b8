//! What a release offered stays on offer. Each list in `fixtures/released` has a line for each thing.

use std::collections::BTreeSet;

/// Fails unless `current` has every line of the list. With `RELEASE=1`, it then adds the new lines to the list.
#[track_caller]
pub fn assert_kept(list: &str, current: BTreeSet<String>) {
    let folders = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let path = folders.map(|folder| folder.join("fixtures/released").join(list)).find(|path| path.exists()).unwrap();
    let released = std::fs::read_to_string(&path).unwrap();
    let gone: Vec<_> = released.lines().filter(|&line| !current.contains(line)).collect();
    assert!(gone.is_empty(), "these were released, and are gone or have changed:\n{}", gone.join("\n"));
    if std::env::var_os("RELEASE").is_some() {
        std::fs::write(path, current.into_iter().map(|line| line + "\n").collect::<String>()).unwrap();
    }
}
