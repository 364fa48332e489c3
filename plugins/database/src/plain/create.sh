#!/bin/sh
# With these, a failed statement ends the server, and is not logged with its password.
single="--single -c exit_on_error=true -c log_min_error_statement=panic -c log_statement=none"
password=$(printf %s "$POSTGRES_PASSWORD" | sed "s/'/''/g")
set_password="ALTER ROLE \"$POSTGRES_USER\" PASSWORD '$password'"

# Makes an empty database and its owner in a folder.
create() {
    initdb --pgdata="$1" --username="$ADMIN" --auth-local=trust --auth-host=scram-sha-256
    echo "host all all all scram-sha-256" >>"$1/pg_hba.conf"
    # shellcheck disable=SC2086 # The flags are several words.
    {
        [ "$ADMIN" = "$POSTGRES_USER" ] || echo "CREATE ROLE \"$POSTGRES_USER\" LOGIN"
        [ "$POSTGRES_DB" = postgres ] || echo "CREATE DATABASE \"$POSTGRES_DB\" OWNER \"$POSTGRES_USER\""
        printf '%s\n' "$set_password"
    } | postgres $single -D "$1" postgres
}
