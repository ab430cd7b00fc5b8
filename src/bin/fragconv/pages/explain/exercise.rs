//! An exercise's file: a comment with its title and its task, a shader, and a comment of notes, with empty lines between.
//!
//! The shader's lines that end in `// start` are only in the starting point, and those that end in `// solution` only
//! in the solution. Each note begins with `Start:`, `Hint:` or `Mistake:`, and goes on in indented lines. Under a
//! mistake, each line of the form `old => new` is a replacement by which the solution comes to make it.

use serde::Serialize;

#[derive(Default)]
pub struct Exercise {
    pub title: String,
    pub task: String,
    pub shader: String,
    pub solution: String,
    /// What the starting point's result lacks.
    pub start: String,
    pub hints: Vec<String>,
    pub mistakes: Vec<Mistake>,
}

#[derive(Serialize)]
pub struct Mistake {
    says: String,
    changes: Vec<[String; 2]>,
}

impl Exercise {
    pub fn parse(text: &str) -> Self {
        let (heading, rest) = text.split_once("\n\n").unwrap_or_default();
        let (shader, notes) = rest.rsplit_once("\n\n").unwrap_or_default();
        let version = |kept: &str, dropped: &str| -> String {
            let lines = shader.lines().filter(|line| !line.ends_with(dropped));
            lines.flat_map(|line| [line.trim_end_matches(kept).trim_end(), "\n"]).collect()
        };
        let mut heading = heading.lines().map(|line| line.trim_start_matches("// "));
        let mut exercise = Self {
            title: heading.next().unwrap_or_default().into(),
            task: heading.collect::<Vec<_>>().join(" "),
            shader: version("// start", "// solution"),
            solution: version("// solution", "// start"),
            ..Self::default()
        };
        for note in notes.replace("\n//   ", "\t").lines() {
            let (kind, note) = note.split_once(": ").unwrap_or_default();
            let (changes, words): (Vec<_>, Vec<_>) = note.split('\t').partition(|line| line.contains(" =>"));
            let changes = changes.iter().filter_map(|line| line.split_once(" =>"));
            let changes = changes.map(|(old, new)| [old, new.strip_prefix(' ').unwrap_or(new)].map(str::to_owned));
            match (kind, words.join(" ")) {
                ("// Start", says) => exercise.start = says,
                ("// Hint", says) => exercise.hints.push(says),
                (_, says) => exercise.mistakes.push(Mistake { says, changes: changes.collect() }),
            }
        }
        exercise
    }
}
