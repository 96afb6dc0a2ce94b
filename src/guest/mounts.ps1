# cfn-inplace: lists the drive letters and mounted folders, with the EBS volume under each. Changes nothing.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

function Get-VolumeId($disk) {
    foreach ($serial in $disk.SerialNumber, $disk.AdapterSerialNumber) {
        if (("$serial" -replace '[\s-]') -match '^vol([0-9a-f]{17}|[0-9a-f]{8})') { return "vol-$($Matches[1])".ToLowerInvariant() }
    }
}

function Write-Mounts($disk) {
    $id = Get-VolumeId $disk
    # Get-Partition fails on a disk without partitions.
    if (-not $id -or $disk.IsOffline -or $disk.NumberOfPartitions -eq 0) { return }
    foreach ($partition in Get-Partition -DiskNumber $disk.Number) {
        $paths = @($partition.AccessPaths | Where-Object { $_ -match '^[A-Z]:[^\r\n]*\z' })
        if (-not $paths) { continue }
        $volume = Get-Volume -Partition $partition
        if (-not $volume.Size) { continue } # Not formatted, or locked by BitLocker.
        $size, $free = [long]$volume.Size, [long]$volume.SizeRemaining
        # Write-Output may wrap the line.
        foreach ($path in $paths) { [Console]::Out.WriteLine("cfn-inplace-mount: $id $size $($size - $free) $free $path") }
    }
}

# The default code page would garble folder names. Without a console it cannot be changed.
try { [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false } catch { }

try { foreach ($disk in Get-Disk) { Write-Mounts $disk } }
catch {
    [Console]::Error.WriteLine("Windows reported an error: $($_.Exception.Message)")
    exit 1
}
exit 0
