//! Reads an `observe` result into a [`Scene`]: the one place that knows its shapes and caps.
//!
//! The App compiles this crate to JavaScript, where every byte counts, so it formats no numbers.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod element;
mod geometry;
mod image;
mod json;
pub mod limits;
mod scene;

pub use element::{Action, Element};
pub use geometry::{Bounds, Placement, Size};
pub use image::{ImageKind, Screenshot};
pub use json::Json;
pub use scene::{Blank, Cap, Scene};

/// The style sheet of the App and of the static snapshot.
pub const STYLE: &str = include_str!("../../style.css");
