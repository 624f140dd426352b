# shellcheck shell=bash
# Sourced by .ci/run and .ci/long: installs their tools into a cache folder, where the builds are kept too.
# It needs Rust, a C compiler, Node.js 26, Python 3 and micromamba. SHARED holds the outside data and the referee.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
cache=${POTATO_SORTER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/potato-sorter}
export SHARED=${SHARED:-$PWD/../shared} CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target} PYTHONDONTWRITEBYTECODE=1
export sorter=$CARGO_TARGET_DIR/release/potato-sorter
mkdir -p "$cache"
# What `run` records in a check stays apart from a person's own records and settings.
export XDG_STATE_HOME=$cache/state

step() {
  printf '\n== %s (at %d s)\n' "$1" "$SECONDS"
}

# With the tests, as without them some libraries have other features and would be built a second time.
build_workspace() {
  cargo build --release --locked --workspace --all-targets
}

# build_test NAME [OPTION...] builds a test's program, and prints its path.
build_test() {
  cargo build --test "$@" --message-format json-render-diagnostics | grep -oP "\"executable\":\"\K[^\"]*/$1-[0-9a-f]+"
}

# conda_tools NAME PACKAGE... installs into $cache/NAME, unless just those packages are there already.
conda_tools() {
  local prefix=$cache/$1
  shift
  if [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ]; then
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
    echo "$*" >"$prefix/.packages"
  fi
}

# Puts a Rust on the PATH that can build any target's standard library, for machines where rustup cannot add a target.
# conda-forge has that source only for an older release, so cargo then needs --ignore-rust-version.
use_cross_rust() {
  conda_tools cross-rust --no-deps {rust,rust-src,rust-std-x86_64-unknown-linux-gnu}=1.96.0
  export PATH=$cache/cross-rust/bin:$PATH RUSTC_BOOTSTRAP=1
}

[ -x "$cache/python/bin/pip" ] || python3 -m venv "$cache/python"
"$cache/python/bin/pip" install --quiet --disable-pip-version-check --requirement hil-tests/requirements.txt
export PATH=$cache/python/bin:$PATH
