//! A script that counts in one endless handler, and writes each number to a file with the process that ran it.
//! The file is outside the cluster's rules, so it shows what really ran, and in what order.

use std::path::PathBuf;

use super::{CHECKPOINT_MILLISECONDS, Node};
use crate::support::eventually;

const TICK_MILLISECONDS: u64 = 10;
/// What a busy machine may add to the time from one checkpoint to the next.
const SLACK_MILLISECONDS: u64 = 1000;
const MOST_LOST: u64 = (CHECKPOINT_MILLISECONDS + SLACK_MILLISECONDS) / TICK_MILLISECONDS;

pub struct Counter(PathBuf);

/// Consecutive numbers from one process.
#[derive(Debug)]
pub struct Stretch {
    pub pid: u32,
    pub first: u64,
    pub last: u64,
}

impl Counter {
    pub fn load(through: &Node, state: &str, node: &str) -> Self {
        let file = through.path(&format!("{state}.txt"));
        let script = format!(
            "default {{ state_entry() {{ integer n; while (TRUE) {{ note(++n); llSleep({TICK_MILLISECONDS}e-3); }} }} }}"
        );
        through.write("counter.lsl", script);
        let glue = format!(
            r#"local lsl, stat = require "lsl", io.open("/proc/self/stat")
            local pid, file = stat:read("n"), io.open({file:?}, "a")
            lsl.builtin("note(integer n)", function(_, n) file:write(pid .. " " .. n .. "\n"); file:flush() end)
            lsl.load("counter.lsl")"#
        );
        through.write("counter.lua", glue);
        through.ok(&["load", state, "counter.lua", "--allow", "io", "--node", node]);
        Self(file)
    }

    pub fn stretches(&self) -> Vec<Stretch> {
        let mut stretches = Vec::<Stretch>::new();
        let written = std::fs::read_to_string(&self.0).unwrap();
        for line in written.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
            let (pid, number) = line.split_once(' ').unwrap();
            let (pid, number) = (pid.parse().unwrap(), number.parse().unwrap());
            match stretches.last_mut().filter(|it| it.pid == pid && it.last + 1 == number) {
                Some(stretch) => stretch.last = number,
                None => stretches.push(Stretch { pid, first: number, last: number }),
            }
        }
        stretches
    }

    pub fn latest(&self) -> u64 {
        self.stretches().last().map_or(0, |stretch| stretch.last)
    }

    /// Waits until it has counted so many more.
    #[track_caller]
    pub fn goes_on(&self, more: u64) {
        let wanted = self.latest() + more;
        eventually("the counter went on", || self.latest() >= wanted);
    }

    /// Waits until a crash could lose more than is promised.
    pub fn outruns_the_promise(&self) {
        self.goes_on(2 * MOST_LOST);
    }

    /// Every number has been counted once, on so many nodes one after another.
    #[track_caller]
    pub fn assert_unbroken(&self, nodes: usize) {
        let stretches = self.stretches();
        let is_unbroken = stretches.windows(2).all(|pair| pair[0].last + 1 == pair[1].first);
        assert!(is_unbroken && stretches.len() == nodes && stretches[0].first == 1, "{stretches:?}");
    }
}

/// One process counted and then another, which went back no further than is promised.
#[track_caller]
pub fn assert_failed_over(stretches: &[Stretch], from: u32) {
    let [before, after] = stretches else { panic!("it ran in two places at once: {stretches:?}") };
    assert!(before.pid == from && after.pid != from, "{stretches:?}");
    assert!(
        (before.last.saturating_sub(MOST_LOST)..=before.last + 1).contains(&after.first),
        "{stretches:?}"
    );
}
