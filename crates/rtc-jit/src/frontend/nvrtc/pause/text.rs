//! The source as a pausing compiler reads it.
//!
//! At each point the source gains some lines, which leave no trace in a compile:
//!
//! ```text
//! #if __LINE__ != 12             the source has a `#line` of its own that was overlooked
//! #include "/__rtc__/pause/3"    tells the engine so
//! #endif
//! #include "/__rtc__/pause/4"    empty; the compile pauses while NVRTC asks for it
//! #include "/__rtc__/pause/5"    defines the late macros
//! #line 12                       restores the numbering
//! ```
//!
//! NVRTC fixes the length of a source when it starts. So comment lines after the last point reserve room, and
//! a later job's text replaces all that follows its pause, with as many comment lines as make it equally long.

use std::{io::Write, sync::Arc};

use rtc_core::CudaProgram;

use super::{PausePlan, late};

/// No such folder exists on disk.
const MARKER_FOLDER: &str = "/__rtc__/pause/";
/// The room for a later job's text after its last include is twice the first job's, plus this. Skipping that room
/// takes each job a millisecond.
const SPARE_ROOM: usize = 192 << 10;
/// The same where there are no headers, so that starting again with more room costs little.
const SPARE_ROOM_WITHOUT_HEADERS: usize = 16 << 10;

/// A file that the compiler must include exactly once. Its number is its place in [`PausingText::markers`].
pub(super) struct Marker {
    pub(super) content: Arc<[u8]>,
    /// If the compile can pause here: the number of the point, and the offset of the next line.
    pub(super) pause: Option<(usize, usize)>,
    pub(super) times_read: u32,
}

#[derive(Default)]
pub(super) struct PausingText {
    pub(super) bytes: Vec<u8>,
    /// `None` for those that the compiler must never reach, such as those of an earlier job's text.
    markers: Vec<Option<Marker>>,
}

impl PausingText {
    pub(super) fn new(program: &CudaProgram, plan: &PausePlan) -> Self {
        let mut text = Self::default();
        text.add_pause(0, 1);
        let (padding_at, rest_length) = text.add_from(0, program, plan);
        let spare_room = if plan.has_includes() { SPARE_ROOM } else { SPARE_ROOM_WITHOUT_HEADERS };
        text.insert_padding(padding_at, rest_length + spare_room);
        text
    }

    /// Puts another program's text after the pause with this marker. It returns the old text from there
    /// on, or `None` if the new one does not fit.
    pub(super) fn continue_with(
        &mut self,
        marker: usize,
        program: &CudaProgram,
        plan: &PausePlan,
    ) -> Option<Vec<u8>> {
        let (point, offset) = self.marker(marker)?.pause?;
        let length = self.bytes.len();
        let replaced = self.bytes.split_off(offset);
        self.markers[marker + 1..].fill_with(|| None);
        let (padding_at, _) = self.add_from(point, program, plan);
        self.insert_padding(padding_at, length.checked_sub(self.bytes.len())?);
        Some(replaced)
    }

    /// Adds all that follows the pause at a point. It returns where comment lines can go, and how much of the
    /// source comes after them.
    fn add_from(&mut self, first: usize, program: &CudaProgram, plan: &PausePlan) -> (usize, usize) {
        let source = program.source();
        let count_lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
        let mut line = 1 + count_lines(&source[..plan.points[first].offset]);
        let mut padding_at = 0;
        let mut part = source;
        for (number, point) in plan.points.iter().enumerate().skip(first) {
            let next = plan.points.get(number + 1);
            let mut definitions: String =
                point.defines.iter().map(|&late| plan.late_macros[late].definition(late)).collect();
            if next.is_none() && plan.has_late_names {
                definitions += &late::name_definitions(program);
            }
            self.add_marker(definitions + "\n", None);
            padding_at = self.bytes.len();
            let _ = writeln!(self.bytes, "#line {line}");
            part = &source[point.offset..next.map_or(source.len(), |next| next.offset)];
            self.bytes.extend_from_slice(part);
            line += count_lines(part);
            if next.is_some() {
                self.add_pause(number + 1, line);
            }
        }
        (padding_at, part.len())
    }

    fn add_pause(&mut self, point: usize, line: usize) {
        let _ = writeln!(
            self.bytes,
            "#if __LINE__ != {line}\n#include \"{MARKER_FOLDER}{}\"\n#endif",
            self.markers.len()
        );
        self.markers.push(None);
        self.add_marker("\n".to_owned(), Some(point));
    }

    fn add_marker(&mut self, content: String, pause_point: Option<usize>) {
        let _ = writeln!(self.bytes, "#include \"{MARKER_FOLDER}{}\"", self.markers.len());
        let pause = pause_point.map(|point| (point, self.bytes.len()));
        self.markers.push(Some(Marker { content: content.into_bytes().into(), pause, times_read: 0 }));
    }

    /// Long comments are what NVRTC skips fastest.
    fn insert_padding(&mut self, at: usize, length: usize) {
        let mut padding = vec![b'/'; length];
        for line in padding.chunks_mut(1024) {
            if line.len() < "//\n".len() {
                line.fill(b' ');
            }
            line[line.len() - 1] = b'\n';
        }
        self.bytes.splice(at..at, padding);
    }

    /// The number of the marker at a path.
    pub(super) fn marker_at(path: &std::path::Path) -> Option<usize> {
        path.strip_prefix(MARKER_FOLDER).ok()?.to_str()?.parse().ok()
    }

    pub(super) fn marker(&mut self, number: usize) -> Option<&mut Marker> {
        self.markers.get_mut(number)?.as_mut()
    }

    /// Whether the compiler read each added line once, as a directive, so that none was skipped by `#if`
    /// or taken for part of a literal. A compile that gave up need not have reached the end.
    pub(super) fn was_read_as_meant(&self, gave_up: bool) -> bool {
        let mut counts =
            self.markers.iter().flatten().map(|marker| marker.times_read).skip_while(|&count| count == 1);
        counts.all(|count| gave_up && count == 0)
    }
}
