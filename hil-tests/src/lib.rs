//! Scenarios that drive the sorter against a valve board.
