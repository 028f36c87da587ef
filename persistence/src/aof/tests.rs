use super::*;
use crate::disk::Contents;
use crate::resp::write_command;

/// Scans in memory and through a buffer, which must agree.
fn scan_bytes(bytes: &[u8]) -> Scan {
    let file: Contents = Box::new(bytes.to_vec());
    let found = scan(bytes.into(), 0, &mut drop).unwrap();
    assert_eq!(scan(ByteSource::File(&file), 0, &mut drop).unwrap(), found);
    found
}

fn commands(bytes: &[u8]) -> Vec<Vec<u8>> {
    let file: Contents = Box::new(bytes.to_vec());
    let mut commands = Vec::new();
    let keep = |words: &[&[u8]], _| {
        commands.push(words.join(&b' '));
        Ok::<_, crate::error::Damage>(())
    };
    for_each_command(ByteSource::File(&file), 0..bytes.len(), keep).unwrap();
    commands
}

#[test]
fn the_end_of_the_buffer_may_fall_anywhere() {
    let (sample, _) = sample(true);
    let expected = commands(&sample);
    for len in ((256 << 10) - sample.len() - 100..256 << 10).chain([3 << 20]) {
        let mut file = Vec::new();
        write_command(&mut file, &["SET", "filler", &"x".repeat(len)]);
        annotate(&mut file, 0);
        file.extend(&sample);
        assert_eq!(
            scan_bytes(&file),
            Scan {
                sound_len: file.len(),
                damage: None,
                last_commit: Some(file.len()),
                annotated: Vec::from_iter(Some(0..file.len()))
            }
        );
        assert_eq!(commands(&file)[1..], expected);
        file[len / 2] ^= 1;
        assert_eq!(scan_bytes(&file).damage.unwrap().offset(), 0);
    }
}

/// A file whose values look like commands and annotations, and the ends of its commands outside transactions.
fn sample(is_annotated: bool) -> (Vec<u8>, Vec<usize>) {
    let tricky = if is_annotated {
        "\r\n*1\r\n$4\r\nPING\r\n#MT:1:0:2d06800538d394c2\r\n\0\0"
    } else {
        "a plain value"
    };
    let commits: [&[&[&str]]; 4] = [
        &[],
        &[&["SET", "one", tricky], &["SET", "two", "some more text"]],
        &[
            &["MULTI"],
            &["SET", "three", tricky],
            &["INCR", "n"],
            &["EXEC"],
        ],
        &[&["DEL", "one"]],
    ];
    let (mut bytes, mut ends) = (Vec::new(), vec![0]);
    for commands in commits {
        let start = bytes.len();
        for words in commands {
            write_command(&mut bytes, words);
            ends.extend((commands[0] != ["MULTI"] || *words == ["EXEC"]).then_some(bytes.len()));
        }
        if is_annotated {
            annotate(&mut bytes, start);
            ends.push(bytes.len());
        }
    }
    (bytes, ends)
}

#[test]
fn a_file_cut_anywhere_keeps_every_whole_command_and_transaction() {
    for (bytes, ends) in [sample(true), sample(false)] {
        for (len, zeros) in (0..=bytes.len()).flat_map(|len| [(len, 0), (len, 1), (len, 4096)]) {
            let sound_len = *ends.iter().rfind(|&&end| end <= len).unwrap();
            let file = [&bytes[..len], &vec![0; zeros]].concat();
            let found = scan_bytes(&file);
            assert_eq!(
                (found.sound_len, found.damage),
                (sound_len, None),
                "{len} and {zeros} zeros"
            );
        }
    }
}

#[test]
fn no_changed_byte_changes_the_commands_unnoticed() {
    let (bytes, _) = sample(true);
    for (offset, byte) in
        (0..bytes.len()).flat_map(|offset| b"019*$#\r\n\0x".map(|byte| (offset, byte)))
    {
        let mut file = bytes.clone();
        file[offset] = byte;
        match scan_bytes(&file) {
            Scan {
                sound_len,
                damage: None,
                ..
            } => {
                assert_eq!(
                    commands(&file[..sound_len]),
                    commands(&bytes),
                    "{byte} at {offset}"
                )
            }
            Scan { sound_len, .. } => {
                assert!(
                    commands(&bytes).starts_with(&commands(&file[..sound_len])),
                    "{byte} at {offset}"
                )
            }
        }
    }
}

#[test]
fn a_wrong_length_in_a_file_without_annotations_is_no_cut() {
    let (bytes, ends) = sample(false);
    let file = String::from_utf8(bytes)
        .unwrap()
        .replace("$14\r\n", "$914\r\n");
    assert_eq!(
        scan_bytes(file.as_bytes()).damage.unwrap().offset(),
        ends[1]
    );
}

#[test]
fn a_cut_in_a_value_that_holds_commands_is_a_cut_without_annotations_too() {
    let mut bytes = Vec::new();
    write_command(
        &mut bytes,
        &["SET", "key", &"*1\r\n$4\r\nPING\r\n".repeat(3)],
    );
    assert_eq!(scan_bytes(&bytes[..bytes.len() - 8]).damage, None);
}

#[test]
fn a_manifest_as_people_save_it_is_read() {
    let clean = "file \"a b\\n.1.base.rdb\" seq 1 type b\nfile a.2.incr.aof seq 2 type i\n";
    let saved = "\u{feff}# note\r\n\r\nFILE \"a b\\n.1.base.rdb\" seq 1 type B\r\nfile x seq 1 type h\r\nseq 2 file a.2.incr.aof type i startoffset 0";
    assert_eq!(
        Manifest::parse(saved.as_bytes()).unwrap().to_string(),
        clean
    );
    for (text, cause) in [
        ("", "lists no file"),
        ("file a seq x type i", "its seq"),
        ("file ../a seq 1 type i", "is a path"),
        (
            "file a seq 2 type i\nfile b seq 1 type i",
            "offset 20: the files are out of order",
        ),
    ] {
        assert!(
            Manifest::parse(text.as_bytes())
                .unwrap_err()
                .to_string()
                .contains(cause),
            "{text}"
        );
    }
}
