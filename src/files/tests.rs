use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{FileAccess, TextFile, write_atomically, write_together};

fn saved(bytes: &[u8]) -> (TempDir, PathBuf) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("stack.yaml");
    fs::write(&path, bytes).unwrap();
    (directory, path)
}

#[test]
fn a_file_is_written_back_in_its_own_encoding() {
    let encoders: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (encode, bom) in encoders.into_iter().map(|encode| (encode, "\u{feff}")).chain([(encoders[0], "")]) {
        let (directory, path) = saved(&encode(&format!("{bom}a: 한😀\r\nb: 8")));
        let file = TextFile::read(&path).unwrap();
        assert_eq!((file.text(), file.path()), ("a: 한😀\r\nb: 8", &*path));
        write_together(&[(&file, "a: 한😀\r\nb: 16")]).unwrap();
        assert_eq!(fs::read(&path).unwrap(), encode(&format!("{bom}a: 한😀\r\nb: 16")));
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

#[test]
fn what_is_not_a_text_file_is_explained() {
    let shift_jis = b"a: 1\nb: \x83\x54\x81\x5b\x83\x6f\x81\x5b\x82\xcc\x90\xe0\x96\xbe\x82\xc5\x82\xb7\n";
    let cases: [(&[u8], &str); 8] = [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\n", "is empty"),
        (b"PK\x03\x04\x00\x00\xff", "is not UTF-8 text"),
        (shift_jis, "is not UTF-8 text (see line 2)"),
        (b"a\0:\0 \x001\0", "saved as UTF-8"),
        (b"\xff\xfe\0\0a\0\0\0", "saved as UTF-8"),
        (b"\xff\xfea\0b", "saved as UTF-8"),
        (&vec![b'a'; 9 << 20], "larger than the limit"),
    ];
    for (bytes, cause) in cases {
        let (_directory, path) = saved(bytes);
        let message = TextFile::read(&path).unwrap_err().to_string();
        assert!(message.contains("stack.yaml") && message.contains(cause), "{message}");
    }
    let directory = TempDir::new().unwrap();
    assert!(TextFile::read(directory.path()).unwrap_err().to_string().contains("is a directory"));
    assert!(TextFile::read(&directory.path().join("absent")).unwrap_err().to_string().contains("does not exist"));
}

#[test]
fn a_file_that_changed_meanwhile_is_left_alone() {
    let (_directory, path) = saved(b"a: 1\n");
    let file = TextFile::read(&path).unwrap();
    fs::write(&path, "a: 2\n").unwrap();
    assert!(write_together(&[(&file, "a: 3\n")]).unwrap_err().to_string().contains("has changed since it was read"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "a: 2\n");
}

#[cfg(unix)]
#[test]
fn modes_and_links_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (directory, path) = saved(b"a: 1\n");
    let mode = || fs::metadata(&path).unwrap().permissions().mode() & 0o777;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o764)).unwrap();
    let link = directory.path().join("link");
    symlink("stack.yaml", &link).unwrap();
    write_together(&[(&TextFile::read(&link).unwrap(), "a: 2\n")]).unwrap();
    assert!(link.is_symlink());
    assert_eq!((fs::read(&path).unwrap(), mode()), (b"a: 2\n".to_vec(), 0o764));

    write_atomically(&path, b"a: 3\n", FileAccess::OwnerOnly).unwrap();
    assert_eq!(mode(), 0o600);

    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    assert!(
        write_together(&[(&TextFile::read(&path).unwrap(), "a: 4\n")]).unwrap_err().to_string().contains("read-only")
    );
}

#[test]
fn a_failed_write_leaves_no_temporary_file() {
    let directory = TempDir::new().unwrap();
    fs::create_dir(directory.path().join("taken")).unwrap();
    assert!(write_atomically(&directory.path().join("taken"), b"x", FileAccess::OwnerOnly).is_err());
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn two_files_are_written_together_or_not_at_all() {
    let directory = TempDir::new().unwrap();
    let [template, values] = ["web.yaml", "prod.txt"].map(|name| {
        fs::write(directory.path().join(name), "old\n").unwrap();
        TextFile::read(&directory.path().join(name)).unwrap()
    });
    fs::write(values.path(), "edited meanwhile\n").unwrap();

    assert!(write_together(&[(&template, "new\n"), (&values, "new\n")]).is_err());
    assert_eq!(fs::read_to_string(template.path()).unwrap(), "old\n");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
}
