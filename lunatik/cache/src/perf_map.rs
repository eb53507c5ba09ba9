//! Names native code for `perf`, in `/tmp/perf-PID.map`.
//!
//! A process has one map, whatever its registries. The file is always a new one that only its owner can
//! read. It outlives the process, as `perf report` reads it afterwards.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use lunatik_base::{Error, Result};
use lunatik_engine::native::CodeMap;
use lunatik_engine::short_file_name;
use lunatik_lso::Image;
use nix::unistd::geteuid;
use parking_lot::Mutex;

static MAP: Mutex<Option<File>> = Mutex::new(None);

/// Starts the process's map, unless it has one.
pub fn open() -> Result<()> {
    let mut map = MAP.lock();
    if map.is_none() {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let refuse = |error| Error::Argument(format!("cannot make the perf map {path}: {error}"));
        *map = Some(create(path.as_ref()).map_err(refuse)?);
    }
    Ok(())
}

fn create(path: &Path) -> io::Result<File> {
    match path.symlink_metadata() {
        // An earlier process had this number.
        Ok(old) if old.is_file() && old.uid() == geteuid().as_raw() => fs::remove_file(path)?,
        Ok(_) => return Err(io::Error::other("something is there that is not a plain file of this user's")),
        Err(_) => {}
    }
    // Whatever has appeared meanwhile makes this fail, even a link.
    File::options().append(true).create_new(true).mode(0o600).open(path)
}

/// Where the code of an image is named. `label` stands for its file if it has no line table.
pub fn for_image(image: &Image, label: &str) -> Arc<dyn CodeMap> {
    Arc::new(Names { file: short_file_name(image.files().first().map_or(label, String::as_str)) })
}

struct Names {
    file: String,
}

impl CodeMap for Names {
    fn add(&self, functions: &[(Range<usize>, String)]) {
        let line = |(code, name): &(Range<usize>, String)| {
            format!("{:x} {:x} lsl:{}:{name}\n", code.start, code.len(), self.file)
        };
        let (lines, mut map) = (functions.iter().map(line).collect::<String>(), MAP.lock());
        if let Some(Err(error)) = map.as_mut().map(|file| file.write_all(lines.as_bytes())) {
            log::warn!("the perf map ends here, as it cannot be written: {error}");
            *map = None;
        }
    }
}

#[test]
fn a_stale_map_is_replaced_and_a_link_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let [kept, stale, link] = ["kept", "stale", "link"].map(|name| folder.path().join(name));
    fs::write(&kept, "kept").unwrap();
    fs::hard_link(&kept, &stale).unwrap();
    std::os::unix::fs::symlink(&kept, &link).unwrap();

    create(&stale).unwrap().write_all(b"new").unwrap();
    assert!(create(&link).unwrap_err().to_string().contains("not a plain file"));
    assert_eq!([&kept, &stale].map(|path| fs::read_to_string(path).unwrap()), ["kept", "new"]);
    assert_eq!(stale.metadata().unwrap().mode() & 0o777, 0o600);
}
