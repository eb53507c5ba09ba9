//! What the daemons hold of the system, by interval, and whether that stays flat.

use std::fs;
use std::time::Duration;

use crate::Result;

struct Gauge {
    name: &'static str,
    read: fn(u32) -> Result<f64>,
    /// What may be gained after the warm-up: a share, and then an amount.
    leeway: (f64, f64),
}

const GAUGES: [Gauge; 4] = [
    Gauge { name: "memory (MB)", read: |pid| Ok(status(pid, "VmRSS:")? * 1024e-6), leeway: (0.05, 5.0) },
    Gauge {
        name: "mappings",
        read: |pid| Ok(file(pid, "maps")?.lines().count() as f64),
        leeway: (0.05, 0.0),
    },
    Gauge { name: "threads", read: |pid| status(pid, "Threads:"), leeway: (0.0, 1.0) },
    Gauge {
        name: "descriptors",
        read: |pid| Ok(fs::read_dir(format!("/proc/{pid}/fd"))?.count() as f64),
        leeway: (0.0, 1.0),
    },
];

/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

fn file(pid: u32, name: &str) -> Result<String> {
    Ok(fs::read_to_string(format!("/proc/{pid}/{name}"))?)
}

fn status(pid: u32, field: &str) -> Result<f64> {
    let status = file(pid, "status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(value.ok_or_else(|| format!("process {pid} has no {field}"))?.parse()?)
}

fn processor_seconds(pid: u32) -> Result<f64> {
    let stat = file(pid, "stat")?;
    let user_and_system = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| Ok(ticks.parse::<f64>()? / TICKS_PER_SECOND)).sum()
}

/// Each gauge of each daemon.
type Sample = [[f64; GAUGES.len()]; 2];

fn median(samples: &[Sample], daemon: usize, gauge: usize) -> f64 {
    let mut values: Vec<_> = samples.iter().map(|sample| sample[daemon][gauge]).collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

pub struct Chart {
    pids: [u32; 2],
    samples: Vec<Sample>,
    printed: usize,
}

impl Chart {
    pub fn begin(pids: [u32; 2]) -> Self {
        println!("\nThe median of each interval, for the first daemon and the second.\n");
        println!("{:>8}{}", "minute", GAUGES.map(|gauge| format!("{:>16}", gauge.name)).concat());
        Self { pids, samples: Vec::new(), printed: 0 }
    }

    pub fn sample(&mut self) -> Result<()> {
        let mut sample = Sample::default();
        for (values, pid) in sample.iter_mut().zip(self.pids) {
            for (value, gauge) in values.iter_mut().zip(&GAUGES) {
                *value = (gauge.read)(pid)?;
            }
        }
        self.samples.push(sample);
        Ok(())
    }

    pub fn end_interval(&mut self, end: Duration) {
        let samples = &self.samples[self.printed..];
        let cell = |gauge| format!("{:>10.0}{:>6.0}", median(samples, 0, gauge), median(samples, 1, gauge));
        println!("{:>8.1}{}", end.as_secs_f64() / 60.0, (0..GAUGES.len()).map(cell).collect::<String>());
        self.printed = self.samples.len();
    }

    /// Compares the last quarter of the samples with the second.
    pub fn conclude(&self, elapsed: Duration) -> Result<()> {
        let seconds = self.pids.into_iter().map(processor_seconds).sum::<Result<f64>>()?;
        println!("The daemons took {:.2} of a processor.", seconds / elapsed.as_secs_f64());
        let (quarter, mut growths) = (self.samples.len() / 4, Vec::new());
        for (daemon, which) in ["first", "second"].into_iter().enumerate() {
            for (index, Gauge { name, leeway: (share, amount), .. }) in GAUGES.iter().enumerate() {
                let [early, late] = [&self.samples[quarter..2 * quarter], &self.samples[3 * quarter..]]
                    .map(|samples| median(samples, daemon, index));
                if early.is_nan() || late > early * (1.0 + share) + amount {
                    growths.push(format!("the {which} daemon's {name} went from {early:.0} to {late:.0}"));
                }
            }
        }
        if growths.is_empty() { Ok(()) } else { Err(growths.join("\n").into()) }
    }
}
