//! `object.toml`: what a folder's files cannot say about a prim.

use lunatik_base::{Error, Result};
use lunatik_lso::Constant;
use serde::Deserialize;
use toml::Spanned;

use crate::object::{Properties, Worn};

pub(super) const FILE_NAME: &str = "object.toml";
/// A hollow box with a cut has so many.
const MAX_FACES: u32 = 9;

#[derive(Default)]
pub(super) struct Manifest {
    pub name: Option<String>,
    pub properties: Properties,
    pub ignored: Vec<String>,
    pub stopped: Vec<String>,
    /// Each name with its type.
    pub assets: Vec<(String, &'static str)>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    name: Option<String>,
    description: Option<String>,
    position: Option<Spanned<Vec<f64>>>,
    rotation: Option<Spanned<Vec<f64>>>,
    size: Option<Spanned<Vec<f64>>>,
    faces: Option<Spanned<u32>>,
    owner: Option<String>,
    worn: Option<Spanned<toml::Value>>,
    ignore: Vec<String>,
    stopped: Vec<String>,
    inventory: Inventory,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Inventory {
    animations: Vec<String>,
    sounds: Vec<String>,
    textures: Vec<String>,
    landmarks: Vec<String>,
    clothing: Vec<String>,
    bodyparts: Vec<String>,
    gestures: Vec<String>,
    materials: Vec<String>,
    settings: Vec<String>,
}

impl Inventory {
    fn assets(self) -> Vec<(String, &'static str)> {
        let lists = [
            (self.animations, "animation"),
            (self.sounds, "sound"),
            (self.textures, "texture"),
            (self.landmarks, "landmark"),
            (self.clothing, "clothing"),
            (self.bodyparts, "bodypart"),
            (self.gestures, "gesture"),
            (self.materials, "material"),
            (self.settings, "setting"),
        ];
        lists.into_iter().flat_map(|(names, ty)| names.into_iter().map(move |name| (name, ty))).collect()
    }
}

fn is_attachment_point(name: &str) -> bool {
    name.starts_with("ATTACH_") && Constant::by_name(name).is_some()
}

impl Manifest {
    pub fn parse(label: &str, text: &str) -> Result<Self> {
        let refuse = |offset: usize, reason: &str| {
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            Error::Source { label: format!("{label}:{line}"), reason: reason.replace('\n', "; ") }
        };
        let written: Written = toml::from_str(text)
            .map_err(|error| refuse(error.span().map_or(0, |span| span.start), error.message()))?;
        let triple = |key: &str, numbers: Option<Spanned<Vec<f64>>>| {
            let read = |numbers: Spanned<Vec<f64>>| match numbers.get_ref()[..] {
                [x, y, z] if [x, y, z].iter().all(|&it| (it as f32).is_finite()) => Ok([x, y, z]),
                _ => {
                    Err(refuse(numbers.span().start, &format!("{key} must be three numbers, as [1, 2, 0.5]")))
                }
            };
            numbers.map(read).transpose()
        };
        if let Some(faces) = written.faces.as_ref().filter(|it| !(1..=MAX_FACES).contains(it.get_ref())) {
            return Err(refuse(faces.span().start, &format!("faces must be from 1 to {MAX_FACES}")));
        }
        let worn = match written.worn.map(|worn| (worn.span().start, worn.into_inner())) {
            None | Some((_, toml::Value::Boolean(false))) => None,
            Some((_, toml::Value::Boolean(true))) => Some(Worn::Anywhere),
            Some((_, toml::Value::String(point))) if is_attachment_point(&point) => Some(Worn::At(point)),
            Some((at, _)) => {
                return Err(refuse(at, "worn must be true, false or a point such as \"ATTACH_NECK\""));
            }
        };
        let properties = Properties {
            description: written.description,
            position: triple("position", written.position)?,
            rotation: triple("rotation", written.rotation)?,
            size: triple("size", written.size)?,
            faces: written.faces.map(Spanned::into_inner),
            owner: written.owner,
            worn,
        };
        let assets = written.inventory.assets();
        Ok(Self { name: written.name, properties, ignored: written.ignore, stopped: written.stopped, assets })
    }
}
