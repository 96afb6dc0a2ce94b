# What loop.sh and guest.sh share. A case is a function named case_*, and runs in a subshell with `set -e`.
# shellcheck shell=bash
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck disable=SC2034 # The cases use it.
GIB=$((1 << 30))
cleanups=()

fail() { echo "$*"; exit 1; }
defer() { cleanups=("$(printf '%q ' "$@")" "${cleanups[@]}"); }
clean_up() { for step in "${cleanups[@]}"; do eval "$step" || true; done; }

# Without serial numbers the script goes by name, as on Xen, and can only find the loop device that it is given.
hide_serial_numbers() {
    for serial in /sys/block/*/device/serial; do
        [[ ! -e $serial ]] || mount --bind /dev/null "$serial"
    done
}

# Makes $disk, a sparse loop device of 1 GiB, with the partitions that the arguments give in sfdisk's language.
new_disk() {
    image=$(mktemp -p "$dir")
    truncate -s 1G "$image"
    disk=$(losetup --find --show --partscan "$image")
    defer losetup -d "$disk"
    device=$disk current_gib=1
    (($#)) || return 0
    printf '%s\n' "$@" | sfdisk -q "$disk"
    [[ -e ${disk}p1 ]] || partx -a "$disk" # Some kernels cannot read partition tables.
}

enlarge() { truncate -s "$1G" "$image" && losetup -c "$disk"; }

# mount_new TYPE DEVICE [DIRECTORY]: makes a file system, and mounts it as $mnt with files in it.
mount_new() {
    "mkfs.$1" -q "${@:4}" "$2" >/dev/null
    mnt=${3:-$(mktemp -d -p "$dir")}
    mkdir -p "$mnt"
    mount "$2" "$mnt"
    defer umount "$mnt"
    write_files
}

write_files() {
    for n in 1 2 3; do head -c "${n}M" /dev/urandom >"$mnt/file$n"; done
    sums=$(cd "$mnt" && sha256sum file?)
}

files_are_intact() {
    sync -f "$mnt"
    for file in "$mnt"/file?; do dd if="$file" iflag=nocache count=0 status=none; done
    [[ $(cd "$mnt" && sha256sum file?) == "$sums" ]] || fail 'the files have changed'
}

size_of() { echo $(($(stat -f -c '%S * %b' "$mnt"))); }

fill_up() {
    local n=0 size
    for size in 256M 16M 1M 64K 4K; do
        while fallocate -l $size "$mnt/filler$((n++))" 2>/dev/null; do :; done
    done
    sync -f "$mnt"
    while mkdir "$mnt/directory$((n++))" 2>/dev/null; do :; done
    ! head -c 64K /dev/zero 2>/dev/null >"$mnt/last" || fail 'the file system is not full'
}

# expect MODE GIB VERDICT [TEXT]: runs the script, and checks its one line of output and its status.
expect() {
    local status=0 wanted_status=0 text
    text=$(printf "%s='%s'\n" mode "$1" volume_id "${volume_id:-vol-00000000000000000}" size_gib "$2" \
        current_gib "$current_gib" device "$device" logical_volume "${logical_volume:-}" named_mount "${named_mount:-}"
        cat "$here/../../src/guest/linux.sh")
    output=$("${shell:-sh}" -c "$text") || status=$?
    echo "$1: $output"
    [[ $output == 'cfn-inplace-result: '* && $output != *$'\n'* ]] || fail 'expected one result line'
    [[ $3 != failed ]] || wanted_status=1
    [[ $status == "$wanted_status" ]] || fail "exit status $status"
    [[ $output == *"\"verdict\":\"$3\""*"${4:-}"* ]] || fail "expected $3 ${4:-}"
}

result() { jq -r "$1" <<<"${output#*: }"; }

layout() { sfdisk -d "$disk" 2>&1; size_of; }

# Like expect, and neither the partition table nor the file system's size may change.
expect_untouched() {
    local before
    before=$(layout)
    expect "$@"
    [[ $(layout) == "$before" ]] || fail 'the layout has changed'
}

# has_gained BYTES SIZE_BEFORE: but for a tenth, which metadata may take.
has_gained() {
    (($(size_of) - $2 > $1 * 9 / 10)) || fail "the size went from $2 to $(size_of)"
    files_are_intact
}

expect_growth() {
    local before
    before=$(size_of)
    expect grow "$1" grown
    has_gained $((($1 - current_gib) * GIB)) "$before"
    [[ $(result '.free_after > .free_before') == true ]] || fail 'no more free space was reported'
}

# What the product does: probe, enlarge the volume, grow; and then once more.
whole_procedure() {
    expect_untouched probe 2 ready
    enlarge 2
    expect_growth 2
    expect_untouched grow 2 unchanged
}

# Puts a program with the given body first on the PATH.
stand_in() {
    mkdir -p "$dir/bin"
    printf '#!/bin/sh\n%s\n' "$2" >"$dir/bin/$1"
    chmod +x "$dir/bin/$1"
    PATH=$dir/bin:$PATH
}

run_cases() {
    local name status passed=0 failed=0 work
    work=$(mktemp -d -p "$1")
    for name in $(compgen -A function case_); do
        # shellcheck disable=SC2053 # CASES is a pattern.
        [[ ${name#case_} == ${CASES:-*} ]] || continue
        dir=$work/$name
        mkdir "$dir"
        (set -eu; trap clean_up EXIT; "$name") >"$work/log" 2>&1
        status=$?
        if ((status == 0)); then
            echo "ok      ${name#case_}" && passed=$((passed + 1))
        else
            echo "FAILED  ${name#case_}" && sed 's/^/        /' "$work/log" && failed=$((failed + 1))
        fi
        rm -rf --one-file-system "$dir"
    done
    rm -rf --one-file-system "$work"
    echo "$passed passed, $failed failed"
    ((passed > 0 && failed == 0))
}
