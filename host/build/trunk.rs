//! Runs trunk for one browser crate, unless its sources are those of the last run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::{Result, files, script, tools};

/// What every browser crate is built from, beside its own folder.
const SHARED_INPUTS: &[&str] =
    &["Cargo.toml", "Cargo.lock", "host/build/trunk.rs", "host/src/script.rs"];

/// The outer build's settings, which are meant for the host's target. `NO_COLOR=1` upsets trunk.
const OUTER_VARIABLES: &[&str] = &[
    "CARGO_BUILD_",
    "CARGO_CFG_",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_FEATURE_",
    "NO_COLOR",
    "RUSTC_WORKSPACE_WRAPPER",
    "RUSTFLAGS",
];

pub(crate) struct WebCrate {
    pub(crate) name: &'static str,
    folder: &'static str,
    product: Product,
}

#[derive(PartialEq)]
enum Product {
    Module,
    Page,
}

impl WebCrate {
    /// The package `porthole-<name>`, which gives `<name>.js` and `<name>_bg.wasm`.
    pub(crate) const fn module(name: &'static str, folder: &'static str) -> Self {
        Self { name, folder, product: Product::Module }
    }

    /// The crate of the workspace's `Trunk.toml`, which gives `index.html`.
    pub(crate) const fn page(name: &'static str, folder: &'static str) -> Self {
        Self { name, folder, product: Product::Page }
    }

    /// Returns the folder that holds the built files.
    pub(crate) fn build(&self, workspace: &Path, target: &Path) -> Result<PathBuf> {
        let dist = target.join("dist").join(self.name);
        let stamp = target.join(format!("{}.digest", self.name));
        let digest = self.watch_inputs(workspace)?;
        if dist.is_dir() && fs::read_to_string(&stamp).is_ok_and(|last| last == digest) {
            return Ok(dist);
        }
        tools::require(workspace)?;
        fs::write(&stamp, "")?;
        fs::create_dir_all(&dist)?;
        self.run_trunk(workspace, target, &dist)?;
        if self.product == Product::Module {
            self.shorten_names(&dist)?;
        }
        fs::write(&stamp, digest)?;
        Ok(dist)
    }

    /// Returns their digest.
    fn watch_inputs(&self, workspace: &Path) -> Result<String> {
        let extra: &[&str] = match self.product {
            Product::Module => &["browser", "protocol"],
            Product::Page => &["Trunk.toml"],
        };
        let mut inputs = Vec::new();
        for input in SHARED_INPUTS.iter().chain(extra).chain([&self.folder]) {
            files::watch(&workspace.join(input));
            inputs.extend(files::below(&workspace.join(input))?);
        }
        files::digest(workspace, &inputs)
    }

    fn run_trunk(&self, workspace: &Path, target: &Path, dist: &Path) -> Result<()> {
        let mut trunk = Command::new("trunk");
        // Offline, trunk uses the tools on PATH and downloads none of its own.
        trunk.args(["build", "--release", "--offline", "--skip-version-check", "--dist"]).arg(dist);
        match self.product {
            Product::Module => trunk
                .args(["--cargo-profile=web", "--filehash=false"])
                .current_dir(workspace.join(self.folder)),
            Product::Page => trunk.current_dir(workspace),
        };
        for (name, _) in env::vars_os() {
            if OUTER_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                trunk.env_remove(name);
            }
        }
        // Cargo reads this script's standard output as instructions.
        if !trunk.env("CARGO_TARGET_DIR", target).stdout(io::stderr()).status()?.success() {
            // A failed script is the only way to make cargo show what trunk has printed.
            eprintln!("trunk could not build {}", self.folder);
            std::process::exit(1);
        }
        Ok(())
    }

    /// trunk names its files after the package, and adds a page that nothing serves.
    fn shorten_names(&self, dist: &Path) -> Result<()> {
        let name = self.name;
        let (long_wasm, wasm) = (format!("porthole-{name}_bg.wasm"), format!("{name}_bg.wasm"));
        let long_glue = dist.join(format!("porthole-{name}.js"));
        let glue = fs::read_to_string(&long_glue)?.replace(&long_wasm, &wasm);
        fs::write(dist.join(format!("{name}.js")), script::compact(&glue))?;
        fs::rename(dist.join(long_wasm), dist.join(wasm))?;
        fs::remove_file(long_glue)?;
        Ok(fs::remove_file(dist.join("index.html"))?)
    }
}
