#!/bin/sh
# With its log on, the server reads no dump.rdb. So the snapshot becomes the base of a new log.
valkey-check-rdb "$DUMP/dump.rdb"
mkdir "$TARGET/appendonlydir"
cp "$DUMP/dump.rdb" "$TARGET/appendonlydir/appendonly.aof.1.base.rdb"
echo "file appendonly.aof.1.base.rdb seq 1 type b" >"$TARGET/appendonlydir/appendonly.aof.manifest"
