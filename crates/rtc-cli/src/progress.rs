//! Progress on standard error. It shows only on a terminal, and only once the work has taken a while.

use std::{thread, time::Duration};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(125);

/// A bar for `steps` steps, or a spinner for one. Dropping it clears it.
pub(crate) fn bar(message: &'static str, steps: usize) -> ProgressBar {
    let template =
        if steps > 1 { "{msg} [{bar:30}] {pos}/{len} {elapsed}" } else { "{msg} {spinner} {elapsed}" };
    let style =
        ProgressStyle::with_template(template).expect("the templates are well formed").progress_chars("=> ");
    let bar = ProgressBar::with_draw_target(Some(steps as u64), ProgressDrawTarget::hidden())
        .with_style(style)
        .with_message(message)
        .with_finish(ProgressFinish::AndClear);
    let terminal = ProgressDrawTarget::stderr();
    let waiting = bar.downgrade();
    if !terminal.is_hidden() {
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(DELAY);
            if let Some(bar) = waiting.upgrade() {
                bar.set_draw_target(terminal);
                bar.enable_steady_tick(TICK);
            }
        });
    }
    bar
}

/// Shows a spinner while `work` runs.
pub(crate) fn during<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    let _spinner = bar(message, 1);
    work()
}
