//! What becomes of files that are damaged, foreign or too many.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::tempdir;

use super::folder::Folder;
use super::store::Store;

fn store(folder: &Path, identity: &str) -> Store {
    Store::new(Some(folder.to_owned()), identity.to_owned())
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_entry_is_found_again_only_for_its_adapter() -> io::Result<()> {
    let folder = tempdir()?;
    store(folder.path(), "one").write("name", b"a\nb")?;
    assert_eq!(store(folder.path(), "one").read("name").unwrap(), b"a\nb");
    assert_eq!(store(folder.path(), "one").read("other"), None);

    let [first] = &files(folder.path())[..] else { panic!("a temporary file is left") };
    store(folder.path(), "two").write("name", b"c")?;
    let second = files(folder.path()).into_iter().find(|path| path != first).unwrap();
    fs::rename(first, second)?;
    assert_eq!(store(folder.path(), "two").read("name"), None);
    Ok(())
}

#[test]
fn a_file_with_any_byte_changed_or_missing_is_ignored() -> io::Result<()> {
    let folder = tempdir()?;
    let store = store(folder.path(), "one");
    store.write("name", b"entry")?;
    let path = &files(folder.path())[0];
    let intact = fs::read(path)?;
    for at in 0..intact.len() {
        let mut changed = intact.clone();
        changed[at] ^= 1;
        for damaged in [&changed[..], &intact[..at]] {
            fs::write(path, damaged)?;
            assert_eq!(store.read("name"), None);
        }
    }
    Ok(())
}

#[test]
#[cfg(unix)]
fn files_are_private_and_one_that_others_can_write_is_ignored() -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let parent = tempdir()?;
    let folder = parent.path().join("new");
    let store = store(&folder, "one");
    store.write("name", b"entry")?;
    let path = &files(&folder)[0];
    for private in [&folder, path] {
        assert_eq!(fs::metadata(private)?.permissions().mode() & 0o077, 0);
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o666))?;
    assert_eq!(store.read("name"), None);
    Ok(())
}

#[test]
fn the_files_that_were_used_longest_ago_make_room_and_no_others() -> io::Result<()> {
    const ROOM: u64 = 32 * 4096;

    let parent = tempdir()?;
    let folder = Folder::<ROOM>::new(parent.path().to_owned());
    let notes = parent.path().join("notes.txt");
    File::create(&notes)?.set_modified(SystemTime::UNIX_EPOCH)?;
    folder.write("used", b"x")?;
    for number in 1..100 {
        folder.write(&number.to_string(), b"x")?;
        let path = parent.path().join(format!("{number}.opweave-cache"));
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(10 * number);
        File::options().write(true).open(path)?.set_modified(long_ago)?;
        assert!(files(parent.path()).len() <= 1 + 32);
    }
    assert!(folder.read("used").is_ok() && folder.read("99").is_ok() && notes.exists());
    assert!(folder.read("1").is_err());
    assert!(folder.write("large", &[0; ROOM as usize]).is_err());
    Ok(())
}
