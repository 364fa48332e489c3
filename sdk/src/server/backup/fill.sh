#!/bin/sh
# Data appears on the volume whole or not at all: it is made in .filling, which is renamed when it is complete.
if [ ! -d "$DATA_MOUNT/.filled" ]; then
    rm -rf "$DATA_MOUNT/.filling"
    [ -s /work/backup ] || exit 0
    DUMP=$(cat /work/backup)
    TARGET=$DATA_MOUNT/.filling
    export DUMP TARGET
    mkdir "$TARGET"
    PATH=/work/bin:$PATH sh -euc "$LOAD"
    sync
    mv "$TARGET" "$DATA_MOUNT/.filled"
fi
rm -rf /work/backup /work/dump
find "$DATA_MOUNT/.filled" -mindepth 1 -maxdepth 1 -exec mv {} "$DATA_MOUNT" ';'
rmdir "$DATA_MOUNT/.filled"
sync
