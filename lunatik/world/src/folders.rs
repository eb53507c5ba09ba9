//! Rezzes an object from its folder.

use std::path::Path;

use lunatik_base::{Error, Result};
use lunatik_files::object::{self as files, Folder, Worn};
use lunatik_lso::lsl;
use lunatik_state::{Batch, Object, family, load};
use lunatik_world_model::{
    Asset, AssetContent, Blueprint, Content, Item, Origin, PrimBlueprint, Rotation, Vector,
};

use crate::rules::objects::{self, Making};
use crate::rules::{attachments, inventory};
use crate::simulator::script_id;
use crate::supervisor::Supervisor;

/// The blueprint of a folder that has been compiled. Its root is the first prim. `label` is what messages call it.
pub fn blueprint_of(folder: &Folder, label: &Path) -> Result<Blueprint> {
    let vector = |members: [f64; 3]| Vector::from(members.map(|member| member as f32));
    let describe = |prim: &files::Prim| {
        let properties = &prim.properties;
        let point =
            |worn: &Worn| if let Worn::At(name) = worn { attachments::point_named(name) } else { Ok(0) };
        Ok(PrimBlueprint {
            name: Some((*prim.name).into()),
            description: properties.description.as_deref().map(Into::into),
            position: properties.position.map(vector),
            rotation: properties.rotation.map(vector).map(Rotation::from_degrees),
            size: properties.size.map(vector),
            faces: properties.faces.map(|faces| faces.try_into().unwrap_or(u16::MAX)),
            owner: properties.owner.as_deref().map(Into::into),
            worn: properties.worn.as_ref().map(point).transpose()?,
            children: prim.children.iter().map(|&child| child as u32).collect(),
            inventory: prim.inventory.iter().map(|item| item_of(item, label)).collect::<Result<_>>()?,
        })
    };
    Ok(Blueprint { prims: folder.prims.iter().map(describe).collect::<Result<_>>()? })
}

fn item_of(described: &files::Item, label: &Path) -> Result<Item> {
    let asset = |content| Content::Asset(Asset::new(content));
    let mut item = Item::new((*described.name).into(), lsl::INVENTORY_NOTECARD, Content::None);
    match &described.content {
        files::Content::Script { file, bytes, is_stopped } => {
            (item.kind, item.content) = (lsl::INVENTORY_SCRIPT, asset(AssetContent::Image(bytes[..].into())));
            item.extras.origin = Some((*label.join(file).to_string_lossy()).into());
            item.extras.is_stopped = *is_stopped;
        }
        files::Content::Notecard(text) => item.content = asset(AssetContent::Notecard((**text).into())),
        files::Content::UnreadableNotecard(flaw) => item.extras.flaw = Some((**flaw).into()),
        files::Content::Object(root) => {
            (item.kind, item.content) = (lsl::INVENTORY_OBJECT, Content::Nested(*root as u32))
        }
        files::Content::Asset(word) => item.kind = inventory::kind_named(word)?,
    }
    Ok(item)
}

/// Rezzes one of a load's objects, in place of what was loaded from its folder under the same name.
pub(crate) fn load(
    supervisor: &mut Supervisor,
    batch: &Batch,
    Object { source, ahead }: &Object,
) -> Result<()> {
    let (cx, options) = (supervisor.cx, &batch.scripts.options);
    let (declarations, compiled);
    declarations = cx.declarations();
    let folder = match ahead.as_ref().filter(|_| batch.is_current(&declarations)) {
        Some(folder) => folder,
        None => {
            compiled = Folder::unpack(source)?.compile(source, &options.language, &declarations)?;
            &compiled
        }
    };
    // They are verified and translated once, for all copies.
    let programs = folder.images().map(|image| load::program_of(cx, &image)).collect::<Result<Vec<_>>>()?;
    let origin =
        Origin::Folder(format!("{}/{}", options.name.as_deref().unwrap_or(""), folder.prims[0].path).into());
    let mut replaced = Vec::from_iter(supervisor.objects_from(&origin));
    replaced.sort_by_key(|&object| std::cmp::Reverse(supervisor[object].number));
    let mut legacies = Vec::from_iter(replaced.into_iter().map(|it| objects::supersede(supervisor, it)));
    let mut rez_all = || {
        let blueprint = Asset::new(AssetContent::Blueprint(blueprint_of(folder, source.label.as_ref())?));
        let (name, origin) = (options.name.as_deref().map(Into::into), Some(origin.clone()));
        let mut making = Making { name, origin, memory: options.memory, ..Making::default() };
        for _ in 0..options.copies.unwrap_or(1) {
            making.legacy = legacies.pop().unwrap_or_default();
            let object = objects::make(supervisor, &blueprint, 0, &making)?;
            if let Some(first) = supervisor[object].residents().next().filter(|_| folder.holds_objects()) {
                family::keep_for_family(&mut cx.core(), script_id(first.script), programs.iter().cloned());
            }
        }
        Ok(())
    };
    rez_all().map_err(|error: Error| source.error(error))
}
