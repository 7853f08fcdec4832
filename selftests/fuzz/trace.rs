// SPDX-License-Identifier: GPL-2.0

//! Any bytes, as a trace, leave a valid tree, and give the same output however they are cut up.

#![no_main]

use maple_rs::{
    host::Heap,
    trace::{Console, Replay, Stop},
    tree::Tree,
};
use std::fmt::{Arguments, Write};

#[derive(Debug, Default, PartialEq)]
struct Record {
    output: String,
    pauses: u32,
}

impl Console for Record {
    /// Interrupts a command that asks twice, so that a large `fill` does not take the fuzzer's time.
    fn ready(&mut self) -> Result<(), Stop> {
        self.pauses += 1;
        (self.pauses < 2).then_some(()).ok_or(Stop::Interrupted)
    }

    fn print(&mut self, text: Arguments<'_>) -> Result<(), Stop> {
        self.pauses = 0;
        self.output.write_fmt(text).map_err(|_| Stop::NoMemory)
    }

    fn report(&mut self, message: Arguments<'_>) {
        let message = message.to_string();
        assert!(message.starts_with("line ") && !message.contains(char::is_control));
        self.pauses = 0;
        self.output += &message;
    }
}

/// Goes on after a refused line, as the device does. The buffer is short, so that lines outgrow it.
fn replay(bytes: &[u8], chunk: usize) -> Record {
    let mut replay = Replay::<Heap<4>, _>::new(Tree::new(), (), vec![0; 120]);
    let mut record = Record::default();
    'input: for mut rest in bytes.chunks(chunk) {
        while !rest.is_empty() {
            if replay.feed(&mut rest, &mut record) == Err(Stop::Interrupted) {
                break 'input;
            }
        }
    }
    if record.pauses < 2 {
        let _ = replay.finish(&mut record);
    }
    replay.tree().write().validate().unwrap();
    record
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert_eq!(
        replay(bytes, usize::MAX),
        replay(bytes, 1 + bytes.len() % 5)
    );
});
