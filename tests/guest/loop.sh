# linux.sh on loop devices of this kernel, with XFS. `run` starts it in a mount namespace of its own.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/lib.sh"
source "$(dirname "$0")/mounts.sh"

gpt_with_xfs() { new_disk 'label: gpt' ',' && mount_new xfs "${disk}p1" "$@"; }
plain_xfs() { new_disk && mount_new xfs "$disk"; }

without_growpart() {
    local program
    program=$(command -v growpart)
    mount --bind /dev/null "$program" && defer umount "$program"
}

case_gpt() { gpt_with_xfs; whole_procedure; }
case_mbr() { new_disk 'label: dos' ','; mount_new xfs "${disk}p1"; whole_procedure; }
case_unpartitioned() { plain_xfs; whole_procedure; }
case_bash_as_sh() { shell=bash; gpt_with_xfs; whole_procedure; }

case_mbr_logical_partition() {
    new_disk 'label: dos' ',16M' ',,5' 'p5: type=83'
    mount_new xfs "${disk}p5"
    whole_procedure
}

case_highest_number_lies_first() { # As on Amazon Linux.
    new_disk 'label: gpt' 'p128: start=2048,size=2048' 'p1: start=4096'
    mount_new xfs "${disk}p1"
    whole_procedure
}

case_only_the_last_of_two_grows() {
    new_disk 'label: gpt' ',400M' ','
    mount_new xfs "${disk}p1"
    mount_new xfs "${disk}p2"
    whole_procedure
    [[ $(blockdev --getsize64 "${disk}p1") == $((400 << 20)) ]]
}

case_gpt_past_2_tib() { gpt_with_xfs; expect probe 2049 ready; }
case_sfdisk_gpt() { without_growpart; gpt_with_xfs; whole_procedure; sfdisk --verify "$disk"; }
case_sfdisk_mbr_logical_partition() { without_growpart; case_mbr_logical_partition; }

case_full_with_its_temporary_directory() {
    gpt_with_xfs
    fill_up
    enlarge 2
    TMPDIR=$mnt expect_growth 2
    (($(result .free_before) < 1 << 20))
    head -c 8M /dev/zero >"$mnt/room"
}

case_free_space_is_what_df_shows() {
    plain_xfs
    sync -f "$mnt"
    before=$(df -B1 --output=avail "$mnt" | tail -n 1)
    enlarge 2
    expect grow 2 grown
    (($(result .free_before) == before && $(result .free_after) == $(df -B1 --output=avail "$mnt" | tail -n 1)))
}

case_odd_mount_point() {
    gpt_with_xfs "$dir/it's 1 \"odd\" \\ \$place"
    whole_procedure
    [[ $(result .mount_point) == "$mnt" && $(result .filesystem) == xfs ]]
}

case_after_a_run_that_grew_only_the_partition() {
    gpt_with_xfs
    enlarge 2
    growpart "$disk" 1
    expect_growth 2
}

case_after_a_run_that_did_not_tell_the_kernel() {
    gpt_with_xfs
    enlarge 2
    echo ', +' | sfdisk -q --no-reread --no-tell-kernel --force -N 1 "$disk"
    (($(blockdev --getsize64 "${disk}p1") < GIB))
    expect_growth 2
}

case_delivered_twice_at_once() {
    gpt_with_xfs
    enlarge 2
    before=$(size_of)
    for n in 1 2; do (expect grow 2 grown >"$dir/out$n" || true) & done
    wait
    [[ $(grep -ho '"verdict":"[a-z]*"' "$dir"/out? | sort | xargs) == 'verdict:grown verdict:unchanged' ]]
    has_gained "$GIB" "$before"
}

case_waits_for_the_new_size() {
    gpt_with_xfs
    stand_in sleep "truncate -s 2G $image && losetup -c $disk"
    expect_growth 2
}

case_the_new_size_never_comes() {
    gpt_with_xfs
    stand_in sleep true
    expect_untouched grow 2 failed 'still has 1 GiB'
}

case_mbr_past_2_tib_is_blocked() {
    new_disk 'label: dos' ','
    mount_new xfs "${disk}p1"
    expect probe 2048 ready
    expect_untouched probe 2049 blocked '2 TiB'
    enlarge 2049
    expect_untouched grow 2049 blocked '2 TiB'
}

case_mbr_boot_disk_ends_at_2047_gib() {
    new_disk 'label: dos' ','
    mount_new xfs "${disk}p1" /boot
    expect probe 2047 ready
    expect_untouched probe 2048 blocked '2047 GiB'
}

case_swap_in_the_way_is_blocked() {
    new_disk 'label: gpt' ',900M' ',,S'
    mkswap -q "${disk}p2"
    mount_new xfs "${disk}p1"
    expect_untouched probe 2 blocked "${disk}p2 (swap)"
    enlarge 2
    expect_untouched grow 2 blocked "${disk}p2 (swap)"
}

case_unused_partition_in_the_way_is_blocked() {
    new_disk 'label: dos' ',900M' ','
    mount_new xfs "${disk}p1"
    expect_untouched probe 2 blocked "${disk}p2 (unused)"
}

case_empty_disk() { new_disk; expect probe 2 manual 'no file system'; }
case_swap_disk() { new_disk; mkswap -q "$disk"; expect probe 2 manual 'holds swap'; }
case_not_mounted() { new_disk; mkfs.xfs -q "$disk"; enlarge 2; expect grow 2 manual 'not mounted'; }
case_read_only() { gpt_with_xfs; mount -o remount,ro "$mnt"; enlarge 2; expect_untouched grow 2 manual read-only; }

case_hidden_by_another_mount() {
    plain_xfs
    mount -t tmpfs tmpfs "$mnt" && defer umount "$mnt"
    enlarge 2
    expect grow 2 manual 'not mounted'
}

case_wrong_size_is_another_disk() { gpt_with_xfs; enlarge 3; expect_untouched grow 2 failed 'does not seem to be'; }
case_only_the_named_file_system_grows() {
    new_disk 'label: gpt' ',400M' ','
    mount_new xfs "${disk}p1" && first=$mnt
    mount_new xfs "${disk}p2"
    named_mount=$first expect_untouched probe 2 blocked "$first is not on ${disk}p2"
    named_mount=$dir/nowhere expect_untouched probe 2 blocked 'Nothing is mounted'
    named_mount=$mnt/ whole_procedure
}

case_logical_volume_without_lvm() { plain_xfs; logical_volume=vg/lv expect probe 2 failed 'no LVM'; }

case_a_tool_exits_with_the_reboot_code() {
    gpt_with_xfs
    enlarge 2
    stand_in xfs_growfs 'printf "no\t\033[1m\"luck\"\n"; exit 194'
    expect grow 2 failed
    [[ $(result .message) == 'xfs_growfs failed: no ?[1m"luck"' ]]
}

case_growpart_does_nothing() {
    gpt_with_xfs
    enlarge 2
    stand_in growpart 'echo NOCHANGE; exit 1'
    expect_untouched grow 2 failed 'does not reach the end'
}

case_terminated() {
    plain_xfs
    # shellcheck disable=SC2016 # The stand-in expands it.
    stand_in sleep 'kill -TERM $PPID'
    expect grow 2 failed 'stopped unexpectedly'
}

# Replaces the list of disks and /dev, so that each given name is the loop device and no other disk exists.
xen_names() {
    local numbers name
    numbers=$(stat -c '%Hr %Lr' "$disk")
    for place in /sys/block /sys/class/block /dev; do mount -t tmpfs tmpfs $place && defer umount -l $place; done
    mknod /dev/null c 1 3
    for name; do
        ln -s "/sys/dev/block/${numbers/ /:}" "/sys/block/$name"
        ln -s "/sys/dev/block/${numbers/ /:}" "/sys/class/block/$name"
        mknod "/dev/$name" b "${numbers% *}" "${numbers#* }"
    done
}

case_xen_names() {
    plain_xfs
    xen_names xvda xvdf xvdg sdg nvme1n1
    device=/dev/sdf expect probe 2 ready /dev/xvdf
    device=xvdf expect probe 2 ready /dev/xvdf
    device=/dev/sda1 expect probe 2 ready /dev/xvda
    device=/dev/sdg expect probe 2 failed 'Both /dev/xvdg and /dev/sdg'
    device=/dev/sdh expect probe 2 failed 'No disk'
    device=/dev/nvme1n1 expect probe 2 failed 'No disk'
}

case_xen_shifted_letters() {
    plain_xfs
    xen_names xvde xvdf
    device=/dev/sdf expect probe 2 failed 'shifts the letters'
}

hide_serial_numbers
run_cases /var/tmp
