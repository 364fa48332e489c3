#!/bin/sh
# shellcheck disable=SC2154 # common.sh sets `archive`.
rm -f /work/backup
data=$(find "$DATA_MOUNT" -mindepth 1 -maxdepth 1 ! -name lost+found ! -name .filling)
if [ -n "$data" ]; then
    echo "the volume holds data, so nothing is restored"
    exit 0
fi

open_archive
root=$archive/$SOURCE
complete=$(rclone lsf --files-only "$root/complete")
chosen=
for name in $(echo "$complete" | sort); do
    [ "${name%%_*}" -gt "$AT" ] || chosen=$name
done
[ -n "$chosen" ] || fail "there is no complete backup of $SOURCE from that time or before"

backup=$root/data/${chosen#*_}
written=$(rclone cat "$root/complete/$chosen")
found=$(measure "$backup")
[ "$found" = "$written" ] || fail "the backup $chosen had $written (files, bytes), and now has $found"

echo "restoring the backup $chosen of $SOURCE"
if [ -n "${DOWNLOAD:-}" ]; then
    mkdir -p "$DOWNLOAD"
    rclone sync "$backup" "$DOWNLOAD"
    backup=$DOWNLOAD
fi
echo "$backup" >/work/backup
