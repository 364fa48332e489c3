#!/bin/sh
# shellcheck disable=SC2154,SC2086 # create.sh sets the variables, and the flags are several words.
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    # Apart, so that a start which is cut short leaves nothing that looks like data.
    rm -rf "$DATA_MOUNT/.filling"
    create "$DATA_MOUNT/.filling"
    mkdir -p "${PGDATA%/*}"
    mv -T "$DATA_MOUNT/.filling" "$PGDATA"
    exit 0
fi

# Mounting the volume may have opened it to the group, which the server refuses.
chmod 700 "$PGDATA"
# As process 1, which the last server was too: any other would take a lock file that is left for a live one.
exec postgres $single postgres <<END
$set_password
END
