//! Shows the warnings that the libraries log, such as a cache that cannot be written.

use std::{
    collections::HashSet,
    fmt,
    fmt::Write,
    sync::{Mutex, PoisonError},
};

use rtc_jit::core::diagnostics::{Diagnostic, Severity};
use tracing::{Event, Level, Metadata, Subscriber, callsite, field::Field, span};

use crate::output;

/// From now on, the first warning from each place in rtc's libraries goes to standard error.
pub(crate) fn show_each_once() {
    let _ = tracing::subscriber::set_global_default(Warnings::default());
}

#[derive(Default)]
struct Warnings {
    shown: Mutex<HashSet<callsite::Identifier>>,
}

impl Subscriber for Warnings {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= Level::WARN && metadata.is_event() && metadata.target().starts_with("rtc")
    }

    fn event(&self, event: &Event<'_>) {
        if !self.shown.lock().unwrap_or_else(PoisonError::into_inner).insert(event.metadata().callsite()) {
            return;
        }
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " ({name}: {value:?})"),
            };
        });
        output::show(&[Diagnostic::new(Severity::Warning, text)]);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
