# cfn-inplace: grows the file system on one EBS volume or, as a probe, only tells whether it could.
# Safe to repeat. Prints one line on stdout, and logs on stderr.
# shellcheck shell=sh
# shellcheck disable=SC2317,SC2329 # Some functions are called only by trap or attempt.
# shellcheck disable=SC2154 # mode, volume_id, size_gib, current_gib, device, logical_volume and named_mount are set above.
set -u
export LC_ALL=C LVM_SUPPRESS_FD_WARNINGS=1 PATH="$PATH:/usr/sbin:/sbin:/usr/bin:/bin"

GIB=1073741824
SLACK=4194304 # What alignment and a backup GPT may leave unused at the end of a disk.
WAIT_SECONDS=120
target=$((size_gib * GIB))
verdict=failed message='The script stopped unexpectedly. It is safe to run again.'
filesystem='' mount_point='' free_before='' free_after='' commands=''
partition='' table='' physical_volume='' by_hand='' note='' boots='' named_number=''

json() {
    [ -n "$1" ] || { printf null; return; }
    printf '"%s"' "$(printf %s "$1" | tr '\n\t' '  ' | tr -c ' -~' '?' | cut -c 1-700 | sed 's/[\\"]/\\&/g')"
}

# Every way out leads here, so no child's status gets through: the SSM agent reboots the machine on 194.
report() {
    [ "$verdict" = manual ] || commands=''
    printf 'cfn-inplace-result: {"verdict":"%s","message":%s,"filesystem":%s,"mount_point":%s,' \
        "$verdict" "$(json "$message")" "$(json "$filesystem")" "$(json "$mount_point")"
    printf '"free_before":%s,"free_after":%s,"commands":[%s]}\n' "${free_before:-null}" "${free_after:-null}" "$commands"
    [ "$verdict" = failed ] || exit 0
    exit 1
}
trap report EXIT
trap 'exit 1' HUP INT TERM

finish() { verdict=$1 message=$2; exit 0; }
suggest() { commands="$commands${commands:+,}$(json "$1")"; }
have() { command -v "$1" >/dev/null 2>&1; }
need() { have "$1" || finish failed "$1 is not installed. Install $2 and try again."; }
bytes() { echo $(($(cat "/sys/class/block/$1/${2:-size}") * 512)); }
end_of() { echo $(($(bytes "$1" start) + $(bytes "$1"))); }
signature() { blkid -p -o value -s "${2:-TYPE}" "/dev/$1"; }
holder_of() { for path in "/sys/class/block/$1/holders"/*; do [ ! -e "$path" ] || echo "${path##*/}"; done | head -n 1; }
space() { echo $(($(stat -f -c "%S * $1" "$mount_point"))); }
lvm_field() { lvm "$1" --noheadings -o "$2" "$3" | tr -d ' ' | sort -u; }
quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }

attempt() {
    output=$("$@" 2>&1)
    status=$?
    printf '+ %s\n%s\n' "$*" "$output" >&2
    return $status
}
last_words() { printf %s "$output" | tail -n 4; }
run() { attempt "$@" || finish failed "$1 failed: $(last_words)"; }

find_disk() {
    wanted="vol${volume_id#vol-}" nitro=''
    for path in /sys/block/*; do
        [ -r "$path/device/serial" ] || continue
        [ -e "$path/dev" ] || continue # A hidden path of a multipath NVMe disk.
        case $(tr -d ' -' <"$path/device/serial") in
            "$wanted") disk=${path##*/}; return ;;
            vol*) nitro=yes ;;
        esac
    done
    [ -z "$nitro" ] || finish failed "No disk has the serial number of $volume_id. Is it attached to this instance?"
    find_disk_by_name
}

# Xen shows no serial numbers, so the name and the size must both fit.
find_disk_by_name() {
    name=${device#/dev/} disk=''
    case $name in
        sd* | xvd* | hd*)
            suffix=${name#*d}
            letters=${suffix%%[0-9]*}
            names="xvd$letters sd$letters hd$letters"
            [ "$suffix" = "$letters" ] || names="$names xvd$suffix sd$suffix"
            ;;
        nvme*) names='' ;; # Their order changes from boot to boot.
        *) names=$name ;;
    esac
    for name in $names; do
        [ -e "/sys/block/$name" ] || continue
        [ -z "$disk" ] || finish failed "Both /dev/$disk and /dev/$name could be $device. Grow the right one by hand."
        disk=$name
    done
    [ -n "$disk" ] || finish failed "No disk has the serial number of $volume_id or a name like $device."
    case $disk in xvd*)
        [ -e /sys/class/block/xvda ] || [ -e /sys/class/block/xvda1 ] ||
            finish failed "This kernel shifts the letters of its disks, so /dev/$disk may not be $device. Grow it by hand."
        ;;
    esac
    size=$(bytes "$disk")
    [ "$size" -eq "$target" ] || [ "$size" -eq $((current_gib * GIB)) ] ||
        finish failed "/dev/$disk has $((size / GIB)) GiB, so it does not seem to be $volume_id. Grow the right disk by hand."
}

wait_for_size() {
    waited=0
    while [ "$(bytes "$disk")" -lt "$target" ]; do
        [ $waited -lt $WAIT_SECONDS ] || finish failed \
            "/dev/$disk still has $(($(bytes "$disk") / GIB)) GiB, not $size_gib. Try again; a kernel before 4.2 may need a reboot."
        for path in "/sys/block/$disk/device/rescan_controller" "/sys/block/$disk/device/rescan"; do
            [ ! -w "$path" ] || echo 1 >"$path"
        done
        sleep 2
        waited=$((waited + 2))
    done
}

# Prints a directory where the device is mounted, writable if $2 is rw, and not hidden by a later mount.
mount_of() {
    sources="/dev/$1"
    for path in /sys/fs/btrfs/*/devices/"$1"; do # btrfs names any one of its devices, and has no device number.
        [ -e "$path" ] || continue
        for member in "${path%/*}"/*; do
            sources="$sources /dev/${member##*/}"
            [ ! -e "$member/dm/name" ] || sources="$sources /dev/mapper/$(cat "$member/dm/name")"
        done
    done
    awk -v number="$(cat "/sys/class/block/$1/dev")" -v sources=" $sources " -v access="${2:-r}" '
        { at[NR] = $5; top[$5] = NR }
        ($3 == number || index(sources, " " $(NF - 1) " ")) && index($6, access) == 1 && index($NF, access) == 1 { ours[NR] = 1 }
        END { for (i = 1; i <= NR; i++) if (ours[i] && top[at[i]] == i) print length(at[i]), at[i] }
    ' /proc/self/mountinfo | sort -n | sed 's/\\/\\0/g' | while read -r _ path; do
        path=$(printf %b "$path")
        if [ -d "$path" ] && mountpoint -q "$path"; then printf '%s\n' "$path"; break; fi
    done
}

holds_data() {
    case $(signature "$1") in swap | vfat) return 1 ;; esac
    case $(mount_of "$1") in
        /boot | /boot/* | /efi) return 1 ;;
        '') [ -n "$(holder_of "$1")" ] ;;
    esac
}

# Sets $named_number to the device number of what is mounted where the user said.
find_named_mount() {
    named_number=$(mountpoint -d "$named_mount" 2>/dev/null) || finish blocked "Nothing is mounted at $named_mount."
    case $named_number in 0:*) # btrfs has no device number.
        named_number=$(mountpoint -x "$(findmnt -nvo SOURCE "$named_mount" | tail -n 1)")
        ;;
    esac
}

# Whether the named file system is on this device, or on one that is built on it.
carries_named_mount() (
    [ "$(cat "/sys/class/block/$1/dev")" != "$named_number" ] || exit 0
    for path in "/sys/class/block/$1/holders"/*; do
        if [ -e "$path" ] && carries_named_mount "${path##*/}"; then exit 0; fi
    done
    exit 1
)
kernel_name() { basename "$(readlink "/sys/dev/block/$(mountpoint -x "$1")")"; }

# New space appears at the end of the disk, so only the partition that lies last can take it, whatever its number.
choose_partition() {
    in_use='' root=''
    for path in "/sys/block/$disk"/*/partition; do
        [ -e "$path" ] || return 0
        name=${path%/partition} && name=${name##*/}
        if [ -z "$partition" ] || [ "$(end_of "$name")" -gt "$(end_of "$partition")" ]; then partition=$name; fi
        [ "$(signature "$name")" != zfs_member ] || finish manual "/dev/$name belongs to ZFS. Use zpool online -e."
        if holds_data "$name"; then in_use=$name; fi
        case $(mount_of "$name") in
            /) root=$name boots=yes ;;
            /boot) boots=yes ;;
        esac
    done
    number=$(cat "/sys/class/block/$partition/partition")
    [ -z "$named_number" ] || carries_named_mount "$partition" || finish blocked \
        "$named_mount is not on /dev/$partition, which lies last on the disk and alone can take the new space."
    if [ -n "$in_use" ] && ! holds_data "$partition"; then
        kind=$(mount_of "$partition") && kind=${kind:-$(signature "$partition")}
        finish blocked "/dev/$partition (${kind:-unused}) lies between /dev/${root:-$in_use} and the new space. Move or remove it first."
    fi
    [ "${root:-$partition}" = "$partition" ] || note=' It lies last on the disk; / keeps its size.'
    table=$(signature "$disk" PTTYPE)
    case $table in
        gpt) ;;
        dos)
            [ "$target" -le $((4294967296 * $(cat "/sys/block/$disk/queue/logical_block_size"))) ] || finish blocked \
                "/dev/$disk has an MBR partition table, which ends at 2 TiB. Convert it to GPT, or stay within 2048 GiB."
            ;;
        *) finish manual "/dev/$disk has a partition table that is neither GPT nor MBR. Grow it with its own tools." ;;
    esac
    numbers=$number
    if [ "$table" = dos ] && [ "$number" -gt 4 ]; then # The extended partition around it grows first.
        numbers="$(partx -g -o NR,TYPE "/dev/$disk" | awk '$2 ~ /^0x(5|f|85)$/ { print $1 }') $number"
    fi
    for each in $numbers; do suggest "TMPDIR=/run growpart /dev/$disk $each"; done
}

choose_logical_volume() {
    need lvm lvm2
    physical_volume=/dev/$layer
    [ ! -e "/sys/class/block/$layer/dm/name" ] || physical_volume=/dev/mapper/$(cat "/sys/class/block/$layer/dm/name")
    suggest "pvresize $physical_volume"
    group=$(lvm_field pvs vg_name "$physical_volume")
    [ -n "$group" ] || finish manual "$physical_volume is in no volume group that LVM can see."
    choices=''
    for name in $(lvm_field lvs lv_name "$group"); do
        [ "$(signature "$group/$name")" = swap ] || choices="$choices${choices:+, }$group/$name"
        if [ -n "$named_number" ] && [ -b "/dev/$group/$name" ] && carries_named_mount "$(kernel_name "/dev/$group/$name")"; then
            logical_volume=${logical_volume:-$group/$name}
        fi
    done
    [ -n "$choices" ] || finish manual "Volume group $group has no logical volume to grow."
    case ${logical_volume:=$choices} in *,*)
        commands=''
        finish manual "Volume group $group has several logical volumes. Choose one with --logical-volume: $choices."
        ;;
    esac
    case ", $choices," in
        *", $logical_volume,"*) ;;
        *) finish failed "$logical_volume is not among the logical volumes of $physical_volume: $choices." ;;
    esac
    [ "$(lvm_field lvs segtype "$logical_volume")" = linear ] ||
        finish manual "$logical_volume is not a linear volume (it may be thin, striped or mirrored). Extend it with lvextend."
    suggest "lvextend $logical_volume $physical_volume"
    [ -b "/dev/$logical_volume" ] || finish manual "$logical_volume is not active. Activate and mount it, then try again."
    layer=$(kernel_name "/dev/$logical_volume")
}

# Goes up through RAID, LUKS and LVM, and leaves in $layer the device that holds the file system.
find_top_layer() {
    layer=${partition:-$disk}
    while :; do
        holder=$(holder_of "$layer") kind=$(signature "$layer")
        case $holder:$kind in
            md*)
                level=$(cat "/sys/class/block/$holder/md/level")
                case $level in raid0 | linear)
                    finish blocked "/dev/$layer is in the $level array /dev/$holder, which cannot use larger members. Add a volume to it instead."
                    ;;
                esac
                by_hand="/dev/$layer is in the RAID array /dev/$holder. Grow every member's volume and partition before the array."
                suggest "mdadm --grow /dev/$holder --size=max"
                layer=$holder
                ;;
            :linux_raid_member) finish manual "/dev/$layer is in a RAID array that is not running. Assemble it and try again." ;;
            :crypto_LUKS) finish manual "/dev/$layer is encrypted with LUKS and locked. Open and mount it, then try again." ;;
            *:crypto_LUKS)
                by_hand="/dev/$layer is encrypted with LUKS, and growing it may take its passphrase.${by_hand:+ }$by_hand"
                suggest "cryptsetup resize $(quoted "$(cat "/sys/class/block/$holder/dm/name")")"
                layer=$holder
                ;;
            *:LVM2_member)
                [ -z "$physical_volume" ] || finish manual "/dev/$layer holds LVM inside LVM. Grow it by hand."
                choose_logical_volume
                ;;
            *) break ;;
        esac
    done
    [ -z "$logical_volume" ] || [ -n "$physical_volume" ] ||
        finish failed "/dev/$disk holds no LVM volume, so it cannot hold $logical_volume. Leave out --logical-volume."
}

inspect_filesystem() {
    filesystem=$kind
    case $filesystem in
        ext3 | ext4 | xfs | btrfs) ;;
        '') finish manual "${by_hand:-/dev/$layer holds no file system that Linux recognises.}" ;;
        *) finish manual "/dev/$layer holds $filesystem, which needs its own tools. Only ext3, ext4, XFS and btrfs are grown." ;;
    esac
    mount_point=$(mount_of "$layer" rw)
    if [ -z "$mount_point" ]; then
        commands='' mount_point=$(mount_of "$layer")
        [ -n "$mount_point" ] || finish manual "/dev/$layer is not mounted. Mount it and try again."
        finish manual "$mount_point is read-only, perhaps after an error (see dmesg). Make it writable and try again."
    fi
    free_before=$(space %a) size_before=$(space %b)
    case $filesystem in
        xfs)
            need xfs_growfs xfsprogs
            suggest "xfs_growfs -d $(quoted "$mount_point")"
            ;;
        btrfs)
            need btrfs btrfs-progs
            member_id=$(btrfs inspect-internal dump-super "/dev/$layer" | awk '$1 == "dev_item.devid" { print $2 }')
            [ -n "$member_id" ] || finish failed "btrfs could not read the device id of /dev/$layer."
            suggest "btrfs filesystem resize $member_id:max $(quoted "$mount_point")"
            ;;
        *)
            need resize2fs e2fsprogs
            check_ext_limit
            suggest "resize2fs /dev/$layer"
            ;;
    esac
}

check_ext_limit() {
    header=$(dumpe2fs -h "/dev/$layer" 2>/dev/null) || return 0
    case $header in *' 64bit'*) return 0 ;; esac
    limit=$((4294967296 * $(stat -f -c %S "$mount_point")))
    [ "$target" -le $limit ] || finish blocked \
        "$mount_point lacks the 64bit feature, so it ends at $((limit / GIB)) GiB. Convert it offline with resize2fs -b, or stay within that size."
}

partition_is_short() { [ -n "$partition" ] && [ $(($1 - $(end_of "$partition"))) -gt $SLACK ]; }

# The sfdisk of util-linux before 2.26 has no --json, and does not know GPT.
have_sfdisk() { sfdisk --help 2>&1 | grep -q -e --json; }
extend_with_sfdisk() { echo ', +' | sfdisk --no-reread --force -N "$1" "/dev/$disk"; }

grow_partition() {
    for each in $numbers; do
        if have growpart; then
            # growpart 0.33 goes on to run pvresize, which fails on a full disk. The partition has grown by then.
            attempt growpart "/dev/$disk" "$each" || [ $status -eq 1 ] || [ "${output#*lvm resize failed}" != "$output" ] ||
                finish failed "growpart failed: $(last_words)"
        else
            attempt extend_with_sfdisk "$each" || finish failed "sfdisk failed: $(last_words)"
        fi
    done
    # An earlier run may have written the table and died before it told the kernel.
    if partition_is_short "$(bytes "$disk")"; then partx -u --nr "$number" "/dev/$disk" >&2; fi
    if partition_is_short "$(bytes "$disk")"; then
        finish failed "/dev/$partition still does not reach the end of the disk: $(last_words)"
    fi
}

# LVM refuses to work if it cannot archive its metadata in /etc, which may be on the full disk.
grow_logical_volume() {
    no_files='backup { archive = 0 backup = 0 }'
    run pvresize --config "$no_files" "$physical_volume"
    [ "$(lvm_field pvs pv_pe_count "$physical_volume")" = "$(lvm_field pvs pv_pe_alloc_count "$physical_volume")" ] ||
        run lvextend --config "$no_files" "$logical_volume" "$physical_volume"
}

grow() {
    if partition_is_short "$(bytes "$disk")"; then grow_partition; fi
    [ -z "$physical_volume" ] || grow_logical_volume
    case $filesystem in
        xfs) run xfs_growfs -d "$mount_point" ;;
        btrfs) run btrfs filesystem resize "$member_id:max" "$mount_point" ;;
        *) run resize2fs "/dev/$layer" ;;
    esac
    [ -z "$physical_volume" ] || attempt vgcfgbackup "$group"
    free_after=$(space %a)
    [ "$(space %b)" -gt "$size_before" ] || finish unchanged "$subject already fills its space.$note"
    finish grown "$subject has grown.$note"
}

main() {
    [ "$(id -u)" -eq 0 ] || finish failed 'The script must run as root.'
    need blkid util-linux
    for path in /dev/shm /run; do # growpart needs a temporary directory, and the disk may be full.
        if [ -w $path ] && [ "$(stat -f -c %T $path)" = tmpfs ]; then export TMPDIR=$path; fi
    done
    find_disk
    if [ "$mode" = grow ]; then
        # Run Command may deliver twice. Locking a file in sysfs takes no space, and ends with the process.
        exec 9<"/sys/block/$disk/size"
        flock -w 600 9 || finish failed "Another run is still growing /dev/$disk. Try again later."
        wait_for_size
    fi
    [ -z "${named_mount:-}" ] || find_named_mount
    choose_partition
    find_top_layer
    [ -z "$named_number" ] || carries_named_mount "$layer" ||
        finish blocked "The new space would go to ${logical_volume:-/dev/$layer}, and $named_mount is not on that."
    inspect_filesystem
    [ "$mount_point" != / ] || boots=yes
    [ "$table:$boots" != dos:yes ] || [ "$size_gib" -lt 2048 ] || finish blocked \
        "/dev/$disk boots from an MBR partition table, which ends at 2047 GiB. Convert it to GPT, or stay within that size."
    [ -z "$by_hand" ] || finish manual "$by_hand"
    if partition_is_short "$target"; then have_sfdisk || need growpart 'cloud-utils-growpart or cloud-guest-utils'; fi
    subject="$mount_point ($filesystem on ${logical_volume:-/dev/$layer})"
    [ "$mode" = grow ] || finish ready "$subject can be grown.$note"
    grow
}

main </dev/null
