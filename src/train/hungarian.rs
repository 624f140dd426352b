//! The cheapest pairing of rows with columns, by shortest augmenting paths.

/// As many pairs of row and column as the shorter side allows, with none used twice. Costs must be finite.
pub fn cheapest_pairs(rows: usize, columns: usize, cost: impl Fn(usize, usize) -> f64) -> Vec<(usize, usize)> {
    let turned = rows > columns;
    let (few, many) = if turned { (columns, rows) } else { (rows, columns) };
    let orient = |a: usize, b: usize| if turned { (b, a) } else { (a, b) };
    let costs: Vec<_> = (0..few * many).map(|n| orient(n / many, n % many)).map(|(a, b)| cost(a, b)).collect();
    let owners = owners(&costs, few, many).into_iter().enumerate();
    owners.filter_map(|(column, row)| Some(orient(row?, column))).collect()
}

/// Each column's row, where there are no more rows than columns.
fn owners(costs: &[f64], rows: usize, columns: usize) -> Vec<Option<usize>> {
    // No cost is less than the prices of its row and column together, and a chosen one equals them.
    let (mut row_prices, mut column_prices, mut owners) = (vec![0.0; rows], vec![0.0; columns], vec![None; columns]);
    for newcomer in 0..rows {
        let (mut distances, mut before) = (vec![f64::INFINITY; columns], vec![None; columns]);
        let (mut open, mut passed): (Vec<_>, _) = ((0..columns).collect(), Vec::new());
        let (mut row, mut reached) = (newcomer, 0.0);
        let free = loop {
            let mut nearest = 0;
            for (slot, &column) in open.iter().enumerate() {
                let distance = reached + costs[row * columns + column] - row_prices[row] - column_prices[column];
                if distance < distances[column] {
                    (distances[column], before[column]) = (distance, passed.last().map(|&(column, _)| column));
                }
                if distances[column] < distances[open[nearest]] {
                    nearest = slot;
                }
            }
            let column = open.swap_remove(nearest);
            reached = distances[column];
            let Some(owner) = owners[column] else { break column };
            passed.push((column, owner));
            row = owner;
        };
        row_prices[newcomer] += reached;
        for (column, owner) in passed {
            row_prices[owner] += reached - distances[column];
            column_prices[column] -= reached - distances[column];
        }
        let mut column = free;
        while let Some(earlier) = before[column] {
            (owners[column], column) = (owners[earlier], earlier);
        }
        owners[column] = Some(newcomer);
    }
    owners
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Tries every way to give each row a column or none, with `pairs` pairs in all.
    fn least_total(rows: &[Vec<f64>], taken: u32, pairs: usize) -> f64 {
        let Some((row, rest)) = rows.split_first() else { return if pairs == 0 { 0.0 } else { f64::INFINITY } };
        let free = (0..row.len()).filter(|column| pairs > 0 && taken >> column & 1 == 0);
        let totals = free.map(|column| row[column] + least_total(rest, taken | 1 << column, pairs - 1));
        totals.fold(least_total(rest, taken, pairs), f64::min)
    }

    #[test]
    fn no_other_pairing_is_cheaper_in_any_shape_of_table_even_with_ties() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for trial in 0..490 {
            let (rows, columns, most) = (trial % 7, trial / 7 % 7, if trial % 2 == 0 { 2 } else { 1000 });
            let table: Vec<Vec<_>> =
                (0..rows).map(|_| (0..columns).map(|_| f64::from(rng.random_range(-most..most))).collect()).collect();
            let pairs = cheapest_pairs(rows, columns, |row, column| table[row][column]);
            let (own_rows, own_columns): (BTreeSet<_>, BTreeSet<_>) = pairs.iter().copied().unzip();
            assert_eq!([pairs.len(), own_rows.len(), own_columns.len()], [rows.min(columns); 3]);
            let total: f64 = pairs.iter().map(|&(row, column)| table[row][column]).sum();
            assert_eq!(total, least_total(&table, 0, pairs.len()), "{table:?}");
        }
    }
}
