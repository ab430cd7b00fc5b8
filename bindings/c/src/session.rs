use std::ffi::c_char;

use fragconv::{HostTexture, Options, Session, Tensor, TensorView};

use crate::device::FragconvDevice;
use crate::model::FragconvModel;
use crate::pointers::{Bound, given, hand_out, list, room, store, take_back, text};
use crate::status::{FragconvStatus, Result, guarded, invalid};

pub const FRAGCONV_MAX_RANK: usize = 8;

/// A model that is set up on a device. Only its first run at each size is slow.
pub struct FragconvSession(Bound<Session>);

/// The length of each of `rank` axes, outermost first.
#[repr(C)]
pub struct FragconvShape {
    pub rank: usize,
    pub lengths: [usize; FRAGCONV_MAX_RANK],
}

/// An input: `count` floats in row-major order.
#[repr(C)]
pub struct FragconvTensor {
    pub data: *const f32,
    pub count: usize,
    pub shape: FragconvShape,
}

/// Room for exactly the `count` floats of an output.
#[repr(C)]
pub struct FragconvBuffer {
    pub data: *mut f32,
    pub count: usize,
}

/// One of your `GL_TEXTURE_2D`s, of any normalised or float format.
#[repr(C)]
pub struct FragconvTexture {
    pub name: u32,
    pub width: u32,
    pub height: u32,
    /// How many of RGBA the model reads. With 0, as many as it declares, or else 3.
    pub channels: u32,
    /// Row 0 is the bottom of the picture, as in what OpenGL has drawn.
    pub bottom_up: bool,
}

unsafe fn session_of<'a>(session: *mut FragconvSession) -> Result<&'a mut Session> {
    unsafe { given(session, "the session")?.0.get() }
}

unsafe fn views<'a>(inputs: *const FragconvTensor, count: usize) -> Result<Vec<TensorView<'a>>> {
    let view = |FragconvTensor { data, count, shape: FragconvShape { rank, lengths } }: &'a FragconvTensor| {
        let shape =
            lengths.get(..*rank).ok_or_else(|| invalid(format!("a rank of {rank} is past {FRAGCONV_MAX_RANK}")))?;
        // Before any slice is made of that many.
        let needed = Tensor::count_of(shape)?;
        if needed != *count {
            return Err(invalid(format!("a tensor of shape {shape:?} holds {needed} values, not {count}")));
        }
        Ok(TensorView::new(shape, unsafe { list(*data, *count, "an input's data") }?)?)
    };
    unsafe { list(inputs, count, "the list of inputs") }?.iter().map(view).collect()
}

unsafe fn texture(texture: *const FragconvTexture) -> Result<HostTexture> {
    let &FragconvTexture { name, width, height, channels, bottom_up } = unsafe { given(texture, "a texture") }?;
    let texture = HostTexture::new(name, width as usize, height as usize).bottom_up(bottom_up);
    Ok(if channels == 0 { texture } else { texture.channels(channels as usize) })
}

/// `options` is empty, or settings as in `"engine=compute,precision=f16,optimize=throughput"`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_session_new(
    device: *mut FragconvDevice,
    model: *const FragconvModel,
    options: *const c_char,
    session: *mut *mut FragconvSession,
) -> FragconvStatus {
    let with = |options: Options, setting: &str| match setting.split_once('=') {
        Some(("engine", name)) => Ok(options.engine(name.parse()?)),
        Some(("precision", name)) => Ok(options.precision(name.parse()?)),
        Some(("optimize", name)) => Ok(options.optimize(name.parse()?)),
        _ => Err(invalid(format!("{setting:?} does not set engine, precision or optimize"))),
    };
    unsafe {
        hand_out(session, || {
            let options = text(options, "the text of options")?
                .split([',', ' '])
                .filter(|it| !it.is_empty())
                .try_fold(Options::new(), with)?;
            let (device, model) = (given(device, "the device")?.0.get()?, &given(model, "the model")?.model);
            Ok(FragconvSession(Bound::new(Session::with_options(device, model, &options)?)))
        })
    }
}

/// Stores the shape that each of the model's outputs has for these inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_session_output_shapes(
    session: *mut FragconvSession,
    inputs: *const FragconvTensor,
    input_count: usize,
    shapes: *mut FragconvShape,
    output_count: usize,
) -> FragconvStatus {
    guarded(|| unsafe {
        let found = session_of(session)?.output_shapes(&views(inputs, input_count)?)?;
        if found.len() != output_count {
            return Err(invalid(format!("the model has {} output(s), not {output_count}", found.len())));
        }
        for (place, shape) in room(shapes, output_count, "the list of shapes")?.iter_mut().zip(found) {
            *place = FragconvShape {
                rank: shape.len(),
                lengths: std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1)),
            };
        }
        Ok(())
    })
}

/// Runs the model on its inputs, in order. No output may overlap an input or another output. After an error, they may
/// be partly written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_session_run(
    session: *mut FragconvSession,
    inputs: *const FragconvTensor,
    input_count: usize,
    outputs: *const FragconvBuffer,
    output_count: usize,
) -> FragconvStatus {
    guarded(|| unsafe {
        let outputs = list(outputs, output_count, "the list of outputs")?.iter();
        let mut outputs =
            outputs.map(|output| room(output.data, output.count, "an output's data")).collect::<Result<Vec<_>>>()?;
        Ok(session_of(session)?.run_into(&views(inputs, input_count)?, &mut outputs)?)
    })
}

/// Stores the size that `fragconv_session_run_texture` needs of its output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_session_texture_size(
    session: *mut FragconvSession,
    input: *const FragconvTexture,
    width: *mut u32,
    height: *mut u32,
) -> FragconvStatus {
    guarded(|| unsafe {
        let size = session_of(session)?.texture_output_size(&texture(input)?)?;
        store(width, size.0 as u32, "the place for the width")?;
        store(height, size.1 as u32, "the place for the height")
    })
}

/// Runs a picture-to-picture model from one of your textures to another, on a device from a loader. After the first
/// call at a size, it only queues draws, and returns any error of an earlier frame that the GPU has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_session_run_texture(
    session: *mut FragconvSession,
    input: *const FragconvTexture,
    output: *const FragconvTexture,
) -> FragconvStatus {
    guarded(|| unsafe { Ok(session_of(session)?.run_texture(&texture(input)?, &texture(output)?)?) })
}

/// Waits for the frames that `fragconv_session_run_texture` has queued, and returns the first error that they had.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_session_finish_frames(session: *mut FragconvSession) -> FragconvStatus {
    guarded(|| unsafe { Ok(session_of(session)?.finish_frames()?) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fragconv_session_free(session: *mut FragconvSession) -> FragconvStatus {
    unsafe { take_back(session, |session| session.0.get().map(drop)) }
}
