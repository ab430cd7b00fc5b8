//! The packets of a transport stream, and the tables and times in them (ISO/IEC 13818-1).

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::CRC;
use crate::files::video::ebml::value;

const BYTES: usize = 188;
const SYNC: u8 = b'G';
/// A time stamp has 33 bits.
pub const WRAP: i64 = 1 << 33;

pub struct Packet(pub [u8; BYTES]);

/// As far as they are whole. A recorder's time stamp or a code that corrects errors may lie between them.
pub fn packets(path: &Path) -> io::Result<impl Iterator<Item = Packet> + use<>> {
    let mut file = BufReader::new(File::open(path)?);
    let start = file.fill_buf()?;
    let in_step = |length| {
        (0..length).map(|first| start.iter().skip(first).step_by(length).filter(|&&it| it == SYNC).count()).max()
    };
    let between = [16, 4, 0].into_iter().max_by_key(|between| in_step(BYTES + between)).unwrap_or(0);
    Ok(std::iter::from_fn(move || {
        let mut bytes = [SYNC; BYTES];
        file.skip_until(SYNC).and_then(|_| file.read_exact(&mut bytes[1..])).ok()?;
        file.seek_relative(between as i64).ok().map(|()| Packet(bytes))
    }))
}

/// The low `bits` of the two bytes at that place.
pub fn field(bytes: &[u8], at: usize, bits: u32) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?) & ((1 << bits) - 1))
}

pub fn set_field(bytes: &mut [u8], at: usize, bits: u32, value: u16) {
    let old = u16::from_be_bytes([bytes[at], bytes[at + 1]]);
    bytes[at..at + 2].copy_from_slice(&(old >> bits << bits | value).to_be_bytes());
}

impl Packet {
    pub fn pid(&self) -> u16 {
        field(&self.0, 1, 13).unwrap_or_default()
    }

    /// Whether a table or a PES packet, such as a frame, starts in it.
    pub fn is_start(&self) -> bool {
        self.0[1] & 0x40 != 0
    }

    fn payload(&mut self) -> &mut [u8] {
        let start = match self.0[3] >> 4 & 3 {
            1 => 4,
            3 => 5 + usize::from(self.0[4]),
            _ => BYTES,
        };
        &mut self.0[start.min(BYTES)..]
    }

    /// When what starts in it is shown, and when it is decoded if that is earlier. See [`time`].
    pub fn stamps(&mut self) -> &mut [[u8; 5]] {
        let is_start = self.is_start();
        let [0, 0, 1, _, _, _, 0x80..0xc0, flags @ 0x80..=0xff, _, rest @ ..] = self.payload() else { return &mut [] };
        let count = if is_start { usize::from(*flags >> 6) - 1 } else { 0 };
        rest.as_chunks_mut().0.get_mut(..count).unwrap_or_default()
    }
}

/// In 90,000ths of a second. A stamp has it in three parts, each with a marker after it.
pub fn time(stamp: &[u8; 5]) -> i64 {
    let all = value(stamp) as i64;
    (all >> 33 & 7) << 30 | (all >> 17 & 0x7fff) << 15 | all >> 1 & 0x7fff
}

pub fn set_time(stamp: &mut [u8; 5], time: i64) {
    let parts = (time >> 30 & 7) << 33 | (time >> 15 & 0x7fff) << 17 | (time & 0x7fff) << 1;
    let all = i64::from(stamp[0] & 0xf0) << 32 | parts | 0x1_0001_0001;
    stamp.copy_from_slice(&all.to_be_bytes()[3..]);
}

/// The tables of one PID, which may each take several packets. They come and go without their checksums.
#[derive(Default)]
pub struct Tables {
    begun: Vec<u8>,
    written: u8,
}

impl Tables {
    /// Gives the one that ends in this packet, if it is sound and has this `id`.
    pub fn read(&mut self, packet: &mut Packet, id: u8) -> Option<Vec<u8>> {
        if packet.is_start() {
            let (&skipped, rest) = packet.payload().split_first()?;
            self.begun =
                rest.get(skipped.into()..).filter(|table| table.first() == Some(&id)).unwrap_or_default().into();
        } else if !self.begun.is_empty() {
            self.begun.extend(&*packet.payload());
        }
        let length =
            field(&self.begun, 1, 12).map(|rest| 3 + usize::from(rest)).filter(|&all| all <= self.begun.len())?;
        let table = std::mem::take(&mut self.begun);
        (length >= 16 && CRC.checksum(&table[..length]) == 0).then(|| table[..length - 4].into())
    }

    pub fn write(&mut self, pid: u16, mut table: Vec<u8>) -> Vec<Packet> {
        let rest = table.len() as u16 + 1;
        set_field(&mut table, 1, 12, rest);
        let all = [&[0], &table[..], &CRC.checksum(&table).to_be_bytes()].concat();
        let packet = |(number, part): (usize, &[u8])| {
            let (mut bytes, [high, low]) = ([0xff; BYTES], pid.to_be_bytes());
            self.written = (self.written + 1) % 16;
            bytes[..4].copy_from_slice(&[SYNC, high | u8::from(number == 0) << 6, low, 0x10 | self.written]);
            bytes[4..4 + part.len()].copy_from_slice(part);
            Packet(bytes)
        };
        all.chunks(BYTES - 4).enumerate().map(packet).collect()
    }
}
