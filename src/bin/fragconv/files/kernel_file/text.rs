//! A kernel as text: tells the weights from the titles and labels around them.

use anyhow::{Result, bail, ensure};

use super::source::Line;
use super::table::{Comma, Row};
use super::{number, source, table};

/// Reads the rows of weights, which are all of one length.
pub fn parse(text: &str) -> Result<Vec<Vec<f64>>> {
    let lines = source::lines(text);
    let (titles, rows) = match source::literal(&lines)? {
        Some((titles, literal)) => (titles, from_literal(&literal)?),
        None => from_table(&lines)?,
    };
    ensure!(!rows.is_empty(), "there is no row of numbers in it. Write one row of the kernel on each line");
    for title in titles {
        check_title(title, rows[0].values.len(), rows.len())?;
    }
    Ok(rows.into_iter().map(|row| row.values).collect())
}

/// The side of the square kernel that a single row of `length` weights may have been meant as.
pub fn folded_side(length: usize) -> Option<usize> {
    Some(length.isqrt()).filter(|side| side * side == length && *side >= 3)
}

fn from_literal(literal: &source::Literal) -> Result<Vec<Row>> {
    let mut rows = table::read_as(&literal.rows, Comma::Separator)?;
    if let ([row], true) = (&rows[..], literal.flat_braces)
        && let Some(side) = folded_side(row.values.len())
    {
        bail!(
            "line {}: these numbers may be one row or {side}x{side}. Put each row on a line, or in braces, of its own",
            row.line
        );
    }
    rows.iter_mut().flat_map(|row| &mut row.values).for_each(|value| *value *= literal.factor);
    Ok(rows)
}

fn from_table(lines: &[Line]) -> Result<(&[Line], Vec<Row>)> {
    if let Some((titles, rows)) = without_labels(lines) {
        return Ok((titles, table::read(&rows)?));
    }
    let (titles, mut body) = lines.split_at(lines.iter().take_while(|line| is_wordy(line)).count());
    if body.is_empty()
        && let Some(line) = titles.iter().find(|line| numbers_in(line) > 1)
    {
        // There is no row that could be read, so explain the first that was tried as one.
        table::read(std::slice::from_ref(line))?;
    }
    if let [first, rest @ ..] = body
        && is_size_line(first, rest)
    {
        body = rest;
    }
    let rows = match body {
        [line] => table::read(&rows_within(line))?,
        _ => table::read(body)?,
    };
    check_not_ambiguous(&rows)?;
    Ok((titles, rows))
}

fn words(line: &Line) -> impl Iterator<Item = &str> {
    line.text.split(|c: char| c.is_whitespace() || ",;|\"=:()".contains(c)).filter(|word| !word.is_empty())
}

fn numbers_in(line: &Line) -> usize {
    words(line).filter(|word| number::is_meant(word)).count()
}

fn is_wordy(line: &Line) -> bool {
    words(line).any(|word| !number::is_meant(word) && word.contains(|c: char| c.is_alphabetic() || c == '×'))
}

/// Whether `first` is a line such as `3 3` that gives the size of the rest.
fn is_size_line(first: &Line, rest: &[Line]) -> bool {
    let Ok(sizes) = words(first).map(str::parse).collect::<Result<Vec<usize>, _>>() else { return false };
    let Some(width) = rest.first().map(numbers_in).filter(|&width| width > 2) else { return false };
    [[width, rest.len()], [rest.len(), width]].iter().any(|size| sizes == size)
        || (sizes == [width] && width == rest.len())
}

/// Splits a lone line such as `1 2 1; 2 4 2; 1 2 1`, where semicolons end rows.
fn rows_within(line: &Line) -> Vec<Line> {
    let parts = line.text.split(';').map(str::trim).filter(|part| !part.is_empty());
    if parts.clone().any(|part| part.contains(char::is_whitespace) || part.matches(',').count() > 1) {
        parts.map(|part| Line { number: line.number, text: part.into() }).collect()
    } else {
        vec![line.clone()]
    }
}

/// pandas and R write a header with an empty first cell, and a label before each row. This takes both off.
fn without_labels(lines: &[Line]) -> Option<(&[Line], Vec<Line>)> {
    let separator = |line: &Line| line.text.trim_start_matches('"').chars().next().filter(|c| ",;\t".contains(*c));
    let (at, separator) = lines.iter().enumerate().find_map(|(at, line)| Some((at, separator(line)?)))?;
    let header = table::cells(&lines[at].text, Comma::Separator, true);
    let is_name = |cell: &String| !cell.is_empty() && !number::is_meant(cell);
    let counts_up = header[1..].iter().zip(0..).all(|(cell, index)| cell.parse() == Ok(index));
    if header.len() < 3 || !(counts_up || header[1..].iter().all(is_name)) {
        return None;
    }
    let unlabelled = |line: &Line| {
        let (label, text) = line.text.split_once(separator)?;
        (!label.trim().is_empty()).then(|| Line { number: line.number, text: text.into() })
    };
    let rows: Vec<_> = lines[at + 1..].iter().map(unlabelled).collect::<Option<_>>()?;
    let fits =
        table::read(&rows).is_ok_and(|rows| rows.first().is_some_and(|row| row.values.len() == header.len() - 1));
    fits.then_some((&lines[..at], rows))
}

/// Refuses tables that are rectangles, but more likely a square kernel and something else.
fn check_not_ambiguous(rows: &[Row]) -> Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    let (width, height) = (first.values.len(), rows.len());
    let counts_up =
        |values: &[f64]| values.len() >= 3 && values[0] <= 1.0 && values.windows(2).all(|w| w[1] == w[0] + 1.0);
    let is_index = |values: &[f64]| counts_up(values) && [0.0, 1.0].contains(&values[0]);
    ensure!(
        !(height == width + 1 && is_index(&first.values)),
        "line {}: cannot tell whether this row is weights or the numbers of the columns. Remove it, or put square \
         brackets around the kernel",
        first.line
    );
    ensure!(
        !(width == height + 1 && is_index(&rows.iter().map(|row| row.values[0]).collect::<Vec<_>>())),
        "line {}: cannot tell whether the first column is weights or the numbers of the rows. Remove it, or put \
         square brackets around the kernel",
        first.line
    );
    let follows_gap = |at: usize| rows[at].line > rows[at - 1].line + 1;
    if width >= 3 && height > width && (1..height).all(|at| follows_gap(at) == (at % width == 0)) && height % width == 0
    {
        bail!("line {}: a second kernel seems to start here. Give each a file and a --kernel", rows[width].line);
    }
    Ok(())
}

/// Refuses a line above the weights that cannot be passed over: a row with a slip in it, or a factor to apply.
fn check_title(title: &Line, width: usize, height: usize) -> Result<()> {
    const FACTOR_WORDS: [&str; 9] =
        ["divisor", "divide", "divided", "multiply", "multiplier", "factor", "scale", "offset", "bias"];
    let words: Vec<_> = words(title).map(str::to_lowercase).filter(|word| word != "by").collect();
    let is_fraction = |word: &String| word.starts_with("1/") && number::parse(word).is_some();
    let names_factor = |pair: &[String]| FACTOR_WORDS.contains(&pair[0].as_str()) && number::parse(&pair[1]).is_some();
    ensure!(
        !(words.iter().any(is_fraction) || words.windows(2).any(names_factor)),
        "line {}: {:?} seems to give a factor, which is not applied. Write it into the weights, as in 1/16, or start \
         the line with #",
        title.number,
        title.text.trim()
    );
    // Above a whole square, words are a title whatever numbers they hold, unless they end as a row would.
    let cells: Vec<_> =
        title.text.split(|c: char| c.is_whitespace() || ",;|\"".contains(c)).filter(|cell| !cell.is_empty()).collect();
    let is_number = |cell: &&&str| number::parse(cell).is_some();
    let (numbers, last_numbers) =
        (cells.iter().filter(is_number).count(), cells.iter().rev().take_while(is_number).count());
    let fills_a_row = 2 * numbers >= width && (width..=2 * width).contains(&cells.len());
    ensure!(
        is_wordy(title) && !(fills_a_row && (width != height || last_numbers >= 2)),
        "line {}: {:?} is neither a title nor a row of numbers. Mend it, or start it with #",
        title.number,
        title.text.trim()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::parse;

    /// Asymmetric and not square, so that a lost, turned or shifted row shows.
    const WEIGHTS: [[f64; 3]; 2] = [[0.5, -2.0, 0.25], [3.0, 0.0, -1.5]];

    #[test]
    fn every_spelling_gives_the_same_weights() {
        for text in [
            "0.5 -2 0.25\n3 0 -1.5",
            "  0.5   -2  .25 \r\n\r\n  +3    0 -1.5\r\n\r\n",
            "0.5,-2,0.25\r3,0,-1.5\r",
            "0.5, -2, 0.25,\n3, 0, -1.5,\n,,,\n",
            "0.5;-2;0.25;\n3;0;-1.5;",
            "0.5\t-2\t0.25\n3\t0\t-1.5",
            "\t0.5\t\t-2\t0.25\n3\t0\t-1.5",
            "0,5;-2;0,25\n3;0;-1,5",
            "0,5\t-2\t0,25\n3\t0\t-1,5",
            "0,5 -2 0,25\n3 0 -1,5",
            "\"0,5\",-2,\"0,25\"\n3,0,\"-1,5\"",
            "\"0.5\",\"-2\",\"0.25\"\n\"3\",\"0\",\"-1.5\"",
            "5E-01 \u{2212}2 1/4\n3. 0e0 -3 / 2",
            "# mine\n0.5 -2 0.25 // top\n/* a\nb */ 3 0 -1.5 # bottom\n% end",
            "My kernel, version 2\n\n0.5 -2 0.25\n3 0 -1.5",
            "Exported 2024-01-02 12:30\n0.5 -2 0.25\n3 0 -1.5",
            "3x2 edge finder [draft]\n---------\n0.5 -2 0.25\n3 0 -1.5",
            "sep=;\nKernel;;\n;;\na;b;c\n0.5;-2;0.25\n3;0;-1.5",
            ",,,\n,0.5,-2,0.25\n,3,0,-1.5",
            ",0,1,2\n0,0.5,-2,0.25\n1,3,0,-1.5",
            "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",0.5,-2,0.25\n\"2\",3,0,-1.5",
            "3 2\n0.5 -2 0.25\n3 0 -1.5",
            "| a | b | c |\n|---|---|---|\n| 0.5 | -2 | 0.25 |\n| 3 | 0 | -1.5 |",
            "```csv\n0.5,-2,0.25\n3,0,-1.5\n```",
            "0.5 -2 0.25; 3 0 -1.5",
            "0.5 -2 0.25;\n3 0 -1.5;",
            "{{0.5f, -2.f, 1.0f / 4.0f}, {3, 0, -1.5F}}",
            "static const float k[2][3] = {\n\t{0.5f, -2, 0.25f},\n\t{3, 0, -1.5f},\n};",
            "float k[2 * 3] =\n{\n 0.5f, -2, 0.25f,\n 3, 0, -1.5f\n};",
            "let k: [[f32; 3]; 2] = [[0.5, -2.0, 0.25], [3.0, 0.0, -1.5]];",
            "k = np.array([[2, -8, 1],\n  [12, 0, -6]], dtype=np.float32) / 4",
            "K = 1/4 * [2 -8 1; 12 0 -6]; % mine",
            "[[ 0.5  -2.\n   0.25]\n [ 3.    0.   -1.5 ]]",
        ] {
            assert_eq!(parse(text).unwrap_or_else(|error| panic!("{text:?}: {error}")), WEIGHTS, "{text:?}");
        }
    }

    #[test]
    fn commas_between_whole_numbers_part_them() {
        let parsed = |text| parse(text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(parsed("1,2,1\n2,4,2"), [[1.0, 2.0, 1.0], [2.0, 4.0, 2.0]]);
        assert_eq!(parsed("1, 2, 1\n2,12, 2"), [[1.0, 2.0, 1.0], [2.0, 12.0, 2.0]]);
        assert_eq!(parsed("1,2,1;2,4,2"), [[1.0, 2.0, 1.0], [2.0, 4.0, 2.0]]);
        assert_eq!(parsed("1,0\n0,1"), [[1.0, 0.0], [0.0, 1.0]]);
        assert_eq!(parsed("0,1\n-1,0"), [[0.0, 1.0], [-1.0, 0.0]]);
        assert_eq!(parsed("-1,1"), [[-1.0, 1.0]]);
        assert_eq!(parsed("Box 2 x 2\n1,1\n1,1"), [[1.0; 2]; 2]);
        assert_eq!(parsed("Binomial with radius 1\n1\n2\n1"), [[1.0], [2.0], [1.0]]);
        assert_eq!(parsed("1,125;0,5"), [[1.125, 0.5]]);
    }

    #[test]
    fn what_could_be_misread_is_refused_with_its_line() {
        for (text, message) in [
            ("1 2 1\n\n2 4\n1 2 1", "line 3 has 2 numbers, but line 1 has 3"),
            ("0,25,0,5,0,25", "line 1: cannot tell whether the commas"),
            ("# half\n0,25, 0,5, 0,25", "line 2: cannot tell whether the commas"),
            ("0,25\n0,5\n0,25", "line 1: cannot tell whether the commas"),
            ("-0,5,2,-0,5", "line 1: cannot tell whether the commas"),
            ("1,5,2,5\n3,5,4,5", "line 1: cannot tell whether the commas"),
            ("1;1,024;1\n1;2;1", "line 1: cannot tell whether the comma in \"1,024\""),
            ("0.5;1,5\n1;2", "line 1: cannot tell whether the comma in \"1,5\""),
            ("1,,1\n2,,2", "line 1: cell 2 is empty"),
            ("1\t\t\n\t1\t\n\t\t1", "line 2: cell 1 is empty"),
            ("#DIV/0!,2,1\n2,4,2\n1,2,1", "line 1: \"#DIV/0!\" is not"),
            ("NaN 2 1\n2 4 2\n1 2 1", "line 1: \"NaN\" is not"),
            ("1 1/0 1", "line 1: \"1/0\" is not"),
            ("1 1e99 1", "line 1: \"1e99\" is not"),
            ("(1) 2 1\n2 4 2", "line 1: \"(1)\" is not"),
            ("l 2 1\n2 4 2\n1 2 1", "line 1: \"l 2 1\" is neither"),
            ("l 2 1\n2 4 2\n2 4 2\n1 2 1", "line 1: \"l 2 1\" is neither"),
            ("1,2,1\n2,4,2\nTotal,6,3", "line 3: \"Total\" is not"),
            ("a,1,2\nb,3,4", "line 1: \"a\" is not"),
            ("Divisor: 16\n1 2 1\n2 4 2\n1 2 1", "line 1: \"Divisor: 16\" seems to give a factor"),
            ("1.0e-03 *\n1 2\n3 4", "line 1: \"*\" is not"),
            ("0,1,2\n1,2,1\n2,4,2\n1,2,1", "line 1: cannot tell whether this row"),
            ("1,1,2,1\n2,2,4,2\n3,1,2,1", "line 1: cannot tell whether the first column"),
            ("1 0 1\n1 0 1\n1 0 1\n\n2 0 2\n2 0 2\n2 0 2", "line 5: a second kernel"),
            ("float k[9] = {1, 2, 1, 2, 4, 2, 1, 2, 1};", "line 1: these numbers may be one row or 3x3"),
            ("np.array([[1, 2], [3, 4]]).T", "line 1: cannot tell what \").T\""),
            ("k = -[1 2; 3 4]", "line 1: cannot tell what \"-\""),
            ("{{1, 2},\n{3, 4}", "line 1: the bracket is never closed"),
            ("just words", "no row of numbers"),
            ("", "no row of numbers"),
        ] {
            let error = parse(text).expect_err(text).to_string();
            assert!(error.contains(message), "{text:?}: {error}");
        }
    }

    #[test]
    fn no_mix_of_fragments_panics_or_gives_ragged_rows() {
        let parts =
            ["1", "0", "-2.5", ",", ",", ";", " ", "\t", "\n", "\n", "[", "]", "{", "}", "\"", "=", "/", "é", "|", "*"];
        let mut state = 1_u64;
        let mut pick = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            parts[(state >> 33) as usize % parts.len()]
        };
        for length in (0..12).cycle().take(50_000) {
            let text: String = (0..length).map(|_| pick()).collect();
            if let Ok(rows) = parse(&text) {
                assert!(rows.iter().all(|row| row.len() == rows[0].len()), "{text:?}");
            }
        }
    }
}
