//! How a 360-degree video lies on its sphere. Matroska and MP4 say that alike, by Google's Spherical Video V2.

use super::ebml::{self, read_head};
use super::header::{self, atom, content, find, name};
use crate::files::boxes::{Boxes, boxed};
use crate::files::ffmpeg::Probe;

/// MP4's boxes for an equirectangular picture, a cube's faces and a mesh, in the order of Matroska's numbers from 1.
const KINDS: [&[u8; 4]; 3] = [b"equi", b"cbmp", b"mshp"];
const ELEMENT: u32 = 0x7670;
/// The next are the private data, and the yaw, pitch and roll.
const KIND_ELEMENT: u32 = 0x7671;

#[derive(Clone, Debug)]
pub struct Projection {
    pub kind: usize,
    /// The body of its box.
    pub private: Vec<u8>,
    pub pose: [f64; 3],
}

impl Projection {
    pub fn whole_sphere(pose: [f64; 3]) -> Self {
        Self { kind: 1, private: vec![0; 20], pose }
    }

    pub fn read(probe: &Probe) -> Option<Self> {
        let (mut file, video) = header::of_video(probe)?;
        if probe.format() == "mov" {
            let all = content(&mut file, video, atom, name(b"sv3d"))?;
            let boxes = Boxes::of(&all).inside(b"proj", 0);
            let (kind, private) =
                (1..).zip(KINDS).find_map(|(number, kind)| Some((number, boxes.body(kind)?.into())))?;
            let &[_, yaw, pitch, roll] = boxes.body(b"prhd")?.as_chunks().0 else { return None };
            let pose = [yaw, pitch, roll].map(|angle| f64::from(i32::from_be_bytes(angle)) / 65_536.0);
            return Some(Self { kind, private, pose });
        }
        let all = find(&mut file, video, read_head, ELEMENT)?;
        let [kind, private, angles @ ..] =
            [0, 1, 2, 3, 4].map(|at| content(&mut file, all.clone(), read_head, KIND_ELEMENT + at).unwrap_or_default());
        let pose = angles.map(|bytes| match bytes[..].try_into() {
            Ok(double) => f64::from_be_bytes(double),
            Err(_) => bytes[..].try_into().map_or(0.0, f32::from_be_bytes).into(),
        });
        match kind.last()? {
            1 if private.is_empty() => Some(Self::whole_sphere(pose)),
            &kind @ 1..=3 => Some(Self { kind: kind.into(), private, pose }),
            _ => None,
        }
    }

    pub fn is_mesh(&self) -> bool {
        self.kind == 3
    }

    /// Only the padding around a cube's faces is counted in pixels.
    pub fn scale(&mut self, factor: f64) {
        if let (2, [_, _, padding]) = (self.kind, self.private.as_chunks_mut().0) {
            *padding = ((f64::from(u32::from_be_bytes(*padding)) * factor).round() as u32).to_be_bytes();
        }
    }

    pub fn element(&self) -> Vec<u8> {
        let (kind, private) =
            (ebml::number(KIND_ELEMENT, self.kind as u64), ebml::element(KIND_ELEMENT + 1, &self.private));
        ebml::element(ELEMENT, &[kind, private, ebml::floats(KIND_ELEMENT + 2, &self.pose)].concat())
    }

    pub fn boxed(&self) -> Vec<u8> {
        let pose = self.pose.map(|angle| ((angle * 65_536.0).round() as i32).to_be_bytes());
        let projection =
            [boxed(b"prhd", &[&[0; 4], pose.as_flattened()].concat()), boxed(KINDS[self.kind - 1], &self.private)];
        boxed(b"sv3d", &[boxed(b"svhd", b"\0\0\0\0fragconv\0"), boxed(b"proj", &projection.concat())].concat())
    }
}
