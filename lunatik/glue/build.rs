//! Lists the Lua files of `src/world`, for `src/modules.rs` to embed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn find_lua(folder: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, is_hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        if path.is_dir() && !is_hidden {
            find_lua(&path, found)?;
        } else if path.extension().is_some_and(|extension| extension == "lua") && !is_hidden {
            found.push(path);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src/world");
    let mut files = Vec::new();
    if env::var_os("CARGO_FEATURE_WORLD").is_some() {
        find_lua("src/world".as_ref(), &mut files)?;
    }
    files.sort();
    let row = |path: &PathBuf| {
        let file = path.strip_prefix("src").expect("it was found there").to_string_lossy();
        let name = file.trim_end_matches(".lua").trim_end_matches("/init").replace('/', ".");
        let source = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))");
        format!("Module {{ name: {name:?}, file: {file:?}, source: {source} }},\n")
    };
    let list = format!("&[\n{}]", files.iter().map(row).collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("Cargo sets it")).join("world.rs"), list)
}
