#!/bin/sh
valkey-cli -h "$HOST" --rdb "$DUMP/dump.rdb"
valkey-check-rdb "$DUMP/dump.rdb"
