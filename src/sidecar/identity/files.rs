//! Files that a reader sees whole or not at all.

use std::{
    fs::{self, OpenOptions, Permissions},
    io::Write,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

use anyhow::Context;

/// Leaves a file alone that has this content already.
pub fn write(path: &Path, content: &[u8], mode: u32) -> anyhow::Result<()> {
    // The old file of the fences has megabytes, for which the memory budget has no room.
    let may_be_same = |old: fs::Metadata| old.is_file() && old.len() == content.len() as u64;
    if path.symlink_metadata().is_ok_and(may_be_same)
        && fs::read(path).is_ok_and(|old| old == content)
    {
        return Ok(());
    }
    // Each file's draft has a fixed name, so that repeated kills leave at most one behind.
    let name = path.file_name().unwrap_or_default().display();
    let draft = path.with_file_name(format!(".{name}.restatus-draft"));
    let written = (|| {
        // If one is there and cannot be removed, the next step says so.
        let _ = fs::remove_file(&draft);
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&draft)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.write_all(content)?;
        fs::rename(&draft, path)
    })();
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a folder and its missing parents with exactly this mode, whatever the umask.
pub fn make_folder(path: &Path, mode: u32) -> anyhow::Result<()> {
    if path.is_dir() || path.as_os_str().is_empty() {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), |parent| make_folder(parent, 0o755))?;
    let made =
        fs::create_dir(path).and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)));
    made.with_context(|| format!("cannot make the folder {}", path.display()))
}
