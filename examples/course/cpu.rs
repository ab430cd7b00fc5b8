//! The same sums in plain Rust. Every lesson holds its GPU result to these.

use super::Result;

/// One channel: `height` rows of `width` floats.
#[derive(Clone)]
pub struct Plane {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f32>,
}

impl Plane {
    pub fn from_fn(width: usize, height: usize, value: impl Fn(usize, usize) -> f32) -> Self {
        Self { width, height, values: (0..width * height).map(|i| value(i % width, i / width)).collect() }
    }

    pub fn zeros(width: usize, height: usize) -> Self {
        Self::from_fn(width, height, |_, _| 0.0)
    }

    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.values[y * self.width + x]
    }

    /// Slides a square, row-major kernel over the plane. Outside the plane counts as zero.
    pub fn convolve(&self, kernel: &[f32]) -> Self {
        let side = kernel.len().isqrt();
        Self::from_fn(self.width, self.height, |x, y| {
            let term = |(tap, weight): (usize, &f32)| {
                let x = (x + tap % side).checked_sub(side / 2).filter(|&x| x < self.width)?;
                let y = (y + tap / side).checked_sub(side / 2).filter(|&y| y < self.height)?;
                Some(weight * self.at(x, y))
            };
            kernel.iter().enumerate().filter_map(term).sum()
        })
    }
}

/// A convolution layer with a bias and ReLU. The weights are in the order output, input, row, column.
pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    pub side: usize,
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Layer {
    /// A layer with arbitrary weights, the same on every run. No kernel is symmetric, so a flipped one shows.
    pub fn arbitrary(inputs: usize, outputs: usize, side: usize) -> Self {
        let mut state = 7_u32;
        let mut next = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) as f32 / (1 << 23) as f32 - 1.0
        };
        let scale = 2.0 / ((inputs * side * side) as f32).sqrt();
        let weights = (0..outputs * inputs * side * side).map(|_| next() * scale).collect();
        let bias = (0..outputs).map(|_| 0.05 + next() * 0.05).collect();
        Self { inputs, outputs, side, weights, bias }
    }

    pub fn kernel(&self, output: usize, input: usize) -> &[f32] {
        let taps = self.side * self.side;
        &self.weights[(output * self.inputs + input) * taps..][..taps]
    }

    pub fn run(&self, inputs: &[Plane]) -> Vec<Plane> {
        let channel = |output: usize| {
            let terms: Vec<_> = (0..self.inputs).map(|i| inputs[i].convolve(self.kernel(output, i))).collect();
            Plane::from_fn(inputs[0].width, inputs[0].height, |x, y| {
                let sum: f32 = terms.iter().map(|term| term.at(x, y)).sum();
                (sum + self.bias[output]).max(0.0)
            })
        };
        (0..self.outputs).map(channel).collect()
    }
}

/// Fails unless every value is the CPU's to within rounding. Returns the largest difference.
pub fn compare(gpu: &[Plane], cpu: &[Plane]) -> Result<f32> {
    let values = |planes: &[Plane]| planes.iter().flat_map(|plane| plane.values.clone()).collect::<Vec<_>>();
    let (gpu, cpu) = (values(gpu), values(cpu));
    if gpu.len() != cpu.len() {
        return Err(format!("the GPU gave {} values and the CPU {}", gpu.len(), cpu.len()).into());
    }
    let mut largest = 0.0_f32;
    for (index, (got, wanted)) in gpu.into_iter().zip(cpu).enumerate() {
        let difference = (got - wanted).abs();
        if difference.is_nan() || difference > 1e-4 {
            return Err(format!("value {index} is {got} on the GPU and {wanted} on the CPU").into());
        }
        largest = largest.max(difference);
    }
    Ok(largest)
}

/// Compares, and says so.
pub fn check(name: &str, gpu: &[Plane], cpu: &[Plane]) -> Result<()> {
    let largest = compare(gpu, cpu).map_err(|error| format!("{name}: {error}"))?;
    println!("{name}: matches the CPU to {largest:.1e}");
    Ok(())
}
