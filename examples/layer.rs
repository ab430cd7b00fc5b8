//! One convolution layer, built in code: it finds the left and right edges of a square.
//!
//!     cargo run --release --example layer

use fragconv::{Activation, Conv, Device, Model, Session, Tensor};

const SIDE: usize = 8;

fn main() -> fragconv::Result<()> {
    // Two output channels from one input channel, each with a kernel of one row and three columns.
    let weights = Tensor::new([2, 1, 1, 3], vec![-1.0, 1.0, 0.0, 0.0, 1.0, -1.0])?;
    let model = Model::conv(Conv::new(weights).activation(Activation::Relu));

    let inside = |at: usize| (2..6).contains(&at);
    let square = (0..SIDE * SIDE).map(|at| f32::from(inside(at / SIDE) && inside(at % SIDE))).collect();
    let input = Tensor::new([1, 1, SIDE, SIDE], square)?;

    let mut session = Session::new(&Device::open()?, &model)?;
    let edges = session.run(&[input])?.remove(0);

    let (left, right) = edges.data().split_at(SIDE * SIDE);
    let draw = |row: &[f32]| row.iter().map(|&value| if value > 0.5 { '#' } else { '.' }).collect::<String>();
    for (left, right) in left.chunks(SIDE).zip(right.chunks(SIDE)) {
        println!("{}  {}", draw(left), draw(right));
    }
    Ok(())
}
