//! What the host and a valve board share.
#![no_std]
