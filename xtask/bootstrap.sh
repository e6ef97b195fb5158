#!/usr/bin/env bash
# Makes sure of the tools that one task of ./dev needs. Those on PATH are used where they suffice;
# the rest go under .tools, which ./dev has put on PATH. Only browsers come from the system.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

task=$1
tools=$PWD/.tools
rust_version=1.96
wasm=wasm32-unknown-unknown
bindgen_version=$(sed -n 's/^wasm-bindgen = "=\(.*\)".*/\1/p' Cargo.toml)

step() { echo "dev: $*"; }
exists() { command -v "$1" >/dev/null; }

# at_least PROGRAM MAJOR MINOR. trunk refuses the usual NO_COLOR=1.
at_least() {
  [[ $(env -u NO_COLOR "$1" --version 2>/dev/null) =~ ([0-9]+)\.([0-9]+) ]] &&
    ((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= $2 * 1000 + $3))
}

has_rust() {
  at_least rustc 1 95 && [[ -d $(rustc --print target-libdir --target $wasm) ]] &&
    cargo clippy --version &>/dev/null && cargo fmt --version &>/dev/null
}
has_cc() { exists cc; }
has_trunk() { at_least trunk 0 21; }
has_binaryen() { [[ $(wasm-opt --version 2>/dev/null) =~ version\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 121)) && exists wasm2js; }
has_bindgen() { [[ $(wasm-bindgen --version 2>/dev/null) == "wasm-bindgen $bindgen_version"* ]]; }
has_node() { at_least node 24 0; }
has_pnpm() { at_least pnpm 10 0; }
has_python() { has_dsh || { at_least python3 3 10 && python3 -c 'import ensurepip, venv' 2>/dev/null; }; }
has_geckodriver() { exists geckodriver; }
has_chromium() { [[ -n ${CHROMIUM:-} ]] || exists chromium || exists chromium-browser || exists google-chrome; }
has_firefox() { exists firefox-esr || exists firefox; }

# A dsh suffices if it is in a virtual environment that has all of tests/requirements.txt.
has_dsh() {
  exists dsh && "$(dirname "$(readlink -f "$(command -v dsh)")")/python" - 2>/dev/null <<'END'
from importlib.metadata import version
pins = [line.strip().split("==") for line in open("tests/requirements.txt") if "==" in line]
raise SystemExit(any(version(name) != wanted for name, wanted in pins))
END
}

install_from_conda() {
  local conda=$1 verb=create packages=()
  for tool in "${@:2}"; do
    case $tool in
      rust) packages+=("rust=$rust_version" "rust-std-$wasm=$rust_version") ;;
      trunk) packages+=(trunk=0.21) ;;
      binaryen) packages+=(binaryen=121) ;;
      node) packages+=(nodejs=24) ;;
      pnpm) packages+=(pnpm=10 nodejs=24) ;;
      python) packages+=(python=3.12) ;;
      geckodriver) packages+=(geckodriver) ;;
    esac
  done
  ((${#packages[@]})) || return 0
  step "installing ${packages[*]} from conda-forge"
  [[ -d $tools/env/conda-meta ]] && verb=install
  "$conda" $verb --yes --quiet --prefix "$tools/env" --override-channels --channel conda-forge "${packages[@]}"
}

install_from_npm() {
  exists npm || return 1
  step "installing $1 from npm"
  npm install --prefix "$tools/npm" --no-audit --no-fund "$1" &&
    ln -sf "$tools"/npm/node_modules/.bin/* "$tools/bin/"
}

install_from_cargo() {
  exists cargo && has_cc || return 1
  step "compiling $1, which takes a few minutes"
  # An unoptimised build is much quicker to make, and quick enough to run.
  cargo install --locked --debug --force --root "$tools" "$@"
}

install_rust() {
  exists rustup || return 1
  step "installing Rust $rust_version with rustup"
  RUSTUP_HOME=$tools/rustup rustup toolchain install $rust_version --no-self-update \
    --profile minimal --component clippy,rustfmt --target $wasm &&
    ln -sf "$tools"/rustup/toolchains/"$rust_version"*/bin/* "$tools/bin/"
}

install_dsh() {
  has_python || return 1
  step "installing dsh from PyPI"
  python3 -m venv --clear "$tools/venv" &&
    "$tools/venv/bin/pip" install --quiet --disable-pip-version-check --requirement tests/requirements.txt &&
    ln -sf "$tools/venv/bin/dsh" "$tools/bin/dsh"
}

install_from_debian() {
  [[ $EUID == 0 ]] && exists apt-get || return 1
  step "installing $1 from Debian"
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes "$1" >/dev/null
}

install() {
  case $1 in
    rust) install_rust ;;
    node) install_from_npm node@24 ;;
    pnpm) install_from_npm pnpm@10 ;;
    binaryen) install_from_npm binaryen@121 ;;
    trunk) install_from_cargo trunk@0.21.14 ;;
    bindgen) install_from_cargo "wasm-bindgen-cli@$bindgen_version" --bin wasm-bindgen ;;
    geckodriver) install_from_cargo geckodriver ;;
    dsh) install_dsh ;;
    chromium) install_from_debian chromium ;;
    firefox) install_from_debian firefox-esr ;;
    *) return 1 ;;
  esac
}

advice() {
  case $1 in
    cc) echo "a C compiler: apt-get install build-essential, or xcode-select --install" ;;
    rust) echo "Rust $rust_version with clippy, rustfmt and the $wasm target: https://rustup.rs" ;;
    node) echo "Node 24: https://nodejs.org" ;;
    pnpm) echo "pnpm 10: npm install --global pnpm@10" ;;
    binaryen) echo "binaryen 121: npm install --global binaryen@121" ;;
    python) echo "Python 3.10 or later, with venv: apt-get install python3-venv" ;;
    trunk) echo "trunk: cargo install --locked trunk@0.21.14" ;;
    bindgen) echo "wasm-bindgen: cargo install --locked wasm-bindgen-cli@$bindgen_version" ;;
    geckodriver) echo "geckodriver: cargo install --locked geckodriver" ;;
    dsh) echo "dsh, in a virtual environment: pip install --requirement tests/requirements.txt" ;;
    chromium) echo "Chromium: apt-get install chromium, or name it in CHROMIUM" ;;
    firefox) echo "Firefox: apt-get install firefox-esr" ;;
  esac
}

# In the order in which they can be installed.
needed=(cc rust node pnpm python binaryen trunk bindgen)
case $task in
  demo) needed+=(dsh) ;;
  bench | exec) needed+=(dsh chromium) ;;
  test) needed+=(dsh chromium firefox geckodriver) ;;
esac

absent=()
for tool in "${needed[@]}"; do
  "has_$tool" || absent+=("$tool")
done

if ((${#absent[@]})); then
  mkdir -p "$tools/bin"
  # Whatever conda fails to bring is tried the other way below.
  if conda=$(command -v micromamba || command -v conda); then
    install_from_conda "$conda" "${absent[@]}" || true
  fi
  missing=()
  for tool in "${absent[@]}"; do
    hash -r
    "has_$tool" || { install "$tool" && hash -r && "has_$tool"; } || missing+=("$tool")
  done
  # Few commands need a browser.
  if ((${#missing[@]})) && [[ "$task ${missing[*]}" != "exec chromium" ]]; then
    echo "dev: cannot install these; install them and run ./dev $task again:"
    for tool in "${missing[@]}"; do echo "  - $(advice "$tool")"; done
    exit 1
  fi
fi

if ! cmp -s package.json node_modules/.installed.json; then
  step "installing the npm packages"
  CI=true pnpm install --no-frozen-lockfile --ignore-scripts --reporter=append-only
  cp package.json node_modules/.installed.json
fi
