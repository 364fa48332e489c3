#!/bin/sh
# shellcheck disable=SC2154 # common.sh sets `archive`.
open_archive
paths=$(rclone lsf --recursive --files-only --max-depth 4 --include "/${SOURCE:-*/*}/complete/*" "$archive")
for path in $(echo "$paths" | sort); do
    name=${path##*/}
    size=$(rclone cat "$archive/$path")
    echo "${path%/complete/*} ${name%%_*} $size"
done
