#!/bin/sh
export RCLONE_CONFIG=/dev/null RCLONE_CONTIMEOUT=15s RCLONE_LOW_LEVEL_RETRIES=3

fail() {
    echo "$1" >&2
    exit 1
}

open_archive() {
    [ -n "${ARCHIVE_BUCKET:-}" ] || fail "the Secret of the backup bucket is missing, or has no key named bucket"
    archive=archive:$ARCHIVE_BUCKET/konsort
}

# The time so many seconds ago, as digits that compare as a number.
stamp() {
    date -u -d "@$(($(date +%s) - $1))" +%Y%m%d%H%M%S
}

# Prints the number of files below a path, and their bytes.
measure() {
    size=$(rclone size --json "$1")
    echo "$size" | sed -E 's/.*"count": *([0-9]+).*"bytes": *([0-9]+).*/\1 \2/'
}
