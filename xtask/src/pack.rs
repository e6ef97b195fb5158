//! `./dev pack`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::run::{Profile, announce, command, run, target_folder};

pub(crate) fn pack(profile: Profile) -> Result<()> {
    let binary = profile.build_host()?;
    if cfg!(target_os = "linux") && profile == Profile::Release {
        refuse_library_paths(&binary)?;
    }
    let stage = target_folder().join("pack");
    if stage.exists() {
        fs::remove_dir_all(&stage)?;
    }
    run(Command::new(&binary).args(["install", "--write-to"]).arg(stage.join("package")))?;

    let dist = Path::new("dist");
    fs::create_dir_all(dist)?;
    // `pnpm pack` would lose the binary's mode. The variable keeps macOS's metadata files out.
    let mut tar = command("tar -czf dist/dsh-porthole.tgz -C");
    run(tar.arg(&stage).arg("package").env("COPYFILE_DISABLE", "1"))?;
    // Through a rename, since a running binary cannot be overwritten.
    let name = binary.file_name().context("the binary has no name")?;
    fs::copy(&binary, dist.join(".porthole"))?;
    fs::rename(dist.join(".porthole"), dist.join(name))?;
    copy_observe_shell(&dist.join("observe-shell.html"))?;

    announce("wrote dist/dsh-porthole.tgz, dist/porthole and dist/observe-shell.html");
    Ok(())
}

/// From where `host/build.rs` took it.
fn copy_observe_shell(to: &Path) -> Result<()> {
    let prebuilt = env::var_os("PORTHOLE_WEB_DIST").map(|dist| Path::new(&dist).join("observe"));
    let folder = prebuilt.filter(|folder| folder.is_dir());
    let shell =
        folder.unwrap_or_else(|| target_folder().join("web/dist/observe")).join("index.html");
    fs::copy(&shell, to).with_context(|| format!("cannot copy {}", shell.display()))?;
    Ok(())
}

/// A conda environment's C compiler writes its own library folder into what it links.
fn refuse_library_paths(binary: &Path) -> Result<()> {
    let output = command("readelf --dynamic").arg(binary).output().context("cannot run readelf")?;
    ensure!(output.status.success(), "readelf cannot read {}", binary.display());
    let section = String::from_utf8_lossy(&output.stdout);
    ensure!(
        !section.contains("(RPATH)") && !section.contains("(RUNPATH)"),
        "{} looks for libraries in this machine's folders; link it with the system's cc, \
         outside any activated conda environment",
        binary.display()
    );
    Ok(())
}
