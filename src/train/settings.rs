//! What a user may choose about a run, and the defaults for the rest.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Formula, Keep, Optimiser, Preset, Recipe, SimOta, SizeWeighting};
use crate::dataset::{class_key, ensure_ejectable};
use crate::domain::{Class, Role, Size};
use crate::net::{Arch, Attention, Weights};
use crate::vision::{Letterbox, Model, Thresholds};

pub(super) const PAPERS_SMALL_AREA_PX: f32 = 3000.0;
const PAPERS_FRAME: Size = Size::new(1280, 960);

/// What is `None` follows from the preset, the data set and the model that the run starts from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub arch: Option<Arch>,
    pub size: Option<Size>,
    /// The names of the classes to eject.
    pub eject: Option<Vec<String>>,
    pub preset: Preset,
    pub epochs: Option<usize>,
    pub batch: Option<usize>,
    pub optimiser: Option<Optimiser>,
    pub rate: Option<f32>,
    pub class_weight: Option<f32>,
    pub multi_scale: Option<bool>,
    pub mix_up: Option<bool>,
    pub switches: Switches,
    /// For size-aware weighting: the paper's A_min, and its beta.
    pub small_area_px: Option<f32>,
    pub size_strength: Option<f32>,
    pub keep: Keep,
    /// A run that would take longer hurries through its whole schedule in this time.
    pub budget: Option<Duration>,
    pub seed: u64,
}

/// The paper's three optimisations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Switches {
    pub attention: Option<Attention>,
    pub simota: SimOta,
    pub size_weighting: Option<Formula>,
}

impl Settings {
    /// The model before training. Classes that `init` knows by name keep their weights and roles.
    pub(super) fn starting_model(&self, names: &[String], init: Option<&Model>) -> Result<Model> {
        let arch = self.arch.or(init.map(|init| init.arch)).unwrap_or(Arch::YoloxNano);
        let input_size = self.size.or(init.map(|init| init.input_size)).unwrap_or(arch.usual_size());
        let attention = self.switches.attention.or(init.and_then(|init| init.attention));
        let known = init.map_or(&[][..], |init| &init.classes);
        let inherited: Vec<_> =
            names.iter().map(|name| known.iter().position(|class| class_key(&class.name) == *name)).collect();
        let mut classes: Vec<_> = names.iter().map(|name| Class::named(name)).collect();
        for (class, inherited) in classes.iter_mut().zip(&inherited) {
            class.role = inherited.map_or(class.role, |index| known[index].role);
        }
        if let Some(eject) = &self.eject {
            classes.iter_mut().for_each(|class| class.role = Role::Keep);
            for name in eject {
                ensure_ejectable(name)?;
                let class = classes.iter_mut().find(|class| class.name == class_key(name));
                let missing = || format!("--eject names `{name}`, but the classes are: {}", names.join(", "));
                class.with_context(missing)?.role = Role::Eject;
            }
        }
        let graph = arch.graph_with(attention, classes.len());
        graph.check_size(input_size)?;
        let mut weights = Weights::random(&graph, self.seed)?;
        if let Some(init) = init {
            ensure!(init.arch == arch, "the --init model is a {}, so it cannot start a {arch}", init.arch);
            ensure!(
                init.attention.is_none() || init.attention == attention,
                "the --init model has the other form of P3 attention; leave out --p3-attention to keep it"
            );
            weights.inherit(&init.weights, &inherited)?;
        }
        Ok(Model {
            arch,
            attention,
            input_size,
            classes,
            thresholds: Thresholds::default(),
            tuned: Default::default(),
            provenance: None,
            weights,
        })
    }

    /// For training `start` on so many pictures of this size.
    pub(super) fn recipe(&self, start: &Model, pictures: usize, source: Size, fine_tuning: bool, gpu: bool) -> Recipe {
        let official = self.preset == Preset::Yolox;
        let epochs = self.epochs.unwrap_or(if official { 300 } else { usual_epochs(pictures) });
        // Small batches make more steps, which matters most; but they leave a GPU idle.
        let batch = self.batch.unwrap_or(if gpu && pictures >= 4000 { 32 } else { 8 });
        let usual = Recipe::new(start.arch, start.input_size, pictures, epochs, batch);
        let optimiser = self.optimiser.unwrap_or(if official { Optimiser::Sgd } else { usual.optimiser });
        let weighting = |formula| SizeWeighting {
            formula,
            strength: self.size_strength.unwrap_or(1.0),
            small_area_px: self.small_area_px(source),
        };
        Recipe {
            preset: self.preset,
            optimiser,
            rate: self.rate.unwrap_or(optimiser.usual_rate(start.arch, batch, fine_tuning)),
            class_weight: self.class_weight.unwrap_or(if official { 1.0 } else { usual.class_weight }),
            multi_scale: self.multi_scale.unwrap_or(official),
            mix_up: self.mix_up.unwrap_or(usual.mix_up),
            simota: self.switches.simota,
            size_weighting: self.switches.size_weighting.map(weighting),
            shrink: Letterbox::scale_of(source, start.input_size).recip() as f32,
            keep: self.keep,
            budget: self.budget,
            seed: self.seed,
            ..usual
        }
    }

    /// The area under which an object is small, in pictures of this size.
    pub fn small_area_px(&self, source: Size) -> f32 {
        self.small_area_px.unwrap_or(PAPERS_SMALL_AREA_PX * source.area() as f32 / PAPERS_FRAME.area() as f32)
    }
}

/// A small set needs many passes to make enough steps, and a large one repays few. So the work grows with the root
/// of the count.
fn usual_epochs(pictures: usize) -> usize {
    (1200.0 / (pictures as f32).sqrt()).round().clamp(10.0, 300.0) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::testing::values;

    fn names(list: &str) -> Vec<String> {
        list.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn fine_tuning_carries_over_the_rows_and_roles_of_classes_with_the_same_name() {
        let mut init = Model::starter().unwrap();
        init.classes[1].role = Role::Keep;
        let model = Settings::default().starting_model(&names("stone glove clod"), Some(&init)).unwrap();
        let roles: Vec<_> = model.classes.iter().map(|class| class.role).collect();
        assert_eq!(roles, [Role::Eject, Role::Keep, Role::Keep]);
        for (name, tensor) in &model.weights.0 {
            let theirs = &init.weights.0[name];
            if name.starts_with("head.cls_preds.") {
                let row = |tensor: &candle_core::Tensor, n| values(&tensor.get(n).unwrap());
                assert_eq!((row(tensor, 0), row(tensor, 2)), (row(theirs, 2), row(theirs, 1)));
                assert!((0..3).all(|n| row(tensor, 1) != row(theirs, n)), "{name}");
            } else {
                assert_eq!(values(tensor), values(theirs));
            }
        }
    }

    #[test]
    fn attention_is_inherited_and_never_changes_its_form() {
        let with =
            |attention| Settings { switches: Switches { attention, ..Default::default() }, ..Default::default() };
        let init = with(Some(Attention::Inline)).starting_model(&names("potato"), None).unwrap();
        assert_eq!(with(None).starting_model(&names("potato"), Some(&init)).unwrap().attention, init.attention);
        assert!(with(Some(Attention::Residual)).starting_model(&names("potato"), Some(&init)).is_err());
    }

    #[test]
    fn the_yolox_preset_has_the_official_numbers() {
        let settings =
            Settings { preset: Preset::Yolox, arch: Some(Arch::YoloxS), batch: Some(64), ..Default::default() };
        let start = settings.starting_model(&names("potato"), None).unwrap();
        let recipe = settings.recipe(&start, 6400, Size::new(1280, 960), false, false);
        assert_eq!((recipe.steps(), recipe.class_weight, recipe.mix_up), (30_000, 1.0, true));
        for (step, rate) in [(249, 0.0025), (499, 0.01), (14_500, 0.00525), (28_500, 0.0005), (29_999, 0.0005)] {
            assert!((recipe.rate_at(step) - rate).abs() < 1e-6, "step {step}: {}", recipe.rate_at(step));
        }
        assert!(recipe.uses_mosaic(28_499) && !recipe.uses_mosaic(28_500));
        let update = recipe.update(1999, 1999);
        assert_eq!((update.rule, update.momentum, update.weight_decay), (crate::net::Rule::NesterovSgd, 0.9, 5e-4));
        assert!((update.average_decay - 0.631_99).abs() < 1e-5);
        let sides: std::collections::BTreeSet<_> = (0..3000).map(|step| recipe.size_at(step).width).collect();
        assert!(sides.into_iter().eq((448..=800).step_by(32)));
        assert!((0..3000).all(|step| recipe.size_at(step) == recipe.size_at(step - step % 10)));
    }

    #[test]
    fn a_small_set_gets_more_passes_and_a_large_one_more_steps() {
        assert_eq!([10, 300, 10_000, 1_000_000].map(usual_epochs), [300, 69, 12, 10]);
    }
}
