//! Decodes a stream of bytes to UTF-8, a chunk at a time. It is UTF-8 unless a byte order mark says otherwise.

use std::cell::Cell;
use std::io::{self, Read};

use encoding_rs::{Decoder, UTF_8};

use super::limits;

const CHUNK_BYTES: u64 = 64 << 10;
const NOT_TEXT: &str = "this is not text in UTF-8, or in UTF-16 with a byte order mark; unpack it, or save it as UTF-8";

/// How far a parser has read. It is shared, because the parser owns the [`Text`].
#[derive(Debug, Default)]
pub(crate) struct Position {
    newlines: Cell<usize>,
    /// Bytes decoded since the last object ended.
    object_bytes: Cell<usize>,
}

impl Position {
    /// The line of the next byte. Only reads through [`Read`] advance it.
    pub(crate) fn line(&self) -> usize {
        self.newlines.get() + 1
    }

    /// Starts the count towards [`limits::OBJECT_BYTES`] again.
    pub(crate) fn end_object(&self) {
        self.object_bytes.set(0);
    }
}

/// Text as bytes for the JSON parser, or as characters for the YAML parser.
pub(crate) struct Text<'a> {
    source: &'a mut dyn Read,
    position: &'a Position,
    decoder: Decoder,
    chunk: String,
    offset: usize,
    ended: bool,
}

impl<'a> Text<'a> {
    pub(crate) fn open(source: &'a mut dyn Read, position: &'a Position) -> io::Result<Self> {
        let mut text =
            Self { source, position, decoder: UTF_8.new_decoder(), chunk: String::new(), offset: 0, ended: false };
        text.decode_chunk()?;
        Ok(text)
    }

    /// What has been decoded and not yet read: at first, the start of the text.
    pub(crate) fn head(&self) -> &str {
        &self.chunk[self.offset..]
    }

    /// Whether [`Self::head`] runs to the end of the text.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    fn decode_chunk(&mut self) -> io::Result<()> {
        if self.position.object_bytes.get() > limits::OBJECT_BYTES {
            let limit = limits::OBJECT_BYTES >> 20;
            return Err(io::Error::other(format!("one object runs past the limit of {limit} MiB; leave it out")));
        }
        let mut bytes = Vec::new();
        self.source.take(CHUNK_BYTES).read_to_end(&mut bytes)?;
        self.ended = (bytes.len() as u64) < CHUNK_BYTES;
        self.chunk.clear();
        self.offset = 0;
        self.chunk.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        // Bytes that are not UTF-8 become U+FFFD. Kubernetes names are ASCII, so only prose is touched.
        let _ = self.decoder.decode_to_string(&bytes, &mut self.chunk, self.ended);
        if self.chunk.contains('\0') {
            return Err(io::Error::other(NOT_TEXT));
        }
        self.position.object_bytes.set(self.position.object_bytes.get() + self.chunk.len());
        Ok(())
    }

    /// Whether there is anything left to read.
    #[inline]
    fn refill(&mut self) -> io::Result<bool> {
        while self.offset == self.chunk.len() && !self.ended {
            self.decode_chunk()?;
        }
        Ok(self.offset < self.chunk.len())
    }

    #[inline]
    pub(crate) fn next_char(&mut self) -> io::Result<Option<char>> {
        self.refill()?;
        let next = self.head().chars().next();
        self.offset += next.map_or(0, char::len_utf8);
        Ok(next)
    }
}

impl Read for Text<'_> {
    /// Gives one byte a call, which is how serde_json reads, so that [`Position::line`] is exact.
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (true, Some(first)) = (self.refill()?, buffer.first_mut()) else { return Ok(0) };
        *first = self.chunk.as_bytes()[self.offset];
        self.offset += 1;
        if *first == b'\n' {
            self.position.newlines.set(self.position.line());
        }
        Ok(1)
    }
}
