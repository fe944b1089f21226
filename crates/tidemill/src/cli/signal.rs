//! Ctrl-C.

use std::sync::LazyLock;
use std::time::Duration;

use tidemill::engine::Cancel;

/// How long a command has to tidy up. One that is stuck, as on a pipe, is then ended.
const GRACE: Duration = Duration::from_secs(3);

/// A handle that Ctrl-C interrupts, from the first call on.
pub(crate) fn cancel() -> Cancel {
    static CANCEL: LazyLock<Cancel> = LazyLock::new(|| {
        // Without the handler a signal still ends the process, and finished files are still whole.
        let _ = ctrlc::set_handler(|| {
            if CANCEL.interrupt() {
                std::thread::sleep(GRACE);
                std::process::exit(1);
            }
            eprintln!("Finishing with the input that has come. Another Ctrl-C aborts.");
        });
        Cancel::default()
    });
    CANCEL.clone()
}
