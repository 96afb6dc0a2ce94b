# The cases for src/guest/mounts.sh, which loop.sh includes. The mounts are real. The script skips loop devices,
# so what sysfs says about the disks is made up.
# shellcheck shell=bash
# shellcheck disable=SC2154 # lib.sh sets here, dir, disk and mnt.
VOLUME=vol-0123456789abcdef0

cover() { mount -t tmpfs tmpfs "$1" && defer umount "$1"; }
also_at() { mkdir -p "$2" && mount --bind "$1" "$2" && defer umount "$2"; }

# sysfs_disk PATH [SERIAL [MODEL]]
sysfs_disk() {
    mkdir -p "$dir/sys/$1/device"
    [[ -z ${2:-} ]] || printf '%-20s\n' "$2" >"$dir/sys/$1/device/serial"
    printf '%-40s\n' "${3:-Amazon Elastic Block Store}" >"$dir/sys/$1/device/model"
}

sysfs_partition() { mkdir -p "$dir/sys/$1" && echo 1 >"$dir/sys/$1/partition"; }

# sysfs_stack NAME LOWER...
sysfs_stack() {
    mkdir -p "$dir/sys/virtual/block/$1/slaves"
    for lower in "${@:2}"; do ln -s "$dir/sys/$lower" "$dir/sys/virtual/block/$1/slaves/"; done
}

# Makes $disk appear as the given made-up device. The machine's own disks disappear.
appears_as() {
    mountpoint -q /sys/dev/block || cover /sys/dev/block
    ln -sfn "$dir/sys/$1" "/sys/dev/block/$(mountpoint -x "$disk")"
}

small_ext4() { new_disk && mount_new ext4 "$disk" "$1" -O ^has_journal && sync -f "$mnt"; }
on_ebs() { small_ext4 "$1" && sysfs_disk nvme1n1 "${VOLUME/-/}" && appears_as nvme1n1; }

list_mounts() { output=$(timeout 60 "${shell:-sh}" -c "mode='mounts'"$'\n'"$(<"$here/../../src/guest/mounts.sh")" 2>&1); }

# expect_mounts [DISK PATH]...: exactly these lines, with the figures of df, and nothing on stderr.
expect_mounts() {
    local wanted=''
    while (($#)); do
        wanted+="cfn-inplace-mount: $1 $(df -B1 --output=size,used,avail "$2" | tail -n 1 | xargs) $2"$'\n'
        shift 2
    done
    list_mounts
    [[ $output == "${wanted%$'\n'}" ]] || fail "expected: ${wanted}got: $output"
}

case_mounts_skip_loop_devices() { small_ext4 "$dir/a"; list_mounts; [[ $output != *"$dir"* ]]; }

case_mounts_name_the_disk() {
    on_ebs "$dir/a"
    expect_mounts $VOLUME "$mnt"
    sysfs_disk nvme2n1 vol-1a2b3c4d && sysfs_partition nvme2n1/nvme2n1p1 && appears_as nvme2n1/nvme2n1p1
    expect_mounts vol-1a2b3c4d "$mnt"
    sysfs_partition xvda/xvda1 && appears_as xvda/xvda1
    expect_mounts xvda "$mnt"
    sysfs_disk xvda1 && appears_as xvda1
    expect_mounts xvda1 "$mnt"
    sysfs_disk nvme3n1 AWS1A2B3C4D5E6F7A8B9 'Amazon EC2 NVMe Instance Storage' && appears_as nvme3n1
    expect_mounts
    sysfs_disk host2/session1/sdb && appears_as host2/session1/sdb
    expect_mounts
}

case_mounts_follow_lvm_and_raid() {
    on_ebs "$dir/a"
    for name in xvdf/xvdf1 xvdf/xvdf2 virtual/block/md0/md0p1; do sysfs_partition $name; done
    sysfs_stack md0 nvme1n1 xvdf/xvdf1
    sysfs_stack dm-0 virtual/block/md0/md0p1 xvdf/xvdf2
    sysfs_stack dm-1 virtual/block/dm-0
    appears_as virtual/block/dm-1
    expect_mounts $VOLUME "$mnt" xvdf "$mnt"
}

case_mounts_btrfs_on_two_disks() {
    local members
    new_disk && first=$disk
    new_disk
    mount_new btrfs "$disk" '' "$first" && sync -f "$mnt"
    members=$(dirname /sys/fs/btrfs/*/devices/"${disk##*/}")
    cover /sys/dev/block && cover "$members"
    sysfs_disk xvdf && ln -s "$dir/sys/xvdf" "$members/${first##*/}"
    sysfs_disk xvdg && ln -s "$dir/sys/xvdg" "$members/${disk##*/}"
    expect_mounts xvdf "$mnt" xvdg "$mnt"
}

case_mounts_in_several_odd_places() {
    local odd="$dir/it's 1 \"odd\""$'\t'"\\012 \\c \$place * é "
    on_ebs "$dir/a"
    also_at "$mnt" "$odd"
    also_at "$mnt" "$dir/b"$'\n'"cfn-inplace-mount: xvdz 1 1 1 /forged"
    touch "$dir/file" && mount --bind "$mnt/file1" "$dir/file" && defer umount "$dir/file"
    for shell in sh bash; do expect_mounts $VOLUME "$mnt" $VOLUME "$odd"; done
}

case_mounts_hidden_or_hung() {
    on_ebs "$dir/a"
    also_at "$mnt" "$dir/covered" && cover "$dir/covered"
    mkdir "$dir/hung" && also_at "$mnt" "$dir/hung/below"
    exec 8<>/dev/fuse # Nothing answers, as with a dead NFS server.
    mount -i -t fuse -o fd=8,rootmode=40000,user_id=0,group_id=0 hung "$dir/hung" && defer umount -cil "$dir/hung"
    SECONDS=0
    expect_mounts $VOLUME "$mnt"
    ((SECONDS < 5))
}

case_mounts_of_containers_give_way() {
    local long
    long=$dir/$(printf '%0200d/' {1..10})
    small_ext4 "${long}only/place" && sysfs_disk xvdf && appears_as xvdf
    on_ebs "$dir/a"
    for n in {1..15}; do also_at "$mnt" "$long$n"; done
    list_mounts
    ((${#output} < 24000))
    [[ $output == *" $dir/a"$'\n'*" ${long}only/place"$'\n'*" ${long}1"$'\n'* ]]
}
