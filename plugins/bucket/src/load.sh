#!/bin/sh
# shellcheck disable=SC2086 # The flags are several words.
weed $FLAGS -dir="$TARGET" &
server=$!

export RCLONE_CONFIG=/dev/null
own=":s3,provider=Other,env_auth,endpoint='http://127.0.0.1:8333':$BUCKET"
until wget -q -O /dev/null http://127.0.0.1:8333/healthz && rclone mkdir "$own"; do
    kill -0 $server
    sleep 1
done
rclone copy --metadata --transfers 2 "$DUMP" "$own"

kill $server
wait $server
