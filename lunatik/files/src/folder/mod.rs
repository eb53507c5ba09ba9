//! Makes prims and their inventories of an object's folder.

mod manifest;
mod notecard;
mod roles;
mod scripts;
mod tree;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use lunatik_base::{Error, Result};

use self::manifest::Manifest;
use self::roles::{OBJECT_SUFFIX, Role};
use self::tree::{Entry, Tree};
use crate::object::{Content, Folder, Item, MAX_OBJECT_BYTES, Prim};
use crate::source::Source;

const MAX_PRIMS: usize = 256;

struct Reader<'a> {
    outermost: &'a Path,
    prims: Vec<Prim>,
    budget: ByteBudget<'a>,
}

pub fn read(path: &Path) -> Result<Folder> {
    let mut tree = Tree::read(path)?;
    scripts::select(&mut tree)?;
    let name = path.file_name().or(tree.real.file_name()).unwrap_or_default().to_string_lossy().into_owned();
    let mut reader = Reader { outermost: path, prims: Vec::new(), budget: ByteBudget::new(path) };
    reader.prim(tree, name.strip_suffix(OBJECT_SUFFIX).unwrap_or(&name), None)?;
    Ok(Folder { prims: reader.prims })
}

impl Reader<'_> {
    /// Adds the prim of a folder, as a child of `root` or else as a root, and gives its index.
    fn prim(&mut self, tree: Tree, name: &str, root: Option<usize>) -> Result<usize> {
        let index = self.prims.len();
        if let Some(children) = root.map(|root| &mut self.prims[root].children) {
            children.push(index);
            if children.len() == MAX_PRIMS {
                return Err(Error::of_file(&tree.path, format!("an object has at most {MAX_PRIMS} prims")));
            }
        }
        let Manifest { name: given, properties, stopped, assets, .. } = tree.manifest.unwrap_or_default();
        self.prims.push(Prim {
            name: given.unwrap_or_else(|| name.into()),
            path: tree.real.to_string_lossy().into_owned(),
            properties,
            children: Vec::new(),
            inventory: Vec::new(),
        });

        let mut items = Vec::new();
        for Entry { role, name, path, tree } in tree.entries {
            let content = match (role, tree) {
                (Role::Object, Some(tree)) => Content::Object(self.prim(tree, &name, None)?),
                (_, Some(tree)) => {
                    self.prim(tree, &name, root.or(Some(index)))?;
                    continue;
                }
                (Role::Source | Role::Image, _) => Content::Script {
                    bytes: self.budget.read(&path)?.bytes.into(),
                    file: path.strip_prefix(self.outermost).unwrap_or(&path).to_string_lossy().into_owned(),
                    is_stopped: stopped.contains(&name),
                },
                (Role::Notecard, _) if notecard::is_binary(&path) => continue,
                (Role::Notecard, _) => match notecard::text_of(&self.budget.read(&path)?) {
                    Ok(text) => Content::Notecard(text),
                    Err(error) => Content::UnreadableNotecard(error.to_string()),
                },
                (Role::Asset(ty), _) => Content::Asset(ty.into()),
                (Role::OtherSource | Role::Unknown | Role::Child | Role::Object, None) => continue,
            };
            items.push(Item { name, content });
        }
        let is_script = |name: &&String| items.iter().any(|item| item.is_script() && item.name == **name);
        if let Some(name) = stopped.iter().find(|name| !is_script(name)) {
            let reason = format!("`stopped` names {name:?}, which is no script of this folder");
            return Err(Error::of_file(&tree.path.join(manifest::FILE_NAME), reason));
        }
        items.extend(assets.into_iter().map(|(name, ty)| Item { name, content: Content::Asset(ty.into()) }));
        self.prims[index].inventory = numbered(items);
        Ok(index)
    }
}

/// In order of name, with a number for each that would share one: "sign", "sign 1". A notecard is the first to keep
/// its name and a script the last, as scripts ask for the one by name and seldom for the other.
fn numbered(mut items: Vec<Item>) -> Vec<Item> {
    let is_card = |item: &Item| matches!(item.content, Content::Notecard(_) | Content::UnreadableNotecard(_));
    items.sort_by_key(|item| (!is_card(item), item.is_script()));
    let (mut inventory, mut duplicates) = (BTreeMap::new(), Vec::new());
    for item in items {
        match inventory.contains_key(&item.name) {
            true => duplicates.push(item),
            false => _ = inventory.insert(item.name, item.content),
        }
    }
    let mut numbers = HashMap::new();
    for Item { name, content } in duplicates {
        let mut names = numbers.entry(name.clone()).or_insert(1..).map(|number| format!("{name} {number}"));
        let free = names.find(|name| !inventory.contains_key(name)).expect("numbers do not run out");
        inventory.insert(free, content);
    }
    inventory.into_iter().map(|(name, content)| Item { name, content }).collect()
}

/// Reads an object's files, up to the limit on them all.
struct ByteBudget<'a> {
    object: &'a Path,
    bytes: usize,
}

impl<'a> ByteBudget<'a> {
    fn new(object: &'a Path) -> Self {
        Self { object, bytes: MAX_OBJECT_BYTES }
    }

    fn read(&mut self, path: &Path) -> Result<Source> {
        let too_much = || {
            let reason =
                format!("an object's scripts and notecards take at most {} MiB", MAX_OBJECT_BYTES >> 20);
            Error::of_file(self.object, reason)
        };
        let source = Source::read_regular(path)?;
        self.bytes = self.bytes.checked_sub(source.bytes.len()).ok_or_else(too_much)?;
        Ok(source)
    }
}

impl Item {
    fn is_script(&self) -> bool {
        matches!(self.content, Content::Script { .. })
    }
}
