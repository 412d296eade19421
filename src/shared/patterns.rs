//! Counts the commonest patterns among any number of conflicts, in bounded memory.

use crate::shared::page::{Entry, Pattern, Shape};

const MAX_PATTERNS: usize = 256;

/// The Space-Saving algorithm: a new pattern takes the place of the lowest in rank, and its rank too.
/// So a pattern that becomes common late still gets in. A count is never too high.
#[derive(Default)]
pub struct Patterns(Vec<Ranked>);

/// A pattern, and the rank that decides which one is dropped next.
struct Ranked {
    pattern: Pattern,
    rank: u64,
}

impl Patterns {
    /// Counts a conflict, unless its versions were never compared.
    pub fn add(&mut self, conflict: &Entry) {
        if conflict.our_paths.is_empty() && conflict.their_paths.is_empty() {
            return;
        }
        let shape = Shape {
            group: conflict.group.clone(),
            resource: conflict.resource.clone(),
            scope: conflict.scope,
            writers: conflict.writers.clone(),
            own_writers: conflict.own_writers.clone(),
            their_paths: sorted(&conflict.their_paths),
            our_paths: sorted(&conflict.our_paths),
            needs: conflict.verdict.needs,
        };
        let known = self.0.iter().position(|it| it.pattern.shape == shape);
        let index = known.unwrap_or_else(|| self.insert(shape));
        let Ranked { pattern, rank } = &mut self.0[index];
        *rank += 1;
        pattern.count += 1;
        pattern.rescued += u64::from(conflict.verdict.is_rescued());
    }

    /// A copy of each pattern, in no order.
    pub fn all(&self) -> Vec<Pattern> {
        self.0.iter().map(|it| it.pattern.clone()).collect()
    }

    fn insert(&mut self, shape: Shape) -> usize {
        let lowest = (0..self.0.len()).min_by_key(|&index| self.0[index].rank);
        let rank = match lowest.filter(|_| self.0.len() == MAX_PATTERNS) {
            Some(index) => self.0.swap_remove(index).rank,
            None => 0,
        };
        let pattern = Pattern {
            shape,
            count: 0,
            rescued: 0,
        };
        self.0.push(Ranked { pattern, rank });
        self.0.len() - 1
    }
}

/// Paths come in the order of an object's members, which depends on who encoded it.
fn sorted(paths: &[String]) -> Vec<String> {
    let mut paths = paths.to_vec();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn conflict(path: &str) -> Entry {
        let entry = json!({
            "time": "2026-01-01T00:00:00Z", "prefix": "", "group": "", "resource": "pods", "namespace": "", "name": "",
            "outcome": "returned", "reason": "observe", "cause": "status", "needs": null,
            "writers": [], "our_paths": [], "their_paths": [path],
        });
        serde_json::from_value(entry).unwrap()
    }

    #[test]
    fn the_order_of_paths_makes_no_new_pattern() {
        let (mut patterns, mut entry) = (Patterns::default(), conflict("a"));
        entry.their_paths.push("b".into());
        patterns.add(&entry);
        entry.their_paths.reverse();
        patterns.add(&entry);
        assert_eq!(patterns.all()[0].count, 2);
    }

    #[test]
    fn a_pattern_that_becomes_common_late_is_counted_among_endless_rare_ones() {
        let mut patterns = Patterns::default();
        for number in 0..10 * MAX_PATTERNS {
            patterns.add(&conflict(&format!("early{}", number % MAX_PATTERNS)));
        }
        for number in 0..2000 {
            patterns.add(&conflict(&format!("rare{number}")));
            if number % 20 == 0 {
                patterns.add(&conflict("common"));
            }
        }
        let all = patterns.all();
        assert_eq!(all.len(), MAX_PATTERNS);
        let commonest = all.iter().max_by_key(|it| it.count).unwrap();
        assert_eq!(commonest.shape.their_paths, ["common"]);
        assert_eq!(commonest.count, 100);
    }
}
