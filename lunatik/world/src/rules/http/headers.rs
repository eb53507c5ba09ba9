//! The headers by which a region says who has sent a request.

use lunatik_world_model::{PrimId, World, cut};

use crate::http::{Headers, Options};

const VALUE_BYTES: usize = 255;

fn tuple<const N: usize>(members: [f32; N]) -> String {
    format!("({})", members.map(|member| format!("{member:.6}")).join(", "))
}

/// All those of a request. It takes the script's own out of its options.
pub(super) fn for_request(world: &World, prim: PrimId, options: &mut Options) -> Headers {
    let (object, region, pose) = (&world[prim.object], world.region(), world.pose(prim));
    let mut headers = std::mem::take(&mut options.headers);
    for (name, value) in [
        ("shard", "Production".into()),
        ("region", format!("{} ({:.0}, {:.0})", region.name, region.corner.x, region.corner.y)),
        ("owner-name", world.find_avatar(object.owner).map_or("", |owner| &world[owner].name).into()),
        ("owner-key", object.owner.to_string()),
        ("object-name", world[prim].name.to_string()),
        ("object-key", world[prim].key.to_string()),
        ("local-position", tuple(pose.position.members())),
        ("local-rotation", tuple(pose.rotation.members())),
        ("local-velocity", tuple(object.extras.dynamics.velocity.members())),
    ] {
        let value = cut(&value, VALUE_BYTES).replace(|it: char| it.is_ascii_control(), "?");
        headers.insert(format!("x-secondlife-{name}"), value);
    }
    let mut agent = concat!("Second-Life-LSL/", env!("CARGO_PKG_VERSION"), " (Lunatik)").to_owned();
    agent.extend(options.agent.iter().flat_map(|more| [" ", more]));
    headers.insert("user-agent".into(), agent);
    headers.insert("accept".into(), options.wishes.accept());
    headers.insert("accept-charset".into(), "utf-8;q=1.0, *;q=0.5".into());
    headers.entry("content-type".into()).or_insert_with(|| "text/plain;charset=utf-8".into());
    if options.has_no_cache {
        headers.entry("pragma".into()).or_insert_with(|| "no-cache".into());
    }
    headers
}
