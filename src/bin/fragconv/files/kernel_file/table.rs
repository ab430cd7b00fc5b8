//! From lines to a rectangle of numbers. A comma between digits may part two numbers or be a decimal mark, so both
//! readings are tried, and a file that makes sense either way is refused.

use anyhow::{Result, anyhow, bail, ensure};

use super::number;
use super::source::Line;

pub struct Row {
    pub line: usize,
    pub values: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comma {
    Separator,
    Decimal,
}

/// Reads the rows of a plain table.
pub fn read(lines: &[Line]) -> Result<Vec<Row>> {
    let separated = read_as(lines, Comma::Separator);
    let Some(doubtful) = lines.iter().find(|line| has_tight_comma(&line.text)) else { return separated };
    let ambiguous = || {
        anyhow!(
            "line {}: cannot tell whether the commas in {:?} part numbers or are decimal commas. Write decimals with \
             a point, or part the numbers with semicolons",
            doubtful.number,
            doubtful.text.trim()
        )
    };
    match (separated, read_as(lines, Comma::Decimal)) {
        (Ok(_), _) if looks_like_split_decimals(lines) => Err(ambiguous()),
        // `1,1` over `1,1` is a 2x2 kernel, and nobody's column of two decimals.
        (Ok(rows), Ok(decimals)) if decimals.len() <= 2 && decimals[0].values.len() == 1 => Ok(rows),
        (Ok(_), Ok(_)) => Err(ambiguous()),
        (Ok(rows), Err(_)) | (Err(_), Ok(rows)) => Ok(rows),
        (Err(_), Err(error)) if doubtful.text.contains([';', '\t']) => Err(error),
        (Err(error), Err(_)) => Err(error),
    }
}

fn has_tight_comma(text: &str) -> bool {
    let mut unquoted = text.split('"').step_by(2);
    unquoted
        .any(|part| part.as_bytes().windows(3).any(|w| w[0].is_ascii_digit() && w[1] == b',' && w[2].is_ascii_digit()))
}

/// Whether whole numbers between commas are likely the halves of decimals, as in `0,25,0,5,0,25`.
fn looks_like_split_decimals(lines: &[Line]) -> bool {
    let words =
        |line: &Line| line.text.split(',').map(|word| word.trim().to_owned()).filter(|w| !w.is_empty()).collect();
    let rows: Vec<Vec<String>> = lines.iter().map(words).collect();
    let all = || rows.iter().flatten();
    if !all().all(|word| number::is_digits(word.trim_start_matches('-'))) {
        return false;
    }
    let in_pairs = rows.iter().all(|row| row.len() % 2 == 0) && all().skip(1).step_by(2).all(|w| number::is_digits(w));
    let square_if_paired = rows.len() > 1 && rows[0].len() == 2 * rows.len();
    all().any(|word| word == "-0" || (word.len() > 1 && word.starts_with('0')))
        || (in_pairs && (square_if_paired || all().step_by(2).all(|word| word == "0")))
}

/// Reads the rows with one meaning for a comma between digits.
pub fn read_as(lines: &[Line], comma: Comma) -> Result<Vec<Row>> {
    // A spreadsheet writes as many tabs on each line, and two in a row then hold an empty cell. A typist aligns.
    let tabs = |line: &Line| line.text.matches('\t').count();
    let tabs_part_cells = lines.iter().all(|line| tabs(line) == tabs(&lines[0]));
    let table: Vec<_> = lines.iter().map(|line| cells(&line.text, comma, tabs_part_cells)).collect();
    let margin = table.iter().map(|row| row.iter().take_while(|cell| cell.is_empty()).count()).min().unwrap_or(0);
    let has_decimal_comma = table.iter().flatten().any(|cell| cell.contains(',') && !number::may_group_thousands(cell));
    let has_point = table.iter().flatten().any(|cell| cell.contains('.'));

    let mut rows: Vec<Row> = Vec::new();
    for (line, cells) in lines.iter().zip(&table) {
        let line = line.number;
        let end = cells.iter().rposition(|cell| !cell.is_empty()).map_or(margin, |last| last + 1);
        let value = |(cell, column): (&String, usize)| {
            ensure!(!cell.is_empty(), "line {line}: cell {column} is empty. Write 0 for no weight");
            let Some(value) = number::parse(&cell.replace(',', ".")) else {
                bail!("line {line}: {cell:?} is not a finite number such as -0.5, 1e-3 or 1/9. Start a comment with #");
            };
            ensure!(
                !cell.contains(',') || (has_decimal_comma && !has_point),
                "line {line}: cannot tell whether the comma in {cell:?} is a decimal comma. Write decimals with a \
                 point, and no mark between thousands"
            );
            Ok(value)
        };
        let values = cells.iter().zip(1..).take(end).skip(margin).map(value).collect::<Result<Vec<_>>>()?;
        if let Some(first) = rows.first() {
            ensure!(
                values.len() == first.values.len(),
                "line {line} has {} numbers, but line {} has {}. Every row needs as many",
                values.len(),
                first.line,
                first.values.len()
            );
        }
        rows.push(Row { line, values });
    }
    Ok(rows)
}

/// Splits a line at the one kind of separator that ranks highest in it, and takes the quotes off its cells.
pub fn cells(line: &str, comma: Comma, tabs_part_cells: bool) -> Vec<String> {
    let line = line.trim_end_matches([';', ' ']);
    let between_digits = |at: usize| {
        line[..at].ends_with(|c: char| c.is_ascii_digit()) && line[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    let mut quoted = false;
    let marks: Vec<(usize, char)> = line
        .char_indices()
        .filter(|&(at, c)| {
            quoted ^= c == '"';
            !(quoted || (c == ',' && comma == Comma::Decimal && between_digits(at)))
        })
        .collect();
    let candidates = [',', ';', '|'].into_iter().chain(tabs_part_cells.then_some('\t'));
    let separator = candidates.into_iter().find(|&candidate| marks.iter().any(|&(_, c)| c == candidate));

    let ends = marks.iter().filter(|&&(_, c)| separator.map_or(c.is_whitespace(), |separator| c == separator));
    let (mut cells, mut start) = (Vec::new(), 0);
    for &(at, c) in ends.chain([&(line.len(), ' ')]) {
        cells.push(line[start..at].trim().trim_matches('"').trim().to_owned());
        start = at + c.len_utf8();
    }
    if separator.is_none() {
        cells.retain(|cell| !cell.is_empty());
    }
    cells
}
