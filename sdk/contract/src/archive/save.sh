#!/bin/sh
# shellcheck disable=SC2154 # common.sh sets `archive`.
open_archive
root=$archive/$SOURCE
id=$(stamp 0)-$(hostname | tail -c 6)

rclone copy --metadata "$DUMP" "$root/data/$id"
size=$(measure "$root/data/$id")
own=$(stamp 0)_$id
echo "$size" | rclone rcat "$root/complete/$own"

# A backup stops being complete before any of its files goes.
expired=$(stamp "$RETENTION")
complete=$(rclone lsf --files-only "$root/complete")
kept=$own
for name in $complete; do
    if [ "$name" != "$own" ] && [ "${name%%_*}" -lt "$expired" ]; then
        rclone deletefile "$root/complete/$name"
    else
        kept="$kept $name"
    fi
done

# What is not complete after a day is no longer being written.
abandoned=$(stamp 86400)
folders=$(rclone lsf --dirs-only --dir-slash=false "$root/data")
for folder in $folders; do
    case " $kept " in
    *"_$folder "*) ;;
    *) [ "${folder%%-*}" -ge "$abandoned" ] || rclone delete "$root/data/$folder" ;;
    esac
done
