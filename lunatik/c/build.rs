//! Generates the header, puts it with Lua's own beside the libraries, and has the shared one export Lua.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    for input in ["src", "cbindgen.toml", "lua.map"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let profile = out.ancestors().nth(3).ok_or("OUT_DIR is not in a target folder")?;
    let config = cbindgen::Config::from_file("cbindgen.toml")?;
    let header = cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate()?;
    // The tests read the copy in OUT_DIR, which no other checkout that shares the build folder overwrites.
    for include in [profile.join("include"), out.join("include")] {
        fs::create_dir_all(&include)?;
        header.write_to_file(include.join("lunatik.h"));
        for name in ["lua.h", "luaconf.h", "lauxlib.h", "lualib.h"] {
            fs::copy(Path::new(&env::var("DEP_LUA_INCLUDE")?).join(name), include.join(name))?;
        }
    }

    // rustc's version script hides all but our own functions. LLD takes a second one, and GNU ld does not.
    let libraries = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir"]).output()?.stdout;
    let bundled_lld = Path::new(String::from_utf8(libraries)?.trim()).with_file_name("bin/gcc-ld");
    for argument in [
        &format!("-B{}", bundled_lld.display()),
        "-fuse-ld=lld",
        &format!("-Wl,--version-script={}/lua.map", env::var("CARGO_MANIFEST_DIR")?),
        "-Wl,--undefined-glob=lua_*,--undefined-glob=luaL_*,--undefined-glob=luaopen_*",
        // Its threads outlive every state.
        "-Wl,-z,nodelete",
        "-Wl,-soname,liblunatik.so",
    ] {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
    Ok(())
}
