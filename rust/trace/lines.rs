// SPDX-License-Identifier: GPL-2.0

//! Cuts a stream of bytes into lines, whatever its line ends and its byte-order mark.

use core::mem;

#[derive(Clone, Copy)]
enum Encoding {
    /// No byte has come yet.
    Unknown,
    Utf8,
    /// `half` is the first byte of an unfinished unit.
    Utf16 {
        big_endian: bool,
        half: Option<u8>,
    },
}

/// What a byte did.
pub(super) enum Step {
    /// The line goes on.
    More,
    /// The line is whole.
    Whole,
    /// The line has outgrown the buffer, and the rest of it will be skipped.
    TooLong,
}

/// A position in the stream. Going back to a copy of it unreads the rest of the same line.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    /// The bytes of this line in the buffer, which are UTF-8 if they came as UTF-16.
    pub(super) len: usize,
    pub(super) number: u64,
    encoding: Encoding,
    after_return: bool,
    skipping: bool,
}

impl Lines {
    pub(super) const START: Self = Self {
        len: 0,
        number: 1,
        encoding: Encoding::Unknown,
        after_return: false,
        skipping: false,
    };

    /// Starts the next line.
    pub(super) fn advance(&mut self) {
        self.len = 0;
        self.number += 1;
        self.skipping = false;
    }

    pub(super) fn push(&mut self, byte: u8, buffer: &mut [u8]) -> Step {
        match &mut self.encoding {
            // UTF-8 never holds these two bytes, so they begin a byte-order mark of UTF-16.
            Encoding::Unknown if byte >= 0xfe => {
                self.encoding = Encoding::Utf16 {
                    big_endian: byte == 0xfe,
                    half: Some(byte),
                };
                Step::More
            }
            Encoding::Unknown | Encoding::Utf8 => {
                self.encoding = Encoding::Utf8;
                self.append(&[byte], buffer)
            }
            Encoding::Utf16 { big_endian, half } => {
                let Some(half) = half.take() else {
                    *half = Some(byte);
                    return Step::More;
                };
                let unit = if *big_endian {
                    [half, byte]
                } else {
                    [byte, half]
                };
                // Only a comment has a use for characters that take two units.
                let c = char::from_u32(u16::from_be_bytes(unit).into())
                    .unwrap_or(char::REPLACEMENT_CHARACTER);
                self.append(c.encode_utf8(&mut [0; 4]).as_bytes(), buffer)
            }
        }
    }

    /// Puts the odd byte at which UTF-16 breaks off into the line, as it is.
    pub(super) fn flush(&mut self, buffer: &mut [u8]) -> Step {
        let odd = match &mut self.encoding {
            Encoding::Utf16 { half, .. } => half.take(),
            _ => None,
        };
        odd.map_or(Step::More, |byte| self.append(&[byte], buffer))
    }

    fn append(&mut self, bytes: &[u8], buffer: &mut [u8]) -> Step {
        let after_return = mem::replace(&mut self.after_return, bytes == b"\r");
        match bytes {
            b"\n" if after_return => Step::More,
            b"\n" | b"\r" => Step::Whole,
            _ if self.skipping => Step::More,
            _ => match buffer.get_mut(self.len..self.len + bytes.len()) {
                Some(room) => {
                    room.copy_from_slice(bytes);
                    self.len += bytes.len();
                    Step::More
                }
                None => {
                    self.len = 0;
                    self.skipping = true;
                    Step::TooLong
                }
            },
        }
    }
}
