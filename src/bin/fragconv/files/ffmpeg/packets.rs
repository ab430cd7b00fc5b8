//! What the packets of each stream add up to. They are summed as ffprobe lists them, so a long file takes no memory.

use std::collections::BTreeMap;

use serde_json::Value;

/// One stream's packets. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub struct Packets {
    /// Those that are shown, when the first of them starts, and when the last ends.
    pub count: u64,
    pub start: Option<f64>,
    pub end: Option<f64>,
    /// What an edit list hides before the first that is shown, and after it.
    pub hidden_before: f64,
    pub hidden_after: f64,
    /// The time between those that do not follow on from each other, in all.
    pub gap_time: f64,
    /// The byte at which the first lies.
    pub position: Option<f64>,
    /// When the last was decoded, and when the next is due.
    decoded: Option<f64>,
    due: Option<f64>,
}

/// By the index of the stream.
#[derive(Default)]
pub struct AllPackets(pub BTreeMap<usize, Packets>);

impl AllPackets {
    pub const ENTRIES: &str = "packet=stream_index,pts_time,dts_time,duration_time,pos,flags";
}

impl Extend<Value> for AllPackets {
    fn extend<T: IntoIterator<Item = Value>>(&mut self, packets: T) {
        for packet in packets {
            let Some(index) = packet["stream_index"].as_u64() else { continue };
            self.0.entry(index as usize).or_default().add(&packet);
        }
    }
}

impl Packets {
    fn add(&mut self, packet: &Value) {
        let [shown, decoded, length] = ["pts_time", "dts_time", "duration_time"].map(|name| number(&packet[name]));
        let length = length.or(decoded.zip(self.decoded).map(|(now, last)| (now - last).max(0.0))).unwrap_or(0.0);
        self.position = self.position.or_else(|| number(&packet["pos"]));
        // With pulldown, a frame lasts half as long again as its packet says. Where times are guessed, one that is late
        // is followed by one that is early. A longer step back is a new clock.
        let gap = decoded.zip(self.due).filter(|_| self.due > self.decoded).map_or(0.0, |(decoded, due)| decoded - due);
        if gap.abs() > 0.75 * length && gap > -4.0 * length {
            self.gap_time = (self.gap_time + gap).max(0.0);
        }
        let decoded = decoded.or(self.due);
        (self.decoded, self.due) = (decoded, decoded.map(|time| time + length));
        if packet["flags"].as_str().is_some_and(|flags| flags.contains('D')) {
            *if self.count == 0 { &mut self.hidden_before } else { &mut self.hidden_after } += length;
            return;
        }
        self.count += 1;
        if let Some(time) = shown.or(decoded) {
            self.start = Some(self.start.map_or(time, |start| start.min(time)));
            self.end = Some(self.end.map_or(time + length, |end| end.max(time + length)));
        }
    }
}

/// ffprobe writes most numbers as text.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}
