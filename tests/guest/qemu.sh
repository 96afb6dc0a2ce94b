# Boots a small Debian guest with NVMe disks and no network, and runs guest.sh in it.
# Its packages, QEMU included, are unpacked into the directory $1 and are not installed on this machine.
# shellcheck shell=bash
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tree=$1
packages=(bash dash coreutils findutils grep sed mawk util-linux mount kmod jq fdisk cloud-guest-utils e2fsprogs
    xfsprogs btrfs-progs lvm2 mdadm cryptsetup-bin linux-image-cloud-amd64 qemu-system-x86)

unpack() {
    rm -rf --one-file-system "$tree"
    mkdir -p "$tree"/{debs/partial,usr/{bin,sbin,lib,lib64},dev,proc,sys,run,tmp,boot}
    for link in bin sbin lib lib64; do ln -s usr/$link "$tree/$link"; done
    apt-get update -qq
    apt-get install -y -qq --download-only --no-install-recommends -o Dir::State::status=/dev/null \
        -o Dir::Cache::archives="$tree/debs" -o Dir::Cache::pkgcache= -o APT::Sandbox::User=root "${packages[@]}" >/dev/null
    for deb in "$tree"/debs/*.deb; do
        dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$tree" --keep-directory-symlink --exclude=./usr/share/{doc,man,locale}
    done
    rm -r "$tree/debs"
    ln -s mawk "$tree/usr/bin/awk"
    chroot "$tree" depmod "$(basename "$tree"/usr/lib/modules/*)"
    echo "${packages[*]}" >"$tree/packages"
}

[[ -e $tree/packages && $(<"$tree/packages") == "${packages[*]}" ]] || unpack
rm -rf "$tree/project"
mkdir -p "$tree"/project/{src,tests}
cp -r "$here" "$tree/project/tests/"
cp -r "$here/../../src/guest" "$tree/project/src/"

images=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$images"' EXIT

# The emulated NVMe disks cannot grow while the guest runs, so the root disk is enlarged before it boots.
truncate -s 1G "$images/root"
printf '%s\n' 'label: gpt' 'start=2048,size=1000M' | sfdisk -q "$images/root"
mkfs.ext4 -q -d "$tree" -E offset=$((2048 * 512)) "$images/root" 1000M
root=$(sfdisk --part-uuid "$images/root" 1)
truncate -s 3G "$images/root"
truncate -s 2G "$images"/{data,other}

drives=()
for drive in root:vol0aaaaaaaaaaaaaaaa other:vol0123456789abcdef1 data:vol0123456789abcdef0; do
    drives+=(-drive "file=$images/${drive%:*},format=raw,if=none,cache=unsafe,id=${drive%:*}")
    drives+=(-device "nvme,drive=${drive%:*},serial=${drive#*:}")
done
libraries=$tree/usr/lib/x86_64-linux-gnu

QEMU_MODULE_DIR=$libraries/qemu timeout 1200 "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \
    "$tree/usr/bin/qemu-system-x86_64" -L "$tree/usr/share/qemu" -L "$tree/usr/share/seabios" \
    -accel tcg -m 2G -nodefaults -no-user-config -display none -serial stdio -no-reboot "${drives[@]}" \
    -kernel "$tree"/boot/vmlinuz-* -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off root=PARTUUID=$root rootwait rw \
        CASES=${CASES:-*} init=/bin/bash -- /project/tests/guest/guest.sh" </dev/null | tee "$images/console"
grep -q '^[1-9][0-9]* passed, 0 failed' "$images/console"
