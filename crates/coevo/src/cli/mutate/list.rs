//! Lists of mutants.

use std::fmt;
use std::io::{Cursor, Read};

use coevo_io::table::Table;
use coevo_io::{Error, Result, Source};

/// The names that a table's column of mutants goes by.
const COLUMN_NAMES: [&str; 6] =
    ["mutant", "mutants", "mutation", "mutations", "variant", "variants"];

/// One residue changed to another, as in `A42G`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Substitution {
    pub from: u8,
    pub number: i32,
    pub to: u8,
}

/// Substitutions at different positions. The wild type has none.
#[derive(Debug, PartialEq)]
pub struct Mutant(pub Vec<Substitution>);

impl fmt::Display for Mutant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, &Substitution { from, number, to }) in self.0.iter().enumerate() {
            let comma = if at > 0 { "," } else { "" };
            write!(f, "{comma}{}{number}{}", char::from(from), char::from(to))?;
        }
        f.write_str(if self.0.is_empty() { "WT" } else { "" })
    }
}

/// Reads one mutant a line, or a table. `check` says what is wrong with a substitution.
pub fn read(
    mut source: Source,
    check: impl Fn(Substitution) -> Result<(), String>,
) -> Result<Vec<Mutant>> {
    let checked = |text: &str| {
        let mutant = parse_mutant(text)?;
        mutant.0.iter().try_for_each(|&one| check(one)).map(|()| mutant)
    };
    // The first line decides between the two forms, and either reader needs it again.
    let mut content = Vec::new();
    source.read_to_end(&mut content)?;
    let mut lines = Source::new(Cursor::new(content.clone()))?;
    let mut mutants = Vec::new();
    while lines.advance_to_text()? {
        let line = String::from_utf8_lossy(lines.trimmed());
        let cells: Vec<_> = line.split(['\t', ',', ';']).collect();
        let is_header = mutants.is_empty() && cells.iter().any(|cell| is_column_name(cell));
        if line.starts_with('#') || (is_header && cells.len() == 1) {
            continue;
        } else if is_header {
            let table = Table::read(Source::new(Cursor::new(content))?)?;
            let column = table.require_any(&COLUMN_NAMES)?;
            let rows = table.rows().map(|row| checked(row.text(column)).map_err(|e| row.error(e)));
            mutants = rows.collect::<Result<_>>()?;
            break;
        }
        mutants.push(checked(&line).map_err(|cause| lines.error(cause))?);
    }
    if mutants.is_empty() { Err(Error::content("it holds no mutants")) } else { Ok(mutants) }
}

fn is_column_name(cell: &str) -> bool {
    COLUMN_NAMES.iter().any(|name| cell.trim_matches(['"', ' ']).eq_ignore_ascii_case(name))
}

fn parse_mutant(text: &str) -> Result<Mutant, String> {
    let text = text.trim_matches('"').to_ascii_uppercase();
    if ["WT", "WILD", "WILDTYPE", "WILD TYPE"].contains(&text.as_str()) {
        return Ok(Mutant(Vec::new()));
    }
    let mut substitutions: Vec<Substitution> = Vec::new();
    for word in text.split([',', ':', ';', '+', '/', ' ', '\t']).filter(|word| !word.is_empty()) {
        let new = parse_substitution(word).ok_or_else(|| {
            let shown: String = word.chars().take(20).collect();
            format!("{shown:?} is not a substitution such as A42G; a table needs a `mutant` column")
        })?;
        if substitutions.iter().any(|old| old.number == new.number) {
            return Err(format!("position {} is changed twice in one mutant", new.number));
        }
        substitutions.push(new);
    }
    if substitutions.is_empty() {
        Err("the mutant is missing".into())
    } else {
        Ok(Mutant(substitutions))
    }
}

fn parse_substitution(word: &str) -> Option<Substitution> {
    let [from @ b'A'..=b'Z', number @ .., to @ (b'A'..=b'Z' | b'-' | b'*')] = word.as_bytes()
    else {
        return None;
    };
    Some(Substitution { from: *from, number: str::from_utf8(number).ok()?.parse().ok()?, to: *to })
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn listed(text: &str) -> Result<Vec<String>> {
        let mutants = read(Source::new(Cursor::new(text.to_owned()))?, |_| Ok(()))?;
        Ok(mutants.iter().map(Mutant::to_string).collect())
    }

    #[test]
    fn lists_and_tables_give_the_same_mutants() {
        for text in [
            "A1G\nK-2R,D30E\nWT",
            "\u{feff}# scan\r\na1g\r\n\r\nK-2R + D30E\r\nwild\r\n",
            "fitness,Mutant\n0.5,A1G\n1,\"K-2R,D30E\"\n2,WT\n",
            "mutant\tnote\nA1G\tx\nK-2R:D30E\t\nwt\ty\n",
            "mutant\nA1G\nK-2R,D30E\nWT\n",
        ] {
            assert_eq!(listed(text).unwrap(), ["A1G", "K-2R,D30E", "WT"], "{text}");
        }
    }

    #[test]
    fn mistakes_are_named_with_their_line() {
        for (text, cause) in [("A1G\n42G", "\"42G\" is not"), ("A1G\nA1G,A1C", "changed twice")] {
            let message = listed(text).unwrap_err().to_string();
            assert!(message.contains("line 2") && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn whatever_is_read_reads_back_the_same() {
        let pieces =
            ["A1G", "k22r", "W", "3", "-", "é", ",", ":", " ", "\n", "\"", "mutant\n", "#"];
        let (mut random, mut accepted) = (SmallRng::seed_from_u64(1), 0);
        for _ in 0..500 {
            let text: String =
                (0..4).map(|_| pieces[random.random_range(0..pieces.len())]).collect();
            if let Ok(mutants) = listed(&text) {
                assert_eq!(listed(&mutants.join("\n")).unwrap(), mutants, "{text:?}");
                accepted += 1;
            }
        }
        assert!(accepted > 10);
    }
}
