//! What a file or folder of an object is, by its name.

pub(super) const OBJECT_SUFFIX: &str = ".object";
const TOOL_FILES: [&str; 9] = [
    ".DS_Store",
    ".editorconfig",
    ".env",
    ".envrc",
    ".luacheckrc",
    "COPYING",
    "Dockerfile",
    "LICENSE",
    "Makefile",
];

/// Other tools' names for LSL. Some are used for other things too.
const OTHER_SCRIPT_EXTENSIONS: [&str; 11] =
    ["lslp", "oss", "osl", "esl", "lsl2", "lslo", "lslx", "lss", "ls", "sl", "script"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Source,
    /// Source if it has a `default` state, and no [`Source`](Self::Source) has its name.
    OtherSource,
    Image,
    /// Unless it is binary.
    Notecard,
    Asset(&'static str),
    Object,
    Child,
    /// No item, though a script may include it.
    Unknown,
}

/// What a file is and the name of its item, unless it is a tool's.
pub(super) fn of_file(name: &str) -> Option<(Role, &str)> {
    let is_junk =
        [".git", ".#", "._", "#"].iter().any(|start| name.starts_with(start)) || name.ends_with('~');
    if is_junk || TOOL_FILES.contains(&name) {
        return None;
    }
    let Some((stem, extension)) = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()) else {
        return Some((Role::Notecard, name));
    };
    let role = match &*extension.to_ascii_lowercase() {
        "lsl" | "ossl" => Role::Source,
        other if OTHER_SCRIPT_EXTENSIONS.contains(&other) => Role::OtherSource,
        "lso" => Role::Image,
        "txt" | "notecard" | "nc" => Role::Notecard,
        "png" | "jpg" | "jpeg" | "bmp" | "tga" | "j2c" | "jp2" => Role::Asset("texture"),
        "wav" | "ogg" => Role::Asset("sound"),
        "bvh" | "anim" => Role::Asset("animation"),
        _ if looks_like_extension(extension) => Role::Unknown,
        _ => return Some((Role::Notecard, name)),
    };
    Some((role, stem))
}

/// As in `README.md` or `NOTES.DOC`, and not as in the notecards `SET.Admin`, `SET.DEFAULTCARD` or `menu v1.2`.
fn looks_like_extension(ending: &str) -> bool {
    let is_all = |is_letter: fn(&u8) -> bool| ending.bytes().all(|it| is_letter(&it) || it.is_ascii_digit());
    ending.bytes().any(|it| it.is_ascii_alphabetic())
        && (is_all(u8::is_ascii_lowercase) || ending.len() <= 4 && is_all(u8::is_ascii_uppercase))
}

pub fn of_folder(name: &str) -> Option<(Role, &str)> {
    match name.strip_suffix(OBJECT_SUFFIX) {
        _ if name.starts_with('.') || matches!(name, "test" | "tests" | "__MACOSX") => None,
        Some(stem) => Some((Role::Object, stem)),
        None => Some((Role::Child, name)),
    }
}

/// Orders names so that `2 leg` comes before `10 leg`.
pub(super) fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| match run[0].is_ascii_digit() {
        true => {
            let digits: Vec<_> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
            (digits.len(), digits)
        }
        false => (usize::MAX, run.to_ascii_lowercase()),
    };
    runs.map(key).collect()
}
