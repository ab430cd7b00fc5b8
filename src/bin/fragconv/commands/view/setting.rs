//! What the user has chosen to run, and on what.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use fragconv::imaging::{Edge, Effect};
use fragconv::{Engine, Picture};

use crate::files::picture::{Format, Photo};
use crate::files::{model_file, picture};
use crate::jobs::engine::Backend;
use crate::jobs::network::{Network, NetworkArgs};
use crate::jobs::sample;

const FILTERS: [&str; 6] = ["unsharp", "gaussian:2", "box:4", "sobel-x", "laplacian", "emboss"];

pub enum Recipe {
    Ready(Effect),
    /// The user's network, and the effect that it makes once a run has shown its ranges.
    Network(Box<Network>, OnceLock<Effect>),
}

impl Recipe {
    pub fn effect(&self, backend: &Backend) -> Result<Effect> {
        match self {
            Self::Ready(effect) => Ok(effect.clone()),
            Self::Network(network, known) => {
                let effect = known.get().cloned().map_or_else(|| network.with_found_range(backend), Ok)?;
                Ok(known.get_or_init(|| effect).clone())
            }
        }
    }
}

/// All that a run depends on.
#[derive(Clone)]
pub struct Setting {
    pub photo: Arc<Photo>,
    pub effect: Arc<Recipe>,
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
    /// The built-in network, the filters, and the models that have been opened, each with its name.
    pub effects: Vec<(String, Arc<Recipe>)>,
    pub effect: usize,
    /// `None` until the user picks one.
    pub engine: Option<Engine>,
}

impl Choices {
    pub fn new(picture: Option<&Path>, engine: Option<Engine>) -> Result<Self> {
        let mut effects = vec![("upscale".to_owned(), Arc::new(Recipe::Ready(Effect::upscaler())))];
        for name in FILTERS {
            effects.push((name.to_owned(), Arc::new(Recipe::Ready(Effect::filter(&name.parse()?, Edge::Clamp)))));
        }
        let photo_name = picture.map_or(sample::NAME.into(), sample::name);
        Ok(Self { photo: Arc::new(sample::photo(picture)?), photo_name, effects, effect: 0, engine })
    }

    /// Opens an ONNX file as the effect, and anything else as the picture.
    pub fn open(&mut self, path: &Path) -> Result<()> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
            return self.open_model(path, &NetworkArgs::default());
        }
        (self.photo, self.photo_name) = (Arc::new(picture::read(path)?), sample::name(path));
        Ok(())
    }

    pub fn open_model(&mut self, path: &Path, args: &NetworkArgs) -> Result<()> {
        let model = model_file::load(path)?;
        args.check([&model].into_iter())?;
        let network = args.wrap(path.into(), model)?;
        self.effect = self.effects.len();
        self.effects.push((sample::name(path), Arc::new(Recipe::Network(network.into(), OnceLock::new()))));
        Ok(())
    }

    pub fn effect_name(&self) -> &str {
        &self.effects[self.effect].0
    }

    /// Unless the user has picked an engine, passes are the classic engine's, since only it has an accumulator.
    pub fn setting(&self, stepping: bool) -> Setting {
        let engine = self.engine.unwrap_or(if stepping { Engine::Classic } else { Engine::default() });
        Setting { photo: self.photo.clone(), effect: self.effects[self.effect].1.clone(), engine }
    }

    /// Saves a result in the current folder, under a name that no file has yet.
    pub fn save(&self, result: &Picture) -> Result<PathBuf> {
        let stem = |name: &str| Path::new(name).file_stem().unwrap_or_default().display().to_string().replace(':', "");
        let name = format!("{}-{}", stem(&self.photo_name), stem(self.effect_name()));
        let mut path = PathBuf::from(format!("{name}.png"));
        for number in 2.. {
            if path.symlink_metadata().is_err() {
                break;
            }
            path = format!("{name}-{number}.png").into();
        }
        let mut metadata = self.photo.metadata.clone();
        metadata.resize([self.photo.picture.width(), self.photo.picture.height()], [result.width(), result.height()]);
        let photo = Photo { picture: result.clone(), profile: self.photo.profile.clone(), metadata };
        picture::save(photo, &path, Format::Png, picture::DEFAULT_QUALITY)?;
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_file_becomes_the_picture_or_the_effect_and_a_bad_one_changes_nothing() {
        let file = |name| Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        let mut choices = Choices::new(None, None).unwrap();
        let before = choices.setting(false);
        assert!(choices.open(&file("LICENSE")).is_err() && choices.open(&file("missing.onnx")).is_err());
        assert!(choices.setting(false) == before);

        choices.open(&file("docs/tutorial/images/1-saxpy.png")).unwrap();
        choices.open(&file("models/fragconv-x2.onnx")).unwrap();
        assert_eq!((choices.photo_name.as_str(), choices.effect_name()), ("1-saxpy.png", "fragconv-x2.onnx"));
        assert_eq!(choices.setting(false).photo.picture.height(), 160);
    }
}
