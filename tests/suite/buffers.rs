//! Runs from and to the caller's own memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fragconv::imaging::{Edge, Effect};
use fragconv::{Device, Engine, ErrorKind, Model, Picture, Samples, Session, TensorView};

use crate::net::Random;
use crate::rig::on;

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Those of a frame, once buffers have had some frames to grow.
fn allocations(mut frame: impl FnMut()) -> usize {
    (0..4).for_each(|_| frame());
    ALLOCATIONS.set(0);
    frame();
    ALLOCATIONS.get()
}

fn grey(width: usize, height: usize) -> Picture {
    Picture::new(width, height, 1, Samples::U8((0..width * height).map(|at| (at * 37) as u8).collect())).unwrap()
}

#[test]
fn a_frame_loop_allocates_nothing_and_gives_what_run_gives() {
    let (device, effect) = (Device::open().unwrap(), Effect::filter(&"unsharp".parse().unwrap(), Edge::Clamp));
    for options in [on(Engine::Fragment), on(Engine::Fragment).tile(8), on(Engine::Classic), on(Engine::Compute)] {
        let mut session = Session::with_options(&device, effect.model(), &options).unwrap();
        let input = [Random(1).tensor(&[1, 3, 13, 17])];
        let (views, mut output) = ([TensorView::from(&input[0])], vec![0.0; 3 * 13 * 17]);
        assert_eq!(session.output_shapes(&views).unwrap(), [[1, 3, 13, 17]]);
        assert_eq!(allocations(|| session.run_into(&views, &mut [&mut output]).unwrap()), 0, "{options:?}");
        assert_eq!(output, session.run(&input).unwrap()[0].data());

        let (picture, mut result) = (grey(17, 13), grey(17, 13));
        assert_eq!(allocations(|| session.run_picture_into(&picture, &mut result).unwrap()), 0, "{options:?}");
        assert!(result == session.run_picture(&picture).unwrap() && result != picture);
    }
}

#[test]
fn buffers_of_other_sizes_are_refused() {
    let mut session = Session::on_cpu(&Model::upscaler());
    let input = [TensorView::new(&[1, 1, 2, 2], &[0.0; 4]).unwrap()];
    let errors = [
        TensorView::new(&[2, 2], &[0.0; 3]).unwrap_err(),
        session.run_into(&input, &mut [&mut [0.0; 15]]).unwrap_err(),
        session.run_into(&input, &mut []).unwrap_err(),
        session.run_picture_into(&grey(2, 2), &mut grey(4, 3)).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Invalid; 4]);
}

#[test]
fn an_effect_refuses_the_session_of_another_model() {
    let filter = |edge| Effect::filter(&"unsharp".parse().unwrap(), edge);
    let (enlarging, plain) = (Effect::upscaler(), filter(Edge::Clamp));
    for (effect, other) in
        [(&filter(Edge::Wrap).then(&enlarging), &plain), (&filter(Edge::Wrap), &enlarging), (&enlarging, &plain)]
    {
        let error = effect.apply(&mut Session::on_cpu(other.model()), &grey(4, 4)).unwrap_err();
        assert!(error.to_string().contains("another model"), "{error}");
    }
    // An equal effect has an equal model.
    assert_eq!(enlarging.apply(&mut Session::on_cpu(Effect::upscaler().model()), &grey(4, 4)).unwrap().width(), 8);
}
