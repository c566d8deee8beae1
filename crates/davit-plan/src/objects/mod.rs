//! What single objects say: whose they are, how far they have come, and what davit has noted on them.

pub mod claims;
pub mod configs;
pub mod identity;
pub mod managed_fields;
pub mod merge;
pub mod nodes;
pub mod placement;
pub mod records;
pub mod resources;
pub mod scale;
pub mod secrets;
pub mod size;
pub mod status;
pub mod transfer_note;
pub mod upload_record;
