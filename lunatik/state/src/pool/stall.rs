//! Measures how long a thread has been held by its own work: running it, or blocked in it.
//!
//! Time spent waiting for a processor does not count, as more threads would only add to that.

use std::time::Duration;

use nix::unistd::Pid;

/// The unit of processor time in `/proc`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Stall {
    total: Duration,
    processor_time: Option<Duration>,
}

impl Stall {
    /// Looks at the thread, `interval` after the last look, and returns the total so far.
    pub fn measure(&mut self, thread: Pid, interval: Duration) -> Duration {
        // Without `/proc`, all time counts.
        let (is_runnable, now) = inspect(thread).unwrap_or_default();
        let before = self.processor_time.replace(now).unwrap_or(now);
        self.total += if is_runnable { now.saturating_sub(before) } else { interval };
        self.total
    }
}

/// Whether a thread of this process wants a processor, and for how long it has had one. See proc_pid_stat(5).
fn inspect(thread: Pid) -> Option<(bool, Duration)> {
    let stat = std::fs::read_to_string(format!("/proc/self/task/{thread}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let ticks = |index: usize| fields.get(index)?.parse::<u32>().ok();
    Some((fields[0] == "R", CLOCK_TICK * ticks(11)? + CLOCK_TICK * ticks(12)?))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use nix::unistd::gettid;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_runnable_thread_is_charged_only_for_the_processor_time_that_it_got() {
        let mut stall = Stall::default();
        while stall.measure(gettid(), HOUR).is_zero() {}
        assert!(stall.total < HOUR);
    }

    #[test]
    fn a_blocked_thread_is_charged_for_the_whole_interval() {
        let ((tell, told), (_keep, never)) = (mpsc::channel(), mpsc::channel::<()>());
        std::thread::spawn(move || tell.send(gettid()).map(|()| never.recv()));
        let (thread, mut stall) = (told.recv().unwrap(), Stall::default());
        while inspect(thread).unwrap().0 {}
        assert_eq!(stall.measure(thread, HOUR), HOUR);
    }
}
