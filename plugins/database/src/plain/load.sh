#!/bin/sh
create "$TARGET/$FOLDER"
pg_ctl start --pgdata="$TARGET/$FOLDER" --options="-c listen_addresses= -k /tmp"
# As the application, since a dump can hold any SQL that its source's owner chose.
pg_restore --host=/tmp --username="$POSTGRES_USER" --dbname="$POSTGRES_DB" \
    --no-owner --no-acl --exit-on-error "$DUMP/database.dump"
vacuumdb --host=/tmp --username="$ADMIN" --analyze-only "$POSTGRES_DB"
pg_ctl stop --pgdata="$TARGET/$FOLDER" --timeout=3600
