# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root, and can build the binary.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-target}" 2>/dev/null || echo "${CARGO_TARGET_DIR:-$PWD/target}")

# Sets KONSORT to a current binary, unless the caller has named one.
build_konsort() {
    if [[ -z ${KONSORT:-} ]]; then
        command -v cargo >/dev/null || { echo "Konsort needs Rust 1.95 or later: see https://rustup.rs" >&2; exit 1; }
        cargo build --locked --package konsort
        KONSORT=$TARGET/debug/konsort
    fi
}
