//! Makes Rust constants of the tables' constants and events, so that code can name and match them.

use std::path::Path;
use std::{env, fs, io};

/// The cells of each row below the header.
fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().skip(1).map(|row| row.split('\t').collect())
}

fn constant(cells: Vec<&str>) -> Option<String> {
    let (ty, value) = match cells[1] {
        "integer" => ("i32", cells[2]),
        // Rust writes `\u` another way.
        "string" if !cells[2].contains("\\u") => ("&str", cells[2]),
        _ => return None,
    };
    Some(format!("/// `{value}`\npub const {}: {ty} = {value};\n", cells[0]))
}

fn event(cells: Vec<&str>) -> String {
    let (bit, name, parameters) = (cells[0], cells[1], cells[2].trim_start_matches('-'));
    format!("/// `{name}({parameters})`\npub const {}: Event = Event({bit});\n", name.to_uppercase())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=tables");
    let out = env::var_os("OUT_DIR").expect("Cargo sets it");
    let constants: String = rows(&fs::read_to_string("tables/constants.tsv")?).filter_map(constant).collect();
    let events: String = rows(&fs::read_to_string("tables/events.tsv")?).map(event).collect();
    fs::write(Path::new(&out).join("constants.rs"), constants)?;
    fs::write(Path::new(&out).join("events.rs"), format!("impl Event {{\n{events}}}\n"))
}
