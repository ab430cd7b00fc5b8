//! Storage in 16 bits.

use fragconv::{Conv, ErrorKind, Model, Precision, Profile, Tensor};

use crate::net::Random;
use crate::rig::{Case, Rig, on};

#[test]
fn f16_is_close_to_the_oracle_but_not_the_same() {
    let mut random = Random(5);
    let [first, second] = [[6, 3, 3, 3], [2, 6, 3, 3]].map(|shape| Model::conv(Conv::new(random.tensor(&shape))));
    let case = Case { name: "f16".into(), model: first.then(&second).unwrap(), input: random.tensor(&[1, 3, 4, 5]) };
    for rig in [Rig::open(None), Rig::open(Some(Profile::Es31))] {
        for engine in rig.engines() {
            let (half, want) = (rig.run(&case, &on(engine).precision(Precision::F16)), case.oracle());
            case.assert_near(&half, 3e-3, engine.name());
            let rounded = half[0].data().iter().zip(want[0].data()).any(|(got, want)| (got - want).abs() > 1e-4);
            // The classic engine's textures are always R32F.
            assert_eq!(rounded, engine != fragconv::Engine::Classic, "{engine}");
        }
    }
}

#[test]
fn an_overflow_is_an_error_and_the_next_run_is_sound() {
    let scaling = |outputs, inputs, by| Conv::new(Tensor::new([outputs, inputs, 1, 1], vec![by; 6]).unwrap());
    let model = Model::conv(scaling(6, 1, 1000.0)).then(&Model::conv(scaling(1, 6, 0.5))).unwrap();
    let rigs = [Rig::open(None), Rig::open(Some(Profile::Es30))];
    let all = rigs.iter().flat_map(|rig| rig.engines().into_iter().map(move |engine| (rig, engine)));
    for (rig, engine) in all.filter(|(_, engine)| *engine != fragconv::Engine::Classic) {
        let mut session = rig.session(&model, &on(engine).precision(Precision::F16));
        let mut input = Tensor::new([1, 1, 9, 7], vec![1.0; 63]).unwrap();
        input.data_mut()[62] = -70.0;
        let error = session.run(std::slice::from_ref(&input)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Numeric, "{engine}");
        assert!(
            error.to_string().contains("65504") && error.remedy() == Some(fragconv::Remedy::FullPrecision),
            "{error}"
        );
        // A draw then writes nothing at all.
        let everywhere = Tensor::new([1, 1, 9, 7], vec![70.0; 63]).unwrap();
        assert!(session.run(&[everywhere]).unwrap_err().to_string().contains("65504"), "{engine}");
        // The sum of six values of 32,000 would not fit 16 bits, but is never stored in them.
        input.data_mut()[62] = 32.0;
        assert_eq!(session.run(&[input]).unwrap()[0].data()[61..], [3000.0, 96000.0], "{engine}");
    }
}

#[test]
fn weights_that_16_bits_would_lose_stay_in_32() {
    let device = fragconv::Device::open_with(&fragconv::DeviceOptions::new().assume(fragconv::Assume::Gpu)).unwrap();
    for (weight, value) in [(1e-8, 1e8), (1e6, 1e-6), (0.1, 10.0)] {
        let scaling = |by| Model::conv(Conv::new(Tensor::new([4, 4, 1, 1], vec![by; 16]).unwrap()));
        let (model, options) = (scaling(weight).then(&scaling(0.25)).unwrap(), on(fragconv::Engine::Fragment));
        let mut session = fragconv::Session::with_options(&device, &model, &options.precision(Precision::F16)).unwrap();
        let got = session.run(&[Tensor::new([1, 4, 3, 3], vec![value; 36]).unwrap()]).unwrap();
        assert!(got[0].data().iter().all(|sum| (sum - 4.0).abs() < 0.01), "{weight}: {:?}", got[0].data());
    }
}
