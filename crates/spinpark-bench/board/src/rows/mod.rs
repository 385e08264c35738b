//! The rows of the scoreboard, with their goals.
//!
//! In a name, `x4` is four threads for each CPU, `1w` is one runtime worker, and `nw` is a worker
//! for each CPU. So the same rows scale to the machine.

mod free;
mod never_worse;
mod scenarios;

use crate::row::Row;

/// Every row, for a machine with `cpus` CPUs.
pub(crate) fn all(cpus: usize) -> Vec<Row> {
    // Contention takes two threads, even where there is one CPU.
    let cpus = cpus.max(2);
    let sections = [
        ("Blocking pool", free::pool(cpus)),
        ("Locks", free::locks(cpus)),
        ("Hand-off", free::handoffs(cpus)),
        ("Tasks", free::tasks(cpus)),
        ("Never worse", never_worse::every_primitive(cpus)),
        ("Hard cases", never_worse::hard_cases(cpus)),
        (".NET's scenarios", scenarios::dotnet(cpus)),
        ("Calibration", scenarios::calibration()),
    ];
    sections
        .into_iter()
        .flat_map(|(section, rows)| rows.into_iter().map(move |row| Row { section, ..row }))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::field::{Field, Role};
    use crate::row::Goal;

    #[test]
    fn names_are_unique_and_the_same_on_every_machine() {
        let names = |cpus| {
            all(cpus)
                .into_iter()
                .map(|row| row.name)
                .collect::<Vec<_>>()
        };
        assert_eq!(names(1), names(64));
        assert_eq!(
            names(2).iter().collect::<HashSet<_>>().len(),
            names(2).len()
        );
    }

    #[test]
    fn every_row_has_a_peer_and_every_goal_its_rival() {
        let mut field = Field::of_peers(|_| Ok(Box::new(())));
        for row in all(2) {
            field.spinpark(row.load.primitive, |_| {});
            assert!(
                field
                    .entrants_of(&row)
                    .any(|entrant| entrant.role == Role::Peer),
                "{}",
                row.name
            );
            for goal in &row.goals {
                if let Goal::Entrant(rival, _) = goal {
                    assert!(
                        field
                            .entrants_of(&row)
                            .any(|entrant| entrant.name == *rival),
                        "{}: {rival}",
                        row.name
                    );
                }
            }
        }
    }
}
