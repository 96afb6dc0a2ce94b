# Runs src/guest/*.ps1 against stand-ins for the Storage cmdlets. They model what the scripts rely on, and
# prove their logic only: nothing here is Windows.
$ErrorActionPreference = 'Stop'
$source = Get-Content -Raw "$PSScriptRoot/../../src/guest/windows.ps1"

function New-Partition($number, $offset, $size, $type = 'Basic', $letter = 'D') {
    [pscustomobject]@{
        DiskNumber = 0; PartitionNumber = $number; Offset = [long]$offset; Size = [long]$size; Type = $type
        DriveLetter = $letter; AccessPaths = @(if ($letter) { "${letter}:\" }) + '\\?\Volume{1}\'
        Volume = [pscustomobject]@{ FileSystem = 'NTFS'; Size = $size - 4KB; SizeRemaining = 1MB; AllocationUnitSize = 4KB }
    }
}

function New-Disk($number, $serial, $partitions) {
    $partitions | ForEach-Object { $_.DiskNumber = $number }
    [pscustomobject]@{
        Number = $number; SerialNumber = $serial; AdapterSerialNumber = $null; Size = 30GB; RealSize = 30GB
        PartitionStyle = 'GPT'; LogicalSectorSize = 512; IsOffline = $false; IsReadOnly = $false
        Partitions = @($partitions); NumberOfPartitions = @($partitions).Count
    }
}

function Get-Disk($Number) { $disks | Where-Object { $null -eq $Number -or $_.Number -eq $Number } }
function Update-Disk($Number) { Get-Disk $Number | ForEach-Object { $_.Size = $_.RealSize } }
function Update-HostStorageCache { Update-Disk }
function Start-Sleep($Seconds) { }
function Get-Volume($Partition) { $Partition.Volume.PSObject.Copy() }

function Get-Partition($DiskNumber, $PartitionNumber, $DriveLetter) {
    (Get-Disk $DiskNumber).Partitions | Where-Object {
        (-not $PartitionNumber -or $_.PartitionNumber -eq $PartitionNumber) -and
        (-not $DriveLetter -or $_.DriveLetter -eq $DriveLetter)
    }
}

function Get-PartitionSupportedSize {
    param([Parameter(ValueFromPipelineByPropertyName)]$DiskNumber, [Parameter(ValueFromPipelineByPropertyName)]$PartitionNumber)
    @{ SizeMax = (Get-Disk $DiskNumber).Size - (Get-Partition $DiskNumber $PartitionNumber).Offset - 1MB }
}

function Resize-Partition {
    param([Parameter(ValueFromPipelineByPropertyName)]$DiskNumber, [Parameter(ValueFromPipelineByPropertyName)]$PartitionNumber, $Size)
    $resized = Get-Partition $DiskNumber $PartitionNumber
    $gain = $Size - $resized.Size
    if ($gain -lt 1MB) { throw 'Size Not Supported' }
    $resized.Size += $gain
    $resized.Volume.Size += $gain
    $resized.Volume.SizeRemaining += $gain
}

function diskpart {
    $script = @($input) -join '; '
    Assert ($script -match '^select disk (\d+); select partition (\d+); extend$') "diskpart got: $script"
    $extended = Get-Partition $Matches[1] $Matches[2]
    $gain = (Get-Disk $Matches[1]).Size - $extended.Offset - 1MB - $extended.Size
    $extended.Size += $gain
    $extended.Volume.Size += $gain
    $extended.Volume.SizeRemaining += $gain
}

function Assert($condition, $what) { if (-not $condition) { throw $what } }

# Runs the script as a file, checks its one line and its status, and returns the result.
function Expect($mode, $gib, $verdict, $text = '', $logicalVolume = '') {
    $sizes = "$($disks.Partitions.Size)"
    Set-Content $file ("`$mode = '$mode'`n`$volume_id = 'vol-0123456789abcdef0'`n`$size_gib = '$gib'`n" +
        "`$current_gib = '30'`n`$device = 'xvdf'`n`$logical_volume = '$logicalVolume'`n`$named_mount = '$namedMount'`n$source")
    $console, $captured = [Console]::Out, [IO.StringWriter]::new()
    [Console]::SetOut($captured)
    try { $stray = & $file } finally { [Console]::SetOut($console) }
    $line = "$captured".TrimEnd()
    Assert (-not $stray -and $line -match '^cfn-inplace-result: (.*)$') "expected one result line: $stray $line"
    $script:report = ConvertFrom-Json $Matches[1]
    Assert ($report.verdict -eq $verdict -and $report.message.Contains($text)) "expected $verdict ${text}: $line"
    Assert ($LASTEXITCODE -eq [int]($verdict -eq 'failed')) "exit status $LASTEXITCODE"
    Assert ($report.commands -is [array]) "commands is not a list: $line"
    Assert (($verdict -eq 'grown') -eq ("$($disks.Partitions.Size)" -ne $sizes)) "partition sizes do not fit $verdict"
}

# Runs mounts.ps1, and expects exactly these lines after their prefix.
function Expect-Mounts($lines, $status = 0) {
    Set-Content $file ("`$mode = 'mounts'`n" + (Get-Content -Raw "$PSScriptRoot/../../src/guest/mounts.ps1"))
    $console, $errors, $captured = [Console]::Out, [Console]::Error, [IO.StringWriter]::new()
    [Console]::SetOut($captured)
    [Console]::SetError([IO.TextWriter]::Null)
    try { $stray = & $file } finally { [Console]::SetOut($console); [Console]::SetError($errors) }
    $wanted = -join ($lines | ForEach-Object { "cfn-inplace-mount: $_" + [Environment]::NewLine })
    Assert (-not $stray -and "$captured" -ceq $wanted) "expected ${wanted}got $stray $captured"
    Assert ($LASTEXITCODE -eq $status) "exit status $LASTEXITCODE"
}

$onSystem = 'vol-0aaaaaaaaaaaaaaaa 32210153472 32209104896 1048576'
$onData = 'vol-0123456789abcdef0 32194424832 32193376256 1048576'

$cases = [ordered]@{
    mounts = { Expect-Mounts "$onSystem C:\", "$onData D:\" }
    mounts_in_folders = {
        $data.Partitions[1].AccessPaths += 'C:\mnt\my data\', "C:\a`ncfn-inplace-mount: forged\"
        Expect-Mounts "$onSystem C:\", "$onData D:\", "$onData C:\mnt\my data\"
    }
    mounts_by_serial = {
        $data.SerialNumber, $data.AdapterSerialNumber = '0000_0001.', 'vol-0123456789abcdef0 _0000'
        $system.SerialNumber = 'AWS1A2B3C4D5E6F7A8B9'
        Expect-Mounts "$onData D:\"
    }
    mounts_skip_locked = { $data.Partitions[1].Volume.Size = 0; Expect-Mounts "$onSystem C:\" }
    mounts_skip_offline_and_empty = { $system.IsOffline = $true; $data.NumberOfPartitions = 0; Expect-Mounts @() }
    mounts_when_a_cmdlet_fails = { function Get-Volume { Write-Error Failed }; Expect-Mounts @() 1 }
    whole_procedure = {
        Expect probe 50 ready
        $data.RealSize = 50GB
        Expect grow 50 grown
        Assert ($report.free_before -eq 1MB -and $report.free_after -eq 20GB + 1MB) 'free space'
        Assert ($report.mount_point -ceq 'D:\' -and $report.filesystem -ceq 'ntfs') 'names'
        Assert ($system.Partitions[0].Size -lt 30GB) 'the other disk has grown'
        Expect grow 50 unchanged
    }
    serial_on_the_adapter = {
        $data.SerialNumber, $data.AdapterSerialNumber = '0000_0001.', 'vol0123456789abcdef0 _0000'
        Expect probe 50 ready 'D:\'
    }
    unknown_serial = { $data.SerialNumber = 'vol0123456789abcdef1'; Expect probe 50 failed 'Cannot tell' }
    no_serials = {
        $system.SerialNumber = $data.SerialNumber = $null
        Expect probe 50 failed 'Cannot tell'
        $system.Size = 40GB
        Expect probe 50 ready 'D:\'
    }
    no_drive_letter = {
        $data.Partitions[1].AccessPaths = @('\\?\Volume{1}\')
        Expect probe 50 ready 'Partition 2 of disk 1'
        Assert ($null -eq $report.mount_point) 'mount point'
    }
    the_new_size_never_comes = { Expect grow 50 failed 'still has 30 GiB' }
    mbr_past_2_tib = { $data.PartitionStyle = 'MBR'; Expect probe 2047 ready; Expect probe 2048 blocked '2 TiB' }
    small_clusters = { Expect probe 16384 ready; Expect probe 16385 blocked '16384 GiB' }
    recovery_partition_in_the_way = {
        $data.Partitions += New-Partition 3 (30GB - 1MB) 1MB Recovery $null
        $data.RealSize = 50GB
        Expect probe 50 blocked Recovery
        Expect grow 50 blocked Recovery
    }
    offline = { $data.IsOffline = $true; Expect probe 50 manual offline }
    no_partitions = { $data.NumberOfPartitions = 0; Expect probe 50 manual 'no partition' }
    not_ntfs = { $data.Partitions[1].Volume.FileSystem = 'ReFS'; Expect probe 50 manual 'not NTFS' }
    logical_volume = { Expect probe 50 failed 'no LVM' 'vg/lv' }
    another_drive_is_named = { $namedMount = 'Z:'; Expect probe 50 blocked 'Z: is not on partition' }
    only_the_partition_has_grown = {
        $data.RealSize = 50GB
        $data.Partitions[1].Size += 20GB
        Expect grow 50 failed 'extend filesystem'
    }
    a_cmdlet_fails = {
        function Resize-Partition { Write-Error "Access`ndenied" }
        function diskpart { }
        $data.RealSize = 50GB
        Expect grow 50 failed denied
    }
    defragsvc_is_disabled = {
        function Get-PartitionSupportedSize { Write-Error Failed }
        $data.RealSize = 50GB
        Expect grow 50 grown
    }
    pasted = {
        $system.RealSize = $data.RealSize = 50GB
        Invoke-Expression (Get-Content -Raw "$PSScriptRoot/pasted/windows-data.txt")
        Assert ($data.Partitions[1].Size -gt 49GB -and $system.Partitions[0].Size -lt 30GB) 'data volume'
        Invoke-Expression (Get-Content -Raw "$PSScriptRoot/pasted/windows-root.txt")
        Assert ($system.Partitions[0].Size -gt 49GB) 'root volume'
    }
}

$file = Join-Path ([IO.Path]::GetTempPath()) "$(New-Guid).ps1"
$passed = $failed = 0
foreach ($case in $cases.Keys -like ($env:CASES ?? '*')) {
    $system = New-Disk 0 'vol0aaaaaaaaaaaaaaaa_00000001.' (New-Partition 1 1MB (30GB - 2MB) IFS C)
    $data = New-Disk 1 'vol0123456789abcdef0_00000001.' @(
        (New-Partition 1 1MB 15MB Reserved $null), (New-Partition 2 16MB (30GB - 17MB)))
    $disks = $system, $data
    try { & $cases[$case]; "ok      $case"; $passed++ } catch { "FAILED  ${case}: $_"; $failed++ }
}
Remove-Item $file -ErrorAction Ignore
"$passed passed, $failed failed"
exit [int]($failed -gt 0 -or $passed -eq 0)
