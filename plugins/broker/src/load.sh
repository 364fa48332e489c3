#!/bin/sh
# Streams can only be restored through a server. This one has the same limits, and no client can reach it.
export XDG_CONFIG_HOME=/tmp XDG_DATA_HOME=/tmp NATS_URL=nats://127.0.0.1:4222
echo "$CONFIG" | sed "/^authorization/d; s|0.0.0.0|127.0.0.1|; s|store_dir: /data|store_dir: $TARGET|" >/tmp/nats.conf
nats-server --config /tmp/nats.conf &
server=$!
until wget -q -O /dev/null http://127.0.0.1:8222/healthz; do
    kill -0 $server
    sleep 1
done

nats account restore "$DUMP"

kill -INT $server
wait $server
