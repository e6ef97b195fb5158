//! Captures an Android device's hierarchy and screen through adb.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use porthole_observe_scene::{Scene, Size};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::Mutex;

use super::observation::{Image, Observation};
use super::summary::number;
use super::{MAX_CAPTURE_BYTES, dump};

/// One command's time. uiautomator waits up to 10 s for a still screen, after a slow start.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(25);
/// A dump between two windows finds no root, so it is tried this often.
const DUMP_ATTEMPTS: usize = 3;
const RETRY_DELAY: Duration = Duration::from_millis(400);
const NO_ROOT: &str = "null root node";
/// Displays that are tried on a device that has several.
const MAX_DISPLAYS: usize = 4;

/// What to do about a dump that printed these words in place of XML.
const DUMP_ADVICE: [(&str, &str); 4] = [
    ("could not get idle state", "The screen keeps changing. Pause videos and animations."),
    (NO_ROOT, "No window is in front. Wake and unlock the device."),
    ("already registered", OTHER_CLIENT),
    ("Killed", OTHER_CLIENT),
];
const OTHER_CLIENT: &str =
    "Android allows one automation client at a time. Stop Appium or any other that is running.";

/// The adb program, and the devices that it is dumping.
pub struct Adb {
    program: PathBuf,
    /// A device refuses a second dump while one runs.
    turns: parking_lot::Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

impl Adb {
    /// `program` is a path, or a name on `PATH`. It is first run by a call.
    pub fn new(program: PathBuf) -> Self {
        Self { program, turns: Default::default() }
    }

    pub(super) async fn observe(&self, wanted: Option<&str>) -> Result<Observation> {
        let listing = self.run(&["devices"]).await?;
        let serial = choose_device(&String::from_utf8_lossy(&listing), wanted)?;
        let turn = Arc::clone(self.turns.lock().entry(serial.clone()).or_default());
        let _turn = turn.lock().await;

        let mut payload = self.dump(&serial).await?;
        let extent = Scene::of_payload(&&payload).map_err(|blank| anyhow!(blank.0))?.extent();
        // The dump has no screen size, so the screenshot is taken even if the call wants none.
        let image = self.screenshot(&serial, extent).await.map_err(|error| format!("{error:#}"));
        if let Ok(Image { size, .. }) = &image {
            let (width, height) = (number(size.width), number(size.height));
            payload["screenSize"] =
                json!({"width": width, "height": height, "units": "physical-pixels"});
        }
        payload["deviceId"] = serial.into();
        payload["observationId"] = uuid::Uuid::new_v4().to_string().into();
        payload["updatedAt"] = (SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64).into();
        Observation::new(payload, image)
    }

    /// A dump can fail and exit 0, so it is judged by its output.
    async fn dump(&self, serial: &str) -> Result<Value> {
        let mut attempt = 1;
        loop {
            // A file on the device could be an earlier dump's.
            let output = self.exec_out(serial, &["uiautomator", "dump", "/dev/tty"]).await?;
            let output = String::from_utf8_lossy(&output);
            if dump::find(&output).is_some() {
                return dump::parse(&output)
                    .with_context(|| format!("Try again: the dump of {serial} cannot be read"));
            }
            if !output.contains(NO_ROOT) || attempt == DUMP_ATTEMPTS {
                let advice = DUMP_ADVICE.iter().find(|(words, _)| output.contains(words));
                let advice = advice.map_or("Unlock the device and try again.", |(_, it)| it);
                bail!("The dump of {serial} failed. {advice} It printed {:?}.", gist(&output));
            }
            attempt += 1;
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    async fn screenshot(&self, serial: &str, extent: Size) -> Result<Image> {
        let output = self.exec_out(serial, &["screencap", "-p"]).await?;
        let start = String::from_utf8_lossy(&output[..output.len().min(512)]).to_lowercase();
        if !start.contains("multiple displays") {
            return png_within(&output);
        }
        // The default display may be dark or another one. A lit screen compresses less.
        let mut images = vec![png_within(&output)];
        let listing = self.exec_out(serial, &["dumpsys", "SurfaceFlinger", "--display-id"]).await;
        let listing = String::from_utf8_lossy(&listing.unwrap_or_default()).into_owned();
        for id in display_ids(&listing) {
            let output = self.exec_out(serial, &["screencap", "-p", "-d", id]).await;
            images.push(output.and_then(|output| png_within(&output)));
        }
        let merit = |Image { size, bytes, .. }: &Image| {
            let holds_tree = size.width >= extent.width && size.height >= extent.height;
            (holds_tree, size.width == extent.width || size.height == extent.height, *bytes)
        };
        let best = images.into_iter().max_by_key(|image| image.as_ref().ok().map(merit));
        best.expect("the default display's is among them")
    }

    /// Unlike `adb shell`, this leaves line ends alone.
    async fn exec_out(&self, serial: &str, command: &[&str]) -> Result<Vec<u8>> {
        self.run(&[&["-s", serial, "exec-out"], command].concat()).await
    }

    /// Gives what adb printed: its standard output, then its standard error.
    async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let program = self.program.display();
        let spawned = Command::new(&self.program)
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        let mut child = spawned.map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!(
                "{program} was not found. Install Android's platform tools and put adb on PATH, \
                 or start this server with --adb PATH."
            ),
            _ => anyhow!("Cannot run {program}: {error}. Name a working adb with --adb PATH."),
        })?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let finished = async {
            let (stdout, stderr) = tokio::try_join!(read_all(stdout), read_all(stderr))?;
            anyhow::Ok(([stdout, stderr].concat(), child.wait().await?))
        };
        let command = format!("`adb {}`", arguments.join(" "));
        let advice = "Check the device's connection with `adb devices`, and try again.";
        let (output, status) = tokio::time::timeout(COMMAND_TIMEOUT, finished)
            .await
            .map_err(|_| anyhow!("{command} gave no answer in {COMMAND_TIMEOUT:?}. {advice}"))??;
        let text = String::from_utf8_lossy(&output[..output.len().min(4096)]);
        // Newer versions of adb pass on the status of a failed dump, which has its own advice.
        let has_advice = DUMP_ADVICE.iter().any(|(words, _)| text.contains(words));
        ensure!(
            status.success() || has_advice,
            "{command} failed with {:?}. {advice}",
            gist(&text)
        );
        Ok(output)
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let pipe = pipe.expect("both outputs are piped");
    pipe.take(MAX_CAPTURE_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    ensure!(bytes.len() <= MAX_CAPTURE_BYTES, "adb's output is over the limit of 16 MiB.");
    Ok(bytes)
}

/// Only a serial that adb has listed is ever passed back to it.
fn choose_device(listing: &str, wanted: Option<&str>) -> Result<String> {
    let devices: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
    let names = devices.iter().map(|(serial, _)| *serial).collect::<Vec<_>>().join(", ");
    let (serial, state) = match (wanted, devices.as_slice()) {
        (_, []) => bail!(
            "No Android device is connected. Start an emulator, or plug in a device with USB \
             debugging on, and check that `adb devices` lists it."
        ),
        (Some(wanted), _) => {
            *devices.iter().find(|(serial, _)| *serial == wanted).with_context(|| {
                format!("No device {wanted:?} is connected. Set deviceId to one of: {names}.")
            })?
        }
        (None, [only]) => *only,
        (None, _) => bail!("Several devices are connected. Set deviceId to one of: {names}."),
    };
    match state.trim() {
        "device" => Ok(serial.into()),
        "unauthorized" => {
            bail!("{serial} is unauthorized. Unlock it, and accept the USB debugging prompt.")
        }
        state => bail!("{serial} is not ready ({state}). Reconnect it, or run `adb reconnect`."),
    }
}

/// The ids in lines such as `Display 4619827259835644672 (HWC display 0): port=0`.
fn display_ids(listing: &str) -> Vec<&str> {
    let ids = listing.lines().filter_map(|line| line.strip_prefix("Display ")?.split(' ').next());
    ids.filter(|id| id.parse::<u64>().is_ok()).take(MAX_DISPLAYS).collect()
}

/// Warnings can come before the PNG and after it.
fn png_within(output: &[u8]) -> Result<Image> {
    const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
    const END: &[u8] = b"IEND\xae\x42\x60\x82";
    ensure!(!output.is_empty(), "the device gave no image, as it does for a secure window.");
    let start = output.windows(SIGNATURE.len()).position(|bytes| bytes == SIGNATURE);
    let png = &output[start.with_context(|| {
        format!("screencap gave no PNG, but {:?}.", gist(&String::from_utf8_lossy(output)))
    })?..];
    let end = png.windows(END.len()).rposition(|bytes| bytes == END);
    Image::new(&png[..end.context("the device's PNG was cut short.")? + END.len()])
}

/// The start of a program's complaint, without the linker's harmless warnings.
fn gist(output: &str) -> String {
    let lines = output.lines().filter(|line| !line.starts_with("WARNING: linker"));
    lines.flat_map(|line| line.chars().chain([' '])).take(300).collect::<String>().trim().into()
}
