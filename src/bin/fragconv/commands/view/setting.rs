//! What the user has chosen to run, and on what.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use fragconv::Engine;
use fragconv::imaging::{Chain, ChainOptions, Edge, Effect, Link};

use crate::files::picture::{self, Format, Photo};
use crate::jobs::batch::Operation;
use crate::jobs::chain::{ChainArgs, chain_of};
use crate::jobs::sample;

const FILTERS: [&str; 6] = ["unsharp", "gaussian:2", "box:4", "sobel-x", "laplacian", "emboss"];

/// All that a run depends on.
#[derive(Clone)]
pub struct Setting {
    pub photo: Arc<Photo>,
    pub effect: Arc<(Chain, Operation)>,
    pub engine: Engine,
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.photo, &other.photo)
            && Arc::ptr_eq(&self.effect, &other.effect)
            && self.engine == other.engine
    }
}

pub struct Choices {
    photo: Arc<Photo>,
    pub photo_name: String,
    /// That of the file that was opened last.
    pub folder: PathBuf,
    /// The built-in network, the filters, and the models that have been opened, each with its name.
    pub effects: Vec<(String, Arc<(Chain, Operation)>)>,
    pub effect: usize,
    /// `None` until the user picks one.
    pub engine: Option<Engine>,
}

fn folder_of(file: Option<&Path>) -> PathBuf {
    file.and_then(Path::parent).filter(|folder| folder.is_dir()).unwrap_or(".".as_ref()).into()
}

impl Choices {
    pub fn new(picture: Option<&Path>, args: &ChainArgs, engine: Option<Engine>) -> Result<Self> {
        let (asked, plain) = (args.chain()?, ChainOptions::default());
        let built_in = if args.models.is_empty() { asked.clone() } else { Chain::new(Vec::new(), &plain)? };
        let mut effects = vec![("upscale".to_owned(), Arc::new((built_in, Operation::Network)))];
        for name in FILTERS {
            let chain = Chain::new(vec![Link::Effect(Effect::filter(&name.parse()?, Edge::Clamp))], &plain)?;
            effects.push((name.to_owned(), Arc::new((chain, Operation::Filter))));
        }
        let photo_name = picture.map_or(sample::NAME.into(), sample::name);
        let mut choices = Self {
            photo: Arc::new(sample::photo(picture)?),
            photo_name,
            folder: folder_of(picture),
            effects,
            effect: 0,
            engine,
        };
        args.models.first().into_iter().for_each(|first| choices.add(first, asked.clone()));
        Ok(choices)
    }

    /// Opens an ONNX file as the effect, and anything else as the picture.
    pub fn open(&mut self, path: &Path) -> Result<()> {
        self.folder = folder_of(Some(path));
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
            return chain_of(&[path], &ChainOptions::default()).map(|chain| self.add(path, chain));
        }
        (self.photo, self.photo_name) = (Arc::new(picture::read(path)?), sample::name(path));
        Ok(())
    }

    fn add(&mut self, model: &Path, chain: Chain) {
        self.effect = self.effects.len();
        self.effects.push((sample::name(model), Arc::new((chain, Operation::Network))));
    }

    pub fn effect_name(&self) -> &str {
        &self.effects[self.effect].0
    }

    /// Unless the user has picked an engine, passes are the classic engine's, since only it has an accumulator.
    pub fn setting(&self, stepping: bool) -> Setting {
        let engine = self.engine.unwrap_or(if stepping { Engine::Classic } else { Engine::default() });
        Setting { photo: self.photo.clone(), effect: self.effects[self.effect].1.clone(), engine }
    }

    /// A name for the result that no file in the current folder has yet.
    pub fn fresh_name(&self) -> PathBuf {
        let stem = |name: &str| Path::new(name).file_stem().unwrap_or_default().display().to_string().replace(':', "");
        let name = format!("{}-{}", stem(&self.photo_name), stem(self.effect_name()));
        let mut path = PathBuf::from(format!("{name}.png"));
        for number in 2.. {
            if path.symlink_metadata().is_err() {
                break;
            }
            path = format!("{name}-{number}.png").into();
        }
        path
    }
}

pub fn save(result: &Photo, path: &Path) -> Result<()> {
    let format = Format::of_path(path)
        .with_context(|| format!("{}: its name must end as a {} picture's", path.display(), Format::LIST))?;
    picture::save(result.clone(), path, format, picture::DEFAULT_QUALITY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_file_becomes_the_picture_or_the_effect_and_a_bad_one_changes_nothing() {
        let file = |name| Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        let mut choices = Choices::new(None, &ChainArgs::default(), None).unwrap();
        let before = choices.setting(false);
        assert!(choices.open(&file("LICENSE")).is_err() && choices.open(&file("missing.onnx")).is_err());
        assert!(choices.setting(false) == before);

        choices.open(&file("docs/tutorial/images/1-saxpy.png")).unwrap();
        choices.open(&file("models/fragconv-x2.onnx")).unwrap();
        assert_eq!((choices.photo_name.as_str(), choices.effect_name()), ("1-saxpy.png", "fragconv-x2.onnx"));
        assert_eq!(choices.setting(false).photo.picture.height(), 160);
    }
}
