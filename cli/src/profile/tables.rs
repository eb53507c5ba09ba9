//! A profile's leading rows, as text.

use lunatik::observe::Profile;

use crate::listing::table;

const ROWS: usize = 10;

pub fn time(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.001.. => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{:.1} us", seconds * 1e6),
    }
}

fn section<const N: usize>(header: [&str; N], rows: impl ExactSizeIterator<Item = [String; N]>) -> String {
    let rest = match rows.len() {
        0 => return String::new(),
        1..=ROWS => String::new(),
        count => format!("\n{:18}and {} more", "", count - ROWS),
    };
    let lines = [header.map(String::from)].into_iter().chain(rows.take(ROWS));
    format!("\n\n{}{rest}", table(lines))
}

pub fn all(profile: &Profile) -> String {
    let cost =
        |seconds: f64| format!("{:5.1}% {:>9}", 100.0 * seconds / profile.seconds.max(1e-9), time(seconds));
    let [own, total, any] = ["SELF", "TOTAL", "TIME"].map(|title| format!("{title:>16}"));
    let functions = profile.functions.iter();
    let functions = functions
        .map(|it| [cost(it.self_seconds), cost(it.total_seconds), it.name.clone(), it.origin.clone()]);
    let lines = profile.lines.iter().map(|it| [cost(it.seconds), it.place.clone(), it.function.clone()]);
    let builtins = profile.builtins.iter().map(|it| [cost(it.seconds), it.name.clone()]);
    let scripts = profile.scripts.iter();
    let scripts = scripts
        .map(|it| [cost(it.seconds), it.name.clone(), it.events.to_string(), it.peak_memory.to_string()]);
    [
        format!("{} of processor time in scripts, over {}", time(profile.seconds), time(profile.elapsed)),
        section([&own, &total, "FUNCTION", "FILE"], functions),
        section([&any, "LINE", "FUNCTION"], lines),
        section([&any, "BUILTIN"], builtins),
        section([&any, "SCRIPT", "EVENTS", "PEAK MEMORY"], scripts),
    ]
    .concat()
}
