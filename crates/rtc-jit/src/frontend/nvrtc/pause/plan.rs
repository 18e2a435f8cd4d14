//! Where a job's compile can pause, and which paused compilers can serve it.

use rtc_core::{CudaProgram, Version, options::Flag};
use serde::{Deserialize, Serialize};

use super::{
    Declined,
    late::{self, LateMacro},
    rename,
    scan::{self, MacroUses},
};
use crate::frontend::{
    Request, Task,
    headers::{Digest, digest_of, own_texts},
    nvrtc::repair,
    option_files,
    text::{contains, uses_clock},
    threads::LentThreads,
};

/// A larger source does not pause, because its headers are a small part of its time.
const LARGEST_SOURCE: usize = 2 << 20;
const MOST_POINTS: usize = 64;

/// How one job uses paused compilers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PausePlan {
    /// The start of the source, and the end of each include.
    pub(super) points: Vec<Point>,
    pub(super) late_macros: Vec<LateMacro>,
    /// Whether the name expressions are given after the pause.
    pub(super) has_late_names: bool,
    /// Whether libcu++ is given the `int64_t` of the system's `<stdint.h>` from the start, instead of its own.
    pub(super) needs_host_integers: bool,
    name: String,
    /// Whether a compiler that was started under another file name may serve it.
    takes_other_name: bool,
    /// Lets a compiler be paused before any include, and not only before those of the project's headers.
    pub(crate) expects_edits: bool,
    /// Whether the engine has no other job, so that this one can spend memory to finish sooner.
    pub(crate) is_only_job: bool,
    /// Whether it is also the engine's first, and so may well be its last.
    pub(crate) is_first_job: bool,
}

/// A place in the source between two lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Point {
    pub(super) offset: usize,
    /// Whether the next include is of a project's header.
    pub(super) precedes_project_header: bool,
    /// The late macros that the source uses between here and the next point, or all if this is the last.
    pub(super) defines: Vec<usize>,
    /// Covers the options and the text before this point.
    pub(super) key: Digest,
}

/// What a paused compiler has parsed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ParsedPrefix {
    pub(super) key: Digest,
    /// The late macros that a header has used, which only jobs with the same values can share.
    pub(super) used_macros: Vec<(usize, String)>,
    pub(super) name: String,
    /// Whether nothing so far depends on the file's name.
    pub(super) serves_other_names: bool,
}

impl PausePlan {
    /// `None` for a request that must be compiled in one go.
    pub(crate) fn new(request: &Request, version: Version, has_late_macros: bool) -> Option<Self> {
        let Task::Cuda { program, options } = &*request.task else { return None };
        let source = program.source();
        // A plain compile refuses these bytes. After a pause, NVRTC would silently take them for the end of the text.
        let has_end_mark = || memchr::memchr2(0, 0xff, source).is_some();
        if source.len() > LARGEST_SOURCE
            || has_end_mark()
            || options.is_timed()
            || request.copies.is_some() && !options.makes_ptx()
            || !option_files::named_by(request).is_empty()
            || own_texts(program, options).any(|text| uses_clock(text) || late::is_mentioned(text))
        {
            return None;
        }
        let late_macros = if has_late_macros { late::macros(options) } else { Vec::new() };
        let has_late_names = late::can_name_later(program);
        let is_lent = LentThreads::for_cuda(&request.task, version, 1).is_some();
        let needs_host_integers = repair::needs_host_integers(program, source, &request.roots);
        let mut hasher = blake3::Hasher::new();
        hasher.update(&digest_of(&(
            late::start_options(options, &late_macros),
            late::start_program(program, has_late_names, b"").name_expressions(),
            program.headers().map(|(name, text)| (name, serde_bytes::Bytes::new(text))).collect::<Vec<_>>(),
            &request.roots,
            request.key_inputs(),
            is_lent,
            needs_host_integers,
        )));
        Some(Self {
            points: points(program, &late_macros, hasher),
            late_macros,
            has_late_names,
            needs_host_integers,
            name: program.name().to_owned(),
            takes_other_name: rename::looks_nameless(program, options),
            expects_edits: false,
            is_only_job: false,
            is_first_job: false,
        })
    }

    /// A much quicker test than making the plan.
    pub(crate) fn may_have_includes(request: &Request) -> bool {
        matches!(&*request.task, Task::Cuda { program, .. } if contains(program.source(), "include"))
    }

    /// Is equal for jobs that have the same options and the same text up to their last include.
    pub(crate) fn headers_key(&self) -> Digest {
        self.points[self.points.len() - 1].key
    }

    /// The scheduler lets one job with this key parse the headers while the others wait. With a project's headers it
    /// covers the file's name too, because they often depend on that, and the others would have waited for nothing.
    pub(crate) fn queue_group(&self, request: &Request) -> Digest {
        let is_include_dir = |flag: &Flag| flag.include_dir().is_some();
        let has_project_headers = self.points.iter().any(|point| point.precedes_project_header)
            || matches!(&*request.task, Task::Cuda { options, .. } if options.flags().iter().any(is_include_dir));
        let name = (has_project_headers || !self.takes_other_name).then_some(&self.name);
        digest_of(&(self.headers_key(), name))
    }

    pub(crate) fn has_includes(&self) -> bool {
        self.points.len() > 1
    }

    pub(crate) fn insist_on_own_name(&mut self) {
        self.takes_other_name = false;
    }

    /// If a compiler can serve this job, the number of includes that are left for it to parse.
    pub(crate) fn includes_left(&self, parsed: &ParsedPrefix) -> Option<usize> {
        let left = self.points.iter().rev().position(|point| point.key == parsed.key)?;
        self.obstacle(parsed).is_none().then_some(left)
    }

    /// What keeps a compiler that has parsed the same text from serving this job, if anything does.
    pub(crate) fn obstacle(&self, parsed: &ParsedPrefix) -> Option<Declined> {
        let fits_name = parsed.name == self.name || self.takes_other_name && parsed.serves_other_names;
        let fits_macro = |(number, value): &(usize, String)| {
            self.late_macros.get(*number).is_some_and(|late| late.value == *value)
        };
        if !fits_name {
            Some(Declined::OtherName)
        } else if !parsed.used_macros.iter().all(fits_macro) {
            Some(Declined::LateMacro)
        } else {
            None
        }
    }

    /// A worker that has parsed ahead for one job can serve another with this key, as far as is known beforehand.
    pub(crate) fn parse_ahead_group(&self) -> Digest {
        digest_of(&(self.headers_key(), (!self.takes_other_name).then_some(&self.name)))
    }
}

fn points(program: &CudaProgram, late_macros: &[LateMacro], mut hasher: blake3::Hasher) -> Vec<Point> {
    let source = program.source();
    let mut ends = scan::include_ends(source);
    if ends.len() > MOST_POINTS {
        ends.drain(MOST_POINTS - 1..ends.len() - 1);
    }
    let mut uses = MacroUses::of(late_macros.iter().map(|late| late.name.as_str()));
    let mut points = Vec::new();
    let mut offset = 0;
    for end in ends {
        let text = &source[offset..end.offset];
        let mut defines = Vec::from_iter(uses.first_used_in(text));
        if offset == 0 {
            // NVRTC reads these without the file hook, so they cannot be given their macros when it does.
            for (_, header) in program.headers() {
                defines.extend(uses.first_used_in(header));
            }
        }
        // This is the point before `text`, so its key covers neither that nor the include at its end.
        let key = hasher.finalize().into();
        let values: Vec<_> = defines.iter().map(|&number| &late_macros[number].value).collect();
        hasher.update(&digest_of(&(serde_bytes::Bytes::new(text), values)));
        points.push(Point { offset, precedes_project_header: end.is_projects, defines, key });
        offset = end.offset;
    }
    let defines = (0..late_macros.len()).collect();
    points.push(Point { offset, precedes_project_header: false, defines, key: hasher.finalize().into() });
    points
}
