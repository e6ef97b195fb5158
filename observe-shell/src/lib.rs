//! The observe App: a read-only drawing of a device's screen with its view hierarchy.
//!
//! It ships as JavaScript, in at most 100 KB (see `seal/`). So it does without `std`, reads results
//! in place through js-sys, and leaves the formatting of numbers to the browser.

#![cfg_attr(all(target_arch = "wasm32", feature = "bare"), no_std)]

extern crate alloc;

mod dom;
mod host;
mod inspector;
mod value;
mod view;

#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    host::connect(view::View::attach());
}

#[cfg(all(target_arch = "wasm32", feature = "bare"))]
#[global_allocator]
static ALLOCATOR: rlsf::SmallGlobalTlsf = rlsf::SmallGlobalTlsf::new();

/// Ignores the details, which would bring in `core::fmt` and the builder's file paths.
#[cfg(all(target_arch = "wasm32", feature = "bare"))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    wasm_bindgen::throw_str("the observe App panicked")
}
