//! XMP, less what is true only of the old pixels.

use quick_xml::escape::escape;

use super::regions::Move;
use super::xml::{Element, Node};

const EMPTY: &str = "<x:xmpmeta xmlns:x='adobe:ns:meta/'>\
                     <rdf:RDF xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'/></x:xmpmeta>";
const NAMESPACES: [(&str, &str); 9] = [
    ("apdi", "http://ns.apple.com/pixeldatainfo/1.0/"),
    ("dc", "http://purl.org/dc/elements/1.1/"),
    ("exif", "http://ns.adobe.com/exif/1.0/"),
    ("exifEX", "http://cipa.jp/exif/1.0/"),
    ("tiff", "http://ns.adobe.com/tiff/1.0/"),
    ("xmp", "http://ns.adobe.com/xap/1.0/"),
    ("photoshop", "http://ns.adobe.com/photoshop/1.0/"),
    ("Iptc4xmpCore", "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/"),
    ("xmpNote", "http://ns.adobe.com/xmp/note/"),
];

/// The starts of the names to drop, with the prefixes that their specifications recommend.
const STALE: [&str; 18] = [
    "tiff:Orientation",
    "tiff:ImageWidth",
    "tiff:ImageLength",
    "tiff:XResolution",
    "tiff:YResolution",
    "tiff:ResolutionUnit",
    "exif:Pixel",
    "xmp:Thumbnails",
    "xap:Thumbnails",
    "xmpNote:HasExtendedXMP",
    "photoshop:ColorMode",
    "photoshop:ICCProfile",
    // These promise a gain map or a video after the picture, and are written anew where there is one.
    "hdrgm:",
    "Container:",
    "GCamera:MotionPhoto",
    "GCamera:MicroVideo",
    "Camera:MotionPhoto",
    "Camera:MicroVideo",
];

#[derive(Clone)]
pub struct Xmp(Element);

impl Xmp {
    pub fn empty() -> Self {
        Self::parse(EMPTY).expect("it is well-formed")
    }

    /// `None` if the packet is not well-formed.
    pub fn parse(packet: &str) -> Option<Self> {
        let mut document = Element::parse(packet)?;
        document.remove(&|name| STALE.iter().any(|stale| name.starts_with(stale)));
        Some(Self(document))
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }

    pub fn move_regions(&mut self, by: &Move) {
        by.apply(&mut self.0, "", false);
    }

    fn descriptions(&mut self) -> &mut Vec<Node> {
        if self.0.find("RDF").is_none() {
            self.0.children.extend(Self::empty().0.children);
        }
        &mut self.0.find("RDF").expect("it has one now").children
    }

    /// Takes in the part that a JPEG holds apart.
    pub fn extend(&mut self, mut other: Self) {
        let Some(all) = other.0.find("RDF") else { return };
        let declarations = all.attributes.clone();
        for mut description in all.elements().map(std::mem::take) {
            for declaration in &declarations {
                if description.attributes.iter().all(|(name, _)| *name != declaration.0) {
                    description.attributes.push(declaration.clone());
                }
            }
            self.descriptions().push(Node::Element(description));
        }
    }

    /// Moves the largest descriptions to a packet of their own, until the rest takes at most `bytes`.
    pub fn split_off(&mut self, bytes: usize) -> Option<Self> {
        let (mut length, mut rest) = (self.text().len(), self.clone());
        if length <= bytes {
            return None;
        }
        // Padding is of no use where a packet is never edited in place.
        self.0.children.retain(|node| !matches!(node, Node::Raw(text) if text.trim().is_empty()));
        length = self.text().len();
        rest.0.children.retain(|node| matches!(node, Node::Element(_)));
        rest.descriptions().clear();
        self.descriptions().sort_by_cached_key(|node| node.to_string().len());
        while length > bytes
            && let Some(largest) = self.descriptions().pop()
        {
            length -= largest.to_string().len();
            rest.descriptions().push(largest);
        }
        (!rest.descriptions().is_empty()).then_some(rest)
    }

    /// Adds the properties that it has not got already. Those of one name become one list, or one text.
    pub fn add(&mut self, properties: &[(&str, String)]) {
        let (known, mut names) = (self.text(), properties.iter().map(|(name, _)| *name).collect::<Vec<_>>());
        names.sort_unstable();
        names.dedup();
        names.retain(|name| !["=", ">", " "].iter().any(|end| known.contains(&format!("{name}{end}"))));
        for name in names {
            let values = properties.iter().filter(|(other, _)| *other == name).map(|(_, value)| {
                escape(value.replace(|letter: char| letter < ' ' && !matches!(letter, '\t' | '\n' | '\r'), ""))
            });
            let values: Vec<_> = values.collect();
            let list = |kind| format!("<rdf:{kind}><rdf:li>{}</rdf:li></rdf:{kind}>", values.join("</rdf:li><rdf:li>"));
            let value = match name {
                "dc:creator" => list("Seq"),
                "dc:subject" | "photoshop:SupplementalCategories" => list("Bag"),
                "dc:title" | "dc:description" | "dc:rights" | "exif:UserComment" => {
                    format!("<rdf:Alt><rdf:li xml:lang=\"x-default\">{}</rdf:li></rdf:Alt>", values.join("\n"))
                }
                _ if name.starts_with("exif") && values.len() > 1 => list("Seq"),
                _ => values.join("\n"),
            };
            let used = NAMESPACES.iter().filter(|(prefix, _)| name.split(':').next() == Some(prefix));
            let declaration: String = used.map(|(prefix, address)| format!(" xmlns:{prefix}=\"{address}\"")).collect();
            self.describe(&declaration, &format!("<{name}>{value}</{name}>"));
        }
    }

    /// Adds a description with these attributes and contents, which are XML.
    pub fn describe(&mut self, attributes: &str, contents: &str) {
        let text = format!("<rdf:Description rdf:about=\"\"{attributes}>{contents}</rdf:Description>");
        self.descriptions().push(Node::Raw(text));
    }
}
