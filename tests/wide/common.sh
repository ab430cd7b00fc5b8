# What the set-ups share. They keep their downloads in $tools, and work from the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source tests/apt.sh
tools=${FRAGCONV_WIDE_TOOLS:-$PWD/target/wide}
scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$scratch"' EXIT
mkdir -p "$tools"
export XDG_CACHE_HOME=$scratch/cache

# from_conda FOLDER PACKAGE...
from_conda() {
    [ -d "$tools/$1/conda-meta" ] && return
    command -v micromamba >/dev/null || { echo "This set-up needs micromamba, for conda-forge's $2" >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$tools/$1" --override-channels --channel conda-forge "${@:2}"
}

# Lets cargo build the standard library for a target that is not installed.
use_std_sources() {
    export RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=$tools/cross
    export __CARGO_TESTS_ONLY_SRC_ROOT=$(rustc --print sysroot)/lib/rustlib/src/rust/library
    # It is there after `rustup component add rust-src`.
    [ ! -d "$__CARGO_TESTS_ONLY_SRC_ROOT" ] || return 0
    local version
    version=$(rustc --version | cut -d ' ' -f 2)
    from_conda "rust-$version" "rust-src=$version" --no-deps
    __CARGO_TESTS_ONLY_SRC_ROOT=$tools/rust-$version/lib/rustlib/src/rust/library
}

# check_driver WORDS COMMAND...: the driver that COMMAND reaches has WORDS in its name, and gives right results.
check_driver() {
    "${@:2}" info | grep "^renderer.*$1"
    for engine in fragment classic; do
        "${@:2}" run fixtures/operators/exported.onnx -i fixtures/operators/input.npy --verify --engine $engine -q >/dev/null
    done
    "${@:2}" selftest -q
}
