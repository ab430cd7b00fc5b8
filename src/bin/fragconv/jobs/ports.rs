//! Which file goes with which of a model's inputs or outputs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fragconv::Port;

use crate::support::errors::usage;

/// The port that an argument names, and its file.
pub fn named<'a>(ports: &[Port], argument: &'a Path) -> Option<(usize, &'a str)> {
    let text = argument.to_str()?;
    ports.iter().enumerate().find_map(|(index, port)| Some((index, text.strip_prefix(port.name())?.strip_prefix('=')?)))
}

/// The port and the file of each argument. Those given as `NAME=FILE` go first, and the rest fill up in order. If
/// there is only one port, all go to it.
pub fn assign(ports: &[Port], arguments: &[PathBuf], kind: &str) -> Result<Vec<(usize, PathBuf)>> {
    let taken: Vec<_> = arguments.iter().filter_map(|argument| Some(named(ports, argument)?.0)).collect();
    let mut free = (0..ports.len()).filter(|index| !taken.contains(index));
    let place = |argument: &PathBuf| {
        // A path can hold an equals sign too, but hardly before its first folder unless the file is there.
        let stray_name = (argument.to_str().and_then(|text| Some(text.split_once('=')?.0)))
            .filter(|name| !name.contains(['/', '\\']) && !argument.exists());
        match (named(ports, argument), stray_name) {
            (Some((index, file)), _) => Ok((index, file.into())),
            (None, Some(name)) => {
                Err(usage(format!("the model has no {kind} named {name:?}; it has {}", Port::listed(ports))))
            }
            (None, None) => match free.next().or((ports.len() == 1).then_some(0)) {
                Some(index) => Ok((index, argument.clone())),
                None => Err(too_many(ports, arguments, kind)),
            },
        }
    };
    arguments.iter().map(place).collect()
}

fn too_many(ports: &[Port], arguments: &[PathBuf], kind: &str) -> anyhow::Error {
    usage(format!("{} {kind}s were given, but the model has {}: {}", arguments.len(), ports.len(), Port::listed(ports)))
}

/// The one file for each port, if there is one.
pub fn pair(ports: &[Port], arguments: &[PathBuf], kind: &str) -> Result<Vec<Option<PathBuf>>> {
    let mut files = vec![None; ports.len()];
    for (index, file) in assign(ports, arguments, kind)? {
        if files[index].replace(file).is_some() {
            let twice = || usage(format!("the {kind} {:?} is given twice", ports[index].name()));
            return Err(if arguments.len() > ports.len() { too_many(ports, arguments, kind) } else { twice() });
        }
    }
    Ok(files)
}
