# The first process of the QEMU guest: linux.sh with ext4, btrfs, LVM, LUKS, RAID and NVMe serial numbers.
# shellcheck shell=bash source-path=SCRIPTDIR
[[ $$ == 1 ]] || { echo 'This fills the root file system. It runs only as the init of the guest of qemu.sh.' >&2; exit 2; }
export PATH=/usr/sbin:/usr/bin DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mountpoint -q /dev || mount -t devtmpfs devtmpfs /dev
mount -t tmpfs -o size=1500M tmpfs /run
mkdir /run/lock /run/cryptsetup
ln -s /proc/self/fd /dev/fd
modprobe -a loop xfs btrfs dm-mod dm-crypt raid0 raid1
source "$(dirname "$0")/lib.sh"

by_name() {
    hide_serial_numbers
    defer umount /sys/block/*/device/serial
}

new_group() {
    vgcreate -q "$1" "$2"
    defer vgchange -q -an "$1"
}

# Makes $disk the NVMe disk of 2 GiB with the given serial number, with a partition of 1 GiB.
nvme_disk() {
    disk=$(lsblk -dnpo NAME,SERIAL | awk -v serial="$1" '$2 == serial { print $1 }')
    device=/dev/sdf current_gib=1 volume_id=vol-${1#vol}
    printf '%s\n' 'label: gpt' ',1G' | sfdisk -q --wipe-partitions always "$disk"
}

root_disk() {
    mnt=/ device=/dev/sda1 volume_id=vol-0aaaaaaaaaaaaaaaa
    disk=$(lsblk -dnpo NAME,SERIAL | awk '/vol0aaaa/ { print $1 }')
    write_files
}

# Runs, as a person would, the commands on stdin, and expects 1 GiB more.
by_hand() {
    local before
    before=$(size_of)
    stand_in sudo 'exec env "$@"'
    bash -c "$(cat)"
    has_gained "$GIB" "$before"
}

case_ext4() { by_name; new_disk 'label: gpt' ','; mount_new ext4 "${disk}p1"; whole_procedure; }
case_ext3() { by_name; new_disk; mount_new ext3 "$disk"; enlarge 2; expect_growth 2; }
case_btrfs() { by_name; new_disk 'label: dos' ','; mount_new btrfs "${disk}p1"; whole_procedure; }

case_btrfs_second_device() {
    by_name
    new_disk
    mount_new btrfs "$disk"
    new_disk
    btrfs device add "$disk" "$mnt" && defer umount "$mnt"
    enlarge 2
    expect_growth 2
}

case_ext4_without_64bit_is_blocked_past_16_tib() {
    by_name
    new_disk
    mount_new ext4 "$disk" '' -O ^64bit
    expect probe 16384 ready
    expect probe 16385 blocked 64bit
}

case_boot_in_the_way_is_blocked() {
    by_name
    new_disk 'label: gpt' ',800M' ','
    mount_new ext4 "${disk}p2" /boot
    mount_new ext4 "${disk}p1"
    expect_untouched probe 2 blocked '(/boot)'
}

case_lvm_one_volume_beside_swap() {
    by_name
    new_disk 'label: gpt' ','
    new_group one-vg "${disk}p1"
    lvcreate -q -n swap -L 32M one-vg && mkswap -q /dev/one-vg/swap
    lvcreate -q -n data -l 100%FREE one-vg
    mount_new xfs /dev/one-vg/data
    whole_procedure
}

case_lvm_several_volumes() {
    by_name
    new_disk
    new_group several "$disk"
    lvcreate -q -n logs -L 100M several
    lvcreate -q -n data -l 100%FREE several
    mount_new ext4 /dev/several/data
    enlarge 2
    expect_untouched grow 2 manual 'several/data, several/logs'
    logical_volume=several/typo expect_untouched grow 2 failed 'not among'
    logical_volume=several/data expect_growth 2
    [[ $(blockdev --getsize64 /dev/several/logs) == $((100 << 20)) ]]
}

case_lvm_volume_of_the_named_mount_point() {
    by_name
    new_disk
    new_group named "$disk"
    lvcreate -q -n var -L 400M named
    lvcreate -q -n zoo -l 100%FREE named
    mount_new ext4 /dev/named/zoo
    mount_new ext4 /dev/named/var
    local other
    other=$(blockdev --getsize64 /dev/named/zoo)
    named_mount=$mnt logical_volume=named/zoo expect_untouched probe 2 blocked 'is not on that'
    named_mount=$mnt whole_procedure
    [[ $(blockdev --getsize64 /dev/named/zoo) == "$other" ]]
}

case_lvm_with_etc_on_the_full_volume() {
    by_name
    new_disk
    new_group filled "$disk"
    lvcreate -q -n root -l 100%FREE filled
    mount_new ext4 /dev/filled/root
    cp -r /etc/lvm "$mnt/lvm"
    fill_up
    enlarge 2
    LVM_SYSTEM_DIR=$mnt/lvm expect_growth 2
}

case_lvm_on_a_partition_with_etc_on_the_full_volume() {
    by_name
    new_disk 'label: gpt' ','
    new_group crammed "${disk}p1"
    lvcreate -q -n root -l 100%FREE crammed
    mount_new ext4 /dev/crammed/root
    cp -r /etc/lvm "$mnt/lvm"
    fill_up
    enlarge 2
    LVM_SYSTEM_DIR=$mnt/lvm expect_growth 2
}

case_lvm_striped_is_manual() {
    by_name
    new_disk && first=$disk
    new_disk
    new_group striped "$first" && vgextend -q striped "$disk"
    lvcreate -q -n data -i 2 -l 100%FREE striped
    expect probe 2 manual 'not a linear volume'
}

case_luks_commands_work() {
    by_name
    new_disk 'label: gpt' ','
    printf secret >"$dir/key"
    cryptsetup -q luksFormat --type luks1 --pbkdf-force-iterations 1000 "${disk}p1" "$dir/key"
    expect probe 2 manual locked
    cryptsetup open --key-file "$dir/key" "${disk}p1" vault && defer cryptsetup close vault
    mount_new ext4 /dev/mapper/vault
    enlarge 2
    expect_untouched grow 2 manual LUKS
    result '.commands[]' | by_hand
}

new_array() {
    new_disk && first=$disk first_image=$image
    new_disk
    mdadm -q --create /dev/md0 --run --assume-clean --level "$1" --raid-devices 2 "$first" "$disk"
    defer mdadm -q --stop /dev/md0
}

case_raid1_commands_work() {
    by_name
    new_array 1
    mount_new ext4 /dev/md0
    enlarge 2
    disk=$first image=$first_image enlarge 2
    expect_untouched grow 2 manual RAID
    echo frozen >/sys/block/md0/md/sync_action
    result '.commands[]' | by_hand
}

case_raid0_is_blocked() { by_name; new_array 0; expect probe 2 blocked raid0; }

case_nvme_by_serial_among_look_alikes() {
    nvme_disk vol0123456789abcdef1
    other=$disk
    mount_new xfs "${disk}p1" '' -f
    nvme_disk vol0123456789abcdef0
    mount_new xfs "${disk}p1" '' -f
    expect_growth 2
    [[ $(blockdev --getsize64 "${other}p1") == "$GIB" ]]
}

case_nvme_unknown_serial_does_not_fall_back_to_the_name() {
    new_disk
    mount_new ext4 "$disk"
    expect probe 2 failed 'Is it attached'
}

case_pasted_data() {
    nvme_disk vol0123456789abcdef0
    mount_new xfs "${disk}p1" '' -f
    by_hand <"$here/pasted/linux-data.txt"
}

case_pasted_lvm() {
    nvme_disk vol0123456789abcdef0
    new_group pasted "${disk}p1"
    lvcreate -q -y -n data -l 100%FREE pasted
    mount_new ext4 /dev/pasted/data '' -F
    by_hand <"$here/pasted/linux-lvm.txt"
}

case_pasted_lvm_that_was_not_named() {
    nvme_disk vol0123456789abcdef0
    new_group unnamed "${disk}p1"
    lvcreate -q -y -n data -l 100%FREE unnamed
    mount_new ext4 /dev/unnamed/data '' -F
    by_hand <"$here/pasted/linux-data.txt"
}

# The root can grow only once. A partition behind it holds back 1 GiB for the second of these cases.
case_root_1_pasted() {
    root_disk
    echo 'start=2100M,size=1M' | sfdisk -q --no-reread --force --append "$disk"
    sed s/vol0123456789abcdef0/vol0aaaaaaaaaaaaaaaa/ "$here/pasted/linux-root.txt" | by_hand
    sfdisk -q --no-reread --force --delete "$disk" 2
}

case_root_2_full() {
    root_disk
    before=$(size_of) current_gib=1
    fill_up
    expect probe 3 ready '"mount_point":"/","free_before":0,'
    expect grow 3 grown
    has_gained $((900 << 20)) "$before"
}

echo "Linux $(uname -r)"
run_cases /run
echo o >/proc/sysrq-trigger
sleep 60
