//! What drives the control core: recordings in virtual time, or a live rig.

pub mod replay;
pub mod virtual_rig;
