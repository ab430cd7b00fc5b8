//! Holds an engine's outputs to those of the `cpu` engine.

use fragconv::Tensor;

use crate::pages::bench::results::Failure;

/// The right outputs, and how near is near enough.
pub struct Reference {
    pub outputs: Vec<Tensor>,
    /// As a share of each output's largest value.
    pub tolerance: f32,
}

impl Reference {
    /// The largest absolute error, if every output is near enough.
    pub fn check(&self, outputs: &[Tensor]) -> Result<f32, Failure> {
        let mut max_error = 0f32;
        for (got, want) in outputs.iter().zip(&self.outputs) {
            let finite = want.data().iter().filter(|value| value.is_finite());
            let allowed = self.tolerance * finite.fold(0f32, |peak, value| peak.max(value.abs())) + 1e-6;
            let errors = got.data().iter().zip(want.data()).map(|(&got, &want)| distance(got, want));
            let error = if got.shape() == want.shape() { errors.fold(0.0, f32::max) } else { f32::INFINITY };
            if error > allowed {
                return Err(Failure::Wrong { error, allowed });
            }
            max_error = max_error.max(error);
        }
        Ok(max_error)
    }
}

/// Never NaN, which would slip through a maximum and every comparison.
fn distance(got: f32, want: f32) -> f32 {
    match (got.is_nan(), want.is_nan()) {
        (true, true) => 0.0,
        (false, false) if got == want => 0.0,
        (false, false) => (got - want).abs(),
        _ => f32::INFINITY,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(got: &[f32], want: &[f32]) -> Option<f32> {
        let tensor = |values: &[f32]| Tensor::new([values.len()], values.to_vec()).unwrap();
        Reference { outputs: vec![tensor(want)], tolerance: 1e-3 }.check(&[tensor(got)]).ok()
    }

    #[test]
    fn the_tolerance_follows_the_largest_value() {
        assert_eq!(check(&[255.0, 0.25], &[255.0, 0.0]), Some(0.25));
        assert_eq!(check(&[1.0, 0.25], &[1.0, 0.0]), None);
        assert_eq!(check(&[1.0], &[1.0, 0.0]), None);
    }

    #[test]
    fn values_that_are_not_finite_hide_nothing() {
        assert_eq!(check(&[f32::NAN, 1.0], &[1.0, 1.0]), None);
        assert_eq!(check(&[1.0, 1.0], &[f32::NAN, 1.0]), None);
        assert_eq!(check(&[f32::INFINITY, 9.0], &[f32::INFINITY, 1.0]), None);
        assert_eq!(check(&[f32::INFINITY, f32::NAN], &[f32::INFINITY, f32::NAN]), Some(0.0));
    }
}
