//! Keeps wasm-bindgen from adding reference types, which wasm2js cannot translate.
//!
//! It goes by the feature list that the linker writes. Compiler flags would not do: trunk cannot
//! pass them to one crate, and the precompiled `alloc` lists the feature anyway.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32") {
        println!("cargo::rustc-link-arg=--no-check-features");
        println!("cargo::rustc-link-arg=--features=bulk-memory,nontrapping-fptoint,sign-ext");
    }
}
