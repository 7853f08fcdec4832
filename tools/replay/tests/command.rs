// SPDX-License-Identifier: GPL-2.0

//! Runs `maple-replay` as a user does.

use maple_rs::trace::{MAX_ENTRIES, MAX_LINE};
use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    thread,
};

/// The exit status, standard output and standard error.
fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut child = Command::new(env!("CARGO_BIN_EXE_maple-replay"))
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = thread::scope(|scope| {
        // A replay that refuses a line does not read the rest.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

fn replay(input: impl AsRef<[u8]>) -> (i32, String, String) {
    run(&["-"], input)
}

#[test]
fn every_case_gives_its_answers() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../selftests/cases");
    let mut count = 0;
    for path in fs::read_dir(cases)
        .unwrap()
        .map(|file| file.unwrap().path())
    {
        let expected: String = (fs::read_to_string(&path).unwrap().lines())
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| Some(format!("{}\n", line.split_once("=> ")?.1)))
            .collect();
        assert_eq!(
            run(&[path.to_str().unwrap()], ""),
            (0, expected, String::new()),
            "{path:?}"
        );
        count += 1;
    }
    assert!(count >= 3);
}

#[test]
fn the_way_that_a_trace_was_saved_makes_no_difference() {
    let trace = "# caf\u{e9}\nstore 0x1f max 7 => ok\n\nload 31 => 31-max=0x7 # note\nerase 0 => none\ncount => 2\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{trace}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let forms: [Vec<u8>; 10] = [
        trace.into(),
        trace.replace('\n', "\r\n").into(),
        trace.replace('\n', "\r").into(),
        trace.replace(' ', " \t\u{a0}").into(),
        trace.to_uppercase().into(),
        trace.trim_end().into(),
        format!("\u{feff}{trace}\u{1a}").into(),
        trace.chars().map(|c| c as u8).collect(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for form in forms {
        let answers = "ok\n31-18446744073709551615=7\nnone\n1\n";
        assert_eq!(
            replay(&form),
            (1, answers.into(), "line 6: expected 2, got 1\n".into()),
            "{form:?}"
        );
    }
}

#[test]
fn the_first_difference_is_named_and_the_replay_goes_on() {
    let (status, answers, message) = replay("fill 2 4 2\nlist 0 9 => 0-1=0\ncount => 9\n");
    assert_eq!((status, &*answers), (1, "ok\n0-1=0 4-5=1\n2\n"));
    assert_eq!(message, "line 2: expected 0-1=0, got 0-1=0 4-5=1\n");
}

#[test]
fn a_long_list_is_shown_around_its_difference() {
    let expected: String = (0..100)
        .map(|i| format!(" {i}-{i}={}", if i == 60 { 0 } else { i }))
        .collect();
    let (status, _, message) = replay(format!("fill 100 1 1\nlist 0 max =>{expected}"));
    assert_eq!(status, 1);
    assert!(
        message.contains("60-60=0") && message.contains("60-60=60") && message.len() < 400,
        "{message}"
    );
}

#[test]
fn an_unreadable_line_ends_the_replay_with_its_number_and_cause() {
    let long = "#".repeat(MAX_LINE + 1);
    let fill = format!("fill {} 1 1", MAX_ENTRIES + 1);
    for (line, cause) in [
        (&b"frob 1"[..], "unknown command `frob`"),
        (b"\x1b[2J", "unknown command `\\u{1b}[2J`"),
        (b"store 1 2", "`store FIRST LAST VALUE`"),
        (b"count 1", "wrong number of operands"),
        (b"rgap 1 2 3 4 5", "`rgap SIZE MIN MAX [ALIGN]`"),
        (b"load -1", "`-1` is not"),
        (b"load +1", "`+1` is not"),
        (b"load 0x", "`0x` is not"),
        (b"load 1,000", "`1,000` is not"),
        (b"load 18446744073709551616", "not a 64-bit number"),
        (b"store 0 0 0x4000000000000000", "above the limit"),
        (b"count =>", "`=>` needs"),
        (b"=> ok", "`=>` needs"),
        (b"load \xff", "not UTF-8"),
        (long.as_bytes(), "longer than the limit"),
        (fill.as_bytes(), "above the limit"),
    ] {
        let (status, answers, message) = replay([b"count\n", line, b"\ncount\n"].concat());
        assert_eq!((status, &*answers), (2, "0\n"), "{cause}");
        assert!(
            message.starts_with("line 2: ") && message.contains(cause),
            "{message}"
        );
    }
    assert_eq!(replay(&long[1..]).0, 0);
}

#[test]
fn a_bad_command_line_is_explained() {
    for (arguments, cause) in [
        (&[][..], "usage:"),
        (&["a", "b"], "usage:"),
        (&["--frob", "-"], "unknown option --frob"),
        (&["/no/such.trace"], "/no/such.trace: No such file"),
        (&["/"], "/: Is a directory"),
    ] {
        let (status, answers, message) = run(arguments, "");
        assert!(
            status == 2 && answers.is_empty() && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_drawing_has_every_entry_and_joins_every_node() {
    let (status, drawing, _) = run(&["--dot", "-"], "fill 300 10 5\n");
    assert!(status == 0 && drawing.starts_with("digraph") && drawing.ends_with("}\n"));
    assert!((0..300).all(|i| drawing.contains(&format!("|{}-{} = {i}", 10 * i, 10 * i + 4))));
    assert_eq!(
        drawing.matches("->").count() + 1,
        drawing.matches("[label=").count()
    );
    assert!(run(&["--dot", "-"], "store 0 0 5").1.contains("0-0 = 5"));
}

#[test]
fn a_trace_that_breaks_off_inside_a_character_is_refused() {
    for trace in [&b"\xff"[..], b"\xfe", b"\xff\xfe\n\0c"] {
        let (status, _, message) = replay(trace);
        assert!(status == 2 && message.starts_with("line "), "{trace:?}");
    }
    assert_eq!(replay(b"\xff\xfe").0, 0);
}

/// The exit status of a shell's command, in which `$0` is the program.
fn in_shell(command: &str) -> Option<i32> {
    let mut shell = Command::new("sh");
    shell.args(["-c", command, env!("CARGO_BIN_EXE_maple-replay")]);
    shell.output().unwrap().status.code()
}

#[test]
fn a_full_disk_leaves_the_exit_status_to_tell() {
    for (command, status) in [
        (r#"echo 'count => 1' | "$0" - 2>/dev/full"#, 1),
        (r#"echo frob | "$0" - 2>/dev/full"#, 2),
        (r#"echo count | "$0" - >/dev/full 2>&1"#, 2),
        (r#""$0" --help >/dev/full"#, 2),
    ] {
        assert_eq!(in_shell(command), Some(status), "{command}");
    }
}

#[test]
fn a_tree_that_fits_in_memory_can_be_drawn() {
    let limited = |kib: u32, option: &str| {
        in_shell(&format!(
            r#"ulimit -v {kib}; echo 'fill 100000 2 1' | "$0" {option} - >/dev/null"#
        ))
    };
    let limits: Vec<_> = (0..1024).map(|step| step * 64).collect();
    let least = limits[limits.partition_point(|&kib| limited(kib, "") != Some(0))];
    assert_eq!(limited(least + 64, "--dot"), Some(0));
    assert_eq!(limited(least - 512, "--dot"), Some(2));
}

#[test]
#[ignore = "takes half a gigabyte; part of `make test-all`"]
fn a_full_tree_refuses_only_what_would_add_an_entry() {
    let (status, _, message) = replay(format!(
        "fill {MAX_ENTRIES} 4 3\ncount => {MAX_ENTRIES}\ninsert 0 0 1 => EEXIST\nstore 0 1 1 => ok\n"
    ));
    assert_eq!(
        (status, &*message),
        (
            2,
            "line 4: the tree would pass the limit of 16777216 entries\n"
        )
    );
    let (status, _, message) = replay(format!(
        "fill {MAX_ENTRIES} 4 3\nstore 0 2 1 => ok\nerase 4\ninsert 3 3 1 => ok\nalloc 1 0 max 1\n"
    ));
    assert!(
        status == 2 && message.starts_with("line 5: the tree would pass"),
        "{message}"
    );
}
