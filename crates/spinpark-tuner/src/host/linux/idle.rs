//! How much of the process's CPUs goes unused by anyone, from /proc/stat.

/// Clock ticks, summed over some CPUs.
#[derive(Clone, Copy, Default)]
struct Ticks {
    idle: u64,
    all: u64,
}

/// The previous reading, and the CPUs that it was for.
#[derive(Default)]
pub(super) struct Idle(Option<(Vec<usize>, Ticks)>);

impl Idle {
    /// The idle share of `cpus` since the last call, if that was for the same CPUs.
    pub fn share(&mut self, stat: &str, cpus: &[usize]) -> Option<f64> {
        let mut now = Ticks::default();
        for (cpu, ticks) in stat.lines().map_while(cpu_line).flatten() {
            if cpus.binary_search(&cpu).is_ok() {
                now.idle += ticks.idle;
                now.all += ticks.all;
            }
        }
        let (same_cpus, before) = self.0.replace((cpus.to_vec(), now))?;
        (same_cpus == cpus && now.all > before.all)
            .then(|| now.idle.saturating_sub(before.idle) as f64 / (now.all - before.all) as f64)
    }
}

/// `None` past the CPU lines, and `Some(None)` for the line that sums them.
fn cpu_line(line: &str) -> Option<Option<(usize, Ticks)>> {
    let (cpu, fields) = line.strip_prefix("cpu")?.split_once(' ')?;
    let mut ticks = Ticks::default();
    // user, nice, system, idle, iowait, irq, softirq, steal; the guest times repeat the first two.
    for (index, field) in fields.split_whitespace().take(8).enumerate() {
        let field: u64 = field.parse().ok()?;
        ticks.all += field;
        ticks.idle += if matches!(index, 3 | 4) { field } else { 0 };
    }
    Some(cpu.parse().ok().map(|cpu| (cpu, ticks)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_usable_cpus_count() {
        let before =
            "cpu  9 0 0 9 0 0 0 0 0 0\ncpu0 5 0 0 5 0 0 0 0 0 0\ncpu1 4 0 0 4 0 0 0 0 0 0\n";
        let after = "cpu  1 1 1 1\ncpu0 5 0 0 55 0 0 0 0 0 0\ncpu1 34 0 10 9 5 0 0 0 9 0\nintr 1 2";
        let mut idle = Idle::default();
        assert_eq!(idle.share(before, &[1]), None);
        assert_eq!(idle.share(after, &[1]), Some(0.2));
        assert_eq!(idle.share(after, &[0, 1]), None);
    }
}
