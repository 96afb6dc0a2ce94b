# cfn-inplace: lists the mounted file systems, with one line for each disk under each. Changes nothing.
# shellcheck shell=sh
set -u
export LC_ALL=C PATH="$PATH:/usr/bin:/bin"
room=23000 # Run Command cuts stdout at 24,000 characters, even in the middle of a path.

# Follows a device in sysfs down through partitions, LVM, dm-crypt and RAID.
disks_under() (
    cd -P "$1" 2>/dev/null || return
    [ ! -e partition ] || cd ..
    set -- slaves/*
    if [ -e "$1" ]; then for slave; do disks_under "./$slave"; done; return; fi
    case $PWD in */virtual/block/* | */rbd* | */session[0-9]*) return ;; esac # Loop, RAM, NBD, Ceph and iSCSI.
    ! grep -qs 'Instance Storage' device/model || return
    { tr -d ' -' <device/serial | sed -n 's/^vol\([0-9a-f]\{8,17\}\)$/vol-\1/p'; } 2>/dev/null | grep . || echo "${PWD##*/}"
)

disks_of() {
    case $1 in 0:*) ;; *) disks_under "/sys/dev/block/$1"; return ;; esac
    name=$(readlink -f "$2") # btrfs has no device number, and names any one of its devices.
    for found in /sys/fs/btrfs/*/devices/"${name##*/}"; do
        for member in "${found%/*}"/*; do disks_under "$member"; done
    done
}

# Leaves out mounts that a later one hides, and paths with line breaks, which could forge a line.
# Each file system's shortest path sorts first, so that only the long paths of container mounts run out of room.
awk -F '[ ]' '
    function hidden(id,    path) {
        if ((id, at[id]) in child) return 1
        for (; (id in parent) && id != parent[id]; id = parent[id])
            for (path = at[id]; sub("/[^/]*$", "", path) && path != "";) if ((parent[id], path) in child) return 1
    }
    { at[$1] = $5; parent[$1] = $2; if ($1 != $2) child[$2, $5] = 1 }
    ($3 !~ /^0:/ || $(NF - 2) == "btrfs") && $5 !~ /\\012|\r/ { number[$1] = $3; source[$1] = $(NF - 1) }
    END {
        for (id in number) if (!hidden(id)) {
            shown[id] = n = number[id]
            if (!(n in best) || length(at[id]) < length(at[best[n]])) best[n] = id
        }
        for (id in shown) print (best[shown[id]] != id), length(at[id]), number[id], "/" source[id], at[id]
    }
' /proc/self/mountinfo | sort -k 1,1n -k 2,2n -k 5 | sed 's/\\/\\0/g' | while read -r _ _ number source path; do
    disks=$(disks_of "$number" "$source" | sort -u) path=$(printf %b "$path")
    [ -n "$disks" ] || continue
    # The way there may lead through a hung NFS mount. The slash rules out a mounted file.
    blocks=$(timeout -s KILL 5 stat -f -c '%S %b %f %a' "$path/" 2>/dev/null) || continue
    sizes=$(echo "$blocks" | { read -r unit all free usable; echo $((unit * all)) $((unit * (all - free))) $((unit * usable)); })
    lines=$(for disk in $disks; do printf 'cfn-inplace-mount: %s %s %s\n' "$disk" "$sizes" "$path"; done)
    [ $((room -= ${#lines} + 1)) -ge 0 ] || break
    printf '%s\n' "$lines"
done
exit 0
