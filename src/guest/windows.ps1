# cfn-inplace: grows the NTFS volume on one EBS volume or, as a probe, only tells whether it could.
# Safe to repeat. Prints one line. $mode, $volume_id, $size_gib, $current_gib, $logical_volume and $named_mount are set above.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

$target = [long]$size_gib * 1GB
$slack = 16MB # What alignment and a backup GPT may leave unused at the end of a disk.
$waitSeconds = 120
$result = [ordered]@{
    verdict = 'failed'; message = ''; filesystem = $null; mount_point = $null
    free_before = $null; free_after = $null; commands = @()
}

# Every way out leads here: the SSM agent reboots the machine on status 3010.
function Complete-Run($verdict, $message) {
    $result.verdict = $verdict
    $result.message = $message.Substring(0, [Math]::Min($message.Length, 700))
    # Write-Output would be swallowed by a caller's assignment, and may wrap the line.
    [Console]::Out.WriteLine('cfn-inplace-result: ' + (ConvertTo-Json -InputObject $result -Compress))
    if ($verdict -eq 'failed') { exit 1 }
    exit 0
}

function Get-Serial($disk) {
    @($disk.SerialNumber, $disk.AdapterSerialNumber) | ForEach-Object {
        if (("$_" -replace '[\s-]') -match '^vol([0-9a-f]{17}|[0-9a-f]{8})') { $Matches[0] }
    }
}

function Find-Disk {
    $disks = @(Get-Disk)
    $found = @($disks | Where-Object { @(Get-Serial $_) -contains ($volume_id -replace '-') })
    if (-not ($disks | Where-Object { Get-Serial $_ })) {
        # Old Xen drivers show no serial numbers. The size tells, if only one disk has it.
        $found = @($disks | Where-Object { $_.Size -eq $target -or $_.Size -eq [long]$current_gib * 1GB })
    }
    if ($found.Count -ne 1) {
        Complete-Run failed ("Cannot tell which disk is $volume_id. If it is a dynamic disk, in Storage Spaces or " +
            'without a serial number, extend it in Disk Management.')
    }
    $found[0]
}

function Wait-Size($number) {
    for ($waited = 0; ; $waited += 2) {
        Update-Disk -Number $number
        $disk = Get-Disk -Number $number
        if ($disk.Size -ge $target) { return $disk }
        if ($waited -ge $waitSeconds) {
            Complete-Run failed "Disk $number still has $([Math]::Floor($disk.Size / 1GB)) GiB, not $size_gib. Try again."
        }
        Start-Sleep -Seconds 2
    }
}

function Test-Data($partition) { "$($partition.Type)" -notin 'Recovery', 'System', 'Reserved', 'Unknown' }

# New space appears at the end of the disk, so only the partition that lies last can take it.
function Select-Partition($disk) {
    $number = $disk.Number
    if ($disk.IsOffline -or $disk.IsReadOnly) {
        Complete-Run manual "Disk $number is offline or read-only. Bring it online and try again."
    }
    if ($disk.NumberOfPartitions -eq 0) { Complete-Run manual "Disk $number has no partition to grow." }
    if ("$($disk.PartitionStyle)" -eq 'MBR' -and $target -ge 4GB * $disk.LogicalSectorSize) {
        Complete-Run blocked ("Disk $number has an MBR partition table, which must be under 2 TiB. " +
            'Convert it to GPT, or stay within 2047 GiB.')
    }
    $partitions = @(Get-Partition -DiskNumber $number | Sort-Object Offset)
    $last = $partitions[-1]
    if (Test-Data $last) { return $last }
    if ($partitions | Where-Object { Test-Data $_ }) {
        Complete-Run blocked ("Partition $($last.PartitionNumber) ($($last.Type)) of disk $number lies between " +
            'the data and the new space. Move or remove it first.')
    }
    Complete-Run manual "Disk $number has no basic data partition. Extend it in Disk Management."
}

# The cmdlets need the defragsvc service, and say only "Failed" if it is disabled or busy. diskpart does without.
function Expand-Partition($where) {
    try { Resize-Partition @where -Size (Get-PartitionSupportedSize @where).SizeMax }
    catch {
        $cause = $_.Exception.Message
        $before = (Get-Partition @where).Size
        "select disk $($where.DiskNumber)", "select partition $($where.PartitionNumber)", 'extend' | diskpart | Out-Null
        Update-Disk -Number $where.DiskNumber
        if ((Get-Partition @where).Size -le $before) {
            throw "$cause. diskpart did not extend it either. Check that the service defragsvc is not disabled."
        }
    }
}

function Invoke-Growth {
    if ($logical_volume) { Complete-Run failed 'Windows has no LVM. Leave out --logical-volume.' }
    $disk = Find-Disk
    if ($mode -eq 'grow') { $disk = Wait-Size $disk.Number }
    $partition = Select-Partition $disk
    $paths = @($partition.AccessPaths | ForEach-Object { "$_".TrimEnd('\') })
    if ($named_mount -and $paths -notcontains $named_mount.Replace('/', '\').TrimEnd('\')) {
        Complete-Run blocked ("$named_mount is not on partition $($partition.PartitionNumber), which lies last on " +
            "disk $($disk.Number) and alone can take the new space.")
    }
    $where = @{ DiskNumber = $disk.Number; PartitionNumber = $partition.PartitionNumber }
    $name = "Partition $($partition.PartitionNumber) of disk $($disk.Number)"
    $result.mount_point = $partition.AccessPaths | Where-Object { $_ -match '^[A-Z]:' } | Select-Object -First 1
    if ($result.mount_point) { $name = $result.mount_point = "$($result.mount_point)" }
    else { $result.mount_point = $null }

    $volume = Get-Volume -Partition $partition
    if ($volume.FileSystem) { $result.filesystem = $volume.FileSystem.ToLowerInvariant() }
    if ($result.filesystem -ne 'ntfs') {
        Complete-Run manual "$name is not NTFS, or is locked by BitLocker. Extend it in Disk Management."
    }
    $result.free_before = $volume.SizeRemaining
    $limit = 4GB * $volume.AllocationUnitSize
    if ($limit -gt 0 -and $target - $partition.Offset -gt $limit) {
        Complete-Run blocked ("$name has clusters of $($volume.AllocationUnitSize) bytes, so NTFS ends at " +
            "$($limit / 1GB) GiB. Stay within that size, or move the data to a volume with larger clusters.")
    }
    if ($mode -ne 'grow') { Complete-Run ready "$name (NTFS) can be grown." }

    # Resize-Partition fails when there is nothing to gain.
    if ($disk.Size - $partition.Offset - $partition.Size -gt $slack) {
        Expand-Partition $where
        $partition = Get-Partition @where
    }
    $after = Get-Volume -Partition $partition
    $result.free_after = $after.SizeRemaining
    if ($disk.Size - $partition.Offset - $partition.Size -gt $slack) {
        Complete-Run failed "$name still does not reach the end of the disk. Extend it in Disk Management."
    }
    if ($partition.Size - $after.Size -gt $slack) {
        Complete-Run failed "$name is smaller than its partition. In diskpart, select the volume and run: extend filesystem"
    }
    if ($after.Size -gt $volume.Size) { Complete-Run grown "$name (NTFS) has grown." }
    Complete-Run unchanged "$name (NTFS) already fills its space."
}

try { Invoke-Growth } catch { Complete-Run failed "Windows reported an error: $($_.Exception.Message)" }
