//! Translates the App's wasm to JavaScript, and joins it to wasm-bindgen's glue.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{minify, replace_once};

/// wasm-bindgen's runtime asks how many slots of its reference table are fixed. There is no such
/// table here (see `build.rs`), and the glue guards its own fixed slots.
const TABLE_IMPORTS: &str = "const import1 = { __wbindgen_externref_statics_end: () => 0 };";

/// The whole script of the page. The file `wasm` is rewritten on the way.
pub(crate) fn build(glue: &str, wasm: &Path) -> Result<String> {
    let (bindings, program) = (bindings(glue)?, translate(wasm)?);
    Ok(minify::script(&format!(
        "(function () {{ 'use strict'; {TABLE_IMPORTS} {program} {bindings}
            __wbg_finalize_init({{ exports: instantiate(__wbg_get_imports()) }});
        }})();"
    )))
}

/// The glue without its loader, which would fetch and compile wasm.
fn bindings(glue: &str) -> Result<&str> {
    let find = |marker| glue.find(marker).with_context(|| format!("the glue has no {marker:?}"));
    Ok(&glue[find("function __wbg_get_imports")?..find("async function __wbg_load")?])
}

/// The source of `instantiate(imports)`, which gives the module's exports.
fn translate(wasm: &Path) -> Result<String> {
    // wasm2js takes only the first version of wasm.
    let lowerings = [
        "--llvm-memory-copy-fill-lowering",
        "--llvm-nontrapping-fptoint-lowering",
        "--signext-lowering",
    ];
    run(Command::new("wasm-opt").arg(wasm).args(lowerings).args(["-Oz", "-o"]).arg(wasm))?;
    let program = run(Command::new("wasm2js").arg(wasm).args(["--emscripten", "-Oz"]))?;
    // The glue sees that memory grew only by its old buffer being detached, as real wasm's is.
    let detach = "structuredClone(buffer, { transfer: [buffer] }); buffer = newBuffer;";
    replace_once(&program, "buffer = newBuffer;", detach)
}

fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {name}, which comes with binaryen 121 or later"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    // Its lines end as the platform's do.
    Ok(String::from_utf8(output.stdout)?.replace('\r', ""))
}
