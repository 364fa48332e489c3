#!/bin/sh
export XDG_CONFIG_HOME=/tmp XDG_DATA_HOME=/tmp
streams=$(nats stream ls --all --names)
[ -n "$streams" ] || exit 0
nats account backup --force "$DUMP"

# That command passes over a stream that is offline. Only one in memory may be left out.
echo "$streams" | while read -r stream; do
    [ ! -f "$DUMP/$stream/backup.json" ] || continue
    rm -rf "${DUMP:?}/$stream"
    nats stream info --json "$stream" | grep -q '"storage": "memory"' || {
        echo "the stream $stream was not saved" >&2
        exit 1
    }
done
