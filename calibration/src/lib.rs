//! Units and the pixel-to-belt map.
