//! What happens in the region, by subject, whether a script or glue brings it about.

pub mod animations;
pub mod attachments;
pub mod avatars;
pub mod chat;
pub mod constants;
pub mod homes;
pub mod inventory;
pub mod key_values;
pub mod links;
pub mod linkset_data;
pub mod listens;
pub mod objects;
pub mod permissions;
pub mod presence;
pub mod quota;
pub mod recording;
pub mod region;
pub mod replies;
pub mod residents;
pub mod seats;
pub mod space;
pub mod wearing;
